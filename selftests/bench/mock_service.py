# SPDX-License-Identifier: MIT
"""A stand-in server and its faulty variants. It leaves its own and its worker's pids in $PIDS."""

import os
import sys
import time
from pathlib import Path

from services.service import Service, expect

SERVER = """
import mmap, os, time
private = bytearray(b"p") * (32 << 20)
shared = mmap.mmap(-1, 64 << 20)
worker = os.fork()
for page in range(0, len(shared), mmap.PAGESIZE):
    shared[page] = 1
if worker:
    with open(os.environ["PIDS"], "w") as pids:
        print(os.getpid(), worker, file=pids)
open(f"ready-{bool(worker)}", "w").close()
time.sleep(60)
"""


class Sound(Service):
    def command(self):
        return [sys.executable, "-c", SERVER]

    def is_ready(self):
        return len(list(self.directory.glob("ready-*"))) == 2

    def load(self):
        expect("Fallow in the client", "libfallow" in Path("/proc/self/maps").read_text(), False)
        expect("the client's tunables", os.environ.get("GLIBC_TUNABLES"), None)
        return 1


class Wrong(Sound):
    def load(self):
        expect("the answer", 41, 42)


class Stalled(Sound):
    def load(self):
        time.sleep(60)


class Unloaded(Sound):
    def command(self):
        return ["env", "-u", "LD_PRELOAD", *super().command()]


class Stillborn(Sound):
    def command(self):
        return ["sh", "-c", "echo no configuration; exit 3"]
