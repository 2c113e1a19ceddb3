# SPDX-License-Identifier: MIT
"""Fills a private Redis with text and reads a few keys: store.py KEYS SECONDS [save].

The server alone runs on $SERVER_PRELOAD.
"""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import phases

HOT_KEYS = 200
TOUCHES = 300
BATCH = 200


def bulk(value):
    return b"$%d\r\n%s\r\n" % (len(value), value)


class Client:
    def __init__(self, path):
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(path)
        self._replies = self._socket.makefile("rb")

    def expect(self, request, reply):
        self._socket.sendall(request)
        if self._replies.read(len(reply)) != reply:
            sys.exit(f"store.py: a wrong reply to {request[:40]}")

    def info(self, field):
        self._socket.sendall(b"INFO\r\n")
        lines = self._replies.read(int(self._replies.readline()[1:]) + 2).decode().splitlines()
        return next(line.split(":")[1] for line in lines if line.startswith(f"{field}:"))


def make_values(count):
    """Successive pieces of the standard library's source, of up to 2 KiB."""
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = memoryview(b"".join(path.read_bytes() for path in paths))
    sizes, values, at = random.Random(1), [], 0
    for _ in range(count):
        size = sizes.randrange(100, 2048)
        at = at if at + size < len(text) else 0
        values.append(text[at : at + size])
        at += size
    return values


def reading(values, keys):
    requests = b"".join(b"GET text:%d\r\n" % key for key in keys)
    return requests, b"".join(bulk(bytes(values[key])) for key in keys)


def batches(count):
    return [range(first, min(first + BATCH, count)) for first in range(0, count, BATCH)]


def fill(client, values):
    for keys in batches(len(values)):
        pairs = (bulk(b"text:%d" % key) + bulk(bytes(values[key])) for key in keys)
        client.expect(b"".join(b"*3\r\n$3\r\nSET\r\n" + pair for pair in pairs), b"+OK\r\n" * len(keys))


def family_pss_mib(pid):
    """Of the server and its children, so that what they share counts once."""
    total = 0
    with contextlib.suppress(OSError):
        rollup = Path(f"/proc/{pid}/smaps_rollup").read_text(encoding="ascii")
        total = int(rollup.split("Pss:")[1].split()[0]) / 1024
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text(encoding="ascii")
        total += sum(family_pss_mib(child) for child in children.split())
    return total


def save(client, pid):
    peak = family_pss_mib(pid)
    phases.report("unsaved_pss_mib", peak)
    start = time.perf_counter()
    client.expect(b"BGSAVE\r\n", b"+Background saving started\r\n")
    phases.report("fork_ms", (time.perf_counter() - start) * 1000)
    phases.report("forked_rss_mib", phases.resident_mib(pid))
    while client.info("rdb_bgsave_in_progress") != "0":
        peak = max(peak, family_pss_mib(pid))
        time.sleep(0.05)
    phases.report("save_s", time.perf_counter() - start)
    phases.report("saving_pss_mib", peak)
    if client.info("rdb_last_bgsave_status") != "ok":
        sys.exit("store.py: the save failed")


def measure(client, pid, count, seconds, saves):
    values = make_values(count)
    chosen = random.Random(2).sample(range(count), HOT_KEYS + TOUCHES)
    hot = reading(values, chosen[:HOT_KEYS])
    strays = [reading(values, [key]) for key in chosen[HOT_KEYS:]]
    everything = [reading(values, keys) for keys in batches(count)]

    def step():
        client.expect(*hot)
        return HOT_KEYS

    fill(client, values)
    if saves:
        phases.serve(pid, seconds, step)
        save(client, pid)
    phases.report_serving(pid, seconds, step)
    phases.report_touches(TOUCHES, lambda index: client.expect(*strays[index]))
    phases.report_scan(lambda: [client.expect(*batch) for batch in everything])


def main(count, seconds, saves):
    with tempfile.TemporaryDirectory() as directory:
        # One binary is both the checker and the server, and goes by the name that it is called.
        server = subprocess.Popen(
            ["redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""],
            executable=shutil.which("redis-check-rdb"),
            cwd=directory,
            env={**os.environ, "LD_PRELOAD": os.environ["SERVER_PRELOAD"]},
            stdout=subprocess.DEVNULL,
        )
        try:
            while not os.path.exists(path := f"{directory}/socket"):
                if server.poll() is not None:
                    sys.exit("store.py: the server did not start")
                time.sleep(0.01)
            time.sleep(0.01)
            measure(Client(path), server.pid, count, seconds, saves)
        finally:
            server.kill()
            server.wait()
    print(count)


main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:] == ["save"])
