# SPDX-License-Identifier: MIT
"""Compresses the cold suite's heaps with a guest's zram and with Fallow: zram.py BUILD.

It samples each program's private anonymous memory on glibc, and gives both the same bytes.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
FETCH = HERE.parents[2] / "selftests/vm/fetch.sh"
KERNEL = r"linux-image-6\.12\.[0-9].*[0-9]-cloud-amd64-unsigned"
PAGE = 4096
CLUSTER = 16 * PAGE
ONE_IN = 8
SETTLING_S = 8

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir /sys && mount -t sysfs sysfs /sys && mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod $module; done
cd /sys/block/zram0
for heap in /heaps/*; do
    for codec in $(tr -d '[]' <comp_algorithm); do
        case $codec in lzo-rle | lz4 | zstd) ;; *) continue ;; esac
        echo $codec >comp_algorithm && echo 1G >disksize
        dd if=$heap of=/dev/zram0 bs=1M conv=fsync 2>/dev/null
        awk -v row="${heap##*/} zram, $codec:" '{ printf "> %s %.3f\\n", row, $3 / $1 }' mm_stat
        echo 1 >reset
    done
done
poweroff -f
"""


def programs(build: Path) -> dict[str, list[str]]:
    java = ["-cp", f"{build}/bench/cold", "Records", "1000000", "99"]
    return {
        "python-own": [sys.executable, "-B", f"{HERE}/syntax.py", "1", "99"],
        "ruby-table": ["ruby", f"{HERE}/records.rb", "600000", "99"],
        "node": ["node", f"{HERE}/records.js", "500000", "99"],
        "java-g1": ["java", "-XX:+UseG1GC", *java],
        "java-serial": ["java", "-XX:+UseSerialGC", *java],
    }


def resident_clusters(pid: int) -> Iterator[int]:
    with open(f"/proc/{pid}/pagemap", "rb", 0) as pagemap:
        for fields in map(str.split, Path(f"/proc/{pid}/maps").read_text().splitlines()):
            if fields[1] != "rw-p" or fields[5:] not in ([], ["[heap]"]):
                continue
            start, end = (int(address, 16) for address in fields[0].split("-"))
            for at in range(start + -start % CLUSTER, end - CLUSTER + 1, CLUSTER):
                entries = os.pread(pagemap.fileno(), CLUSTER // PAGE * 8, at // PAGE * 8)
                if all(entry >> 63 for entry in memoryview(entries).cast("Q")):
                    yield at


def sample(command: list[str]) -> bytes:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as program:
        time.sleep(SETTLING_S)
        with open(f"/proc/{program.pid}/mem", "rb", 0) as memory:
            chosen = list(resident_clusters(program.pid))[::ONE_IN]
            heap = b"".join(os.pread(memory.fileno(), CLUSTER, at) for at in chosen)
        program.kill()
    return heap


def share_with_fallow(build: Path, heap: Path) -> float:
    """dd holds the heap while it waits to write it."""
    fallowctl, size = build / "fallowctl", heap.stat().st_size
    command = [str(fallowctl), "run", "--cold", "1h", "dd", f"if={heap}", f"bs={size}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as holder:
        time.sleep(1)
        subprocess.run([fallowctl, "trim", str(holder.pid)], check=True, capture_output=True)
        stat = [str(fallowctl), "stat", "--json", str(holder.pid)]
        figures = json.loads(subprocess.check_output(stat))
        holder.kill()
    return float(figures["cold_stored_bytes"] + max(size - figures["cold_bytes"], 0)) / size


def fetch(pattern: str, cache: Path) -> Path:
    environment = {**os.environ, "SELFTEST_CACHE": str(cache)}
    return Path(subprocess.check_output([FETCH, "amd64", pattern], env=environment, text=True)[:-1])


def run_guest(root: Path, cache: Path) -> str:
    kernel = fetch(KERNEL, cache)
    shutil.copy(next(fetch("busybox-static", cache).rglob("bin/busybox")), root / "bin")
    # Each comes after those that it needs.
    for order, name in enumerate(("lz4_compress", "lz4hc_compress", "zsmalloc", "zram")):
        for module in kernel.rglob(f"{name}.ko*"):
            shutil.copy(module, root / "modules" / f"{order}-{module.name}")
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    subprocess.run("find . | cpio --quiet -o -H newc >../initrd", shell=True, cwd=root, check=True)
    return subprocess.check_output(
        ["qemu-system-x86_64", "-m", "1G", "-nographic", "-nic", "none", "-no-reboot",
         "-kernel", next(kernel.glob("boot/vmlinuz-*")), "-initrd", root.parent / "initrd",
         "-append", "console=ttyS0 quiet panic=-1"], stdin=subprocess.DEVNULL, text=True)


def main(build: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        for directory in ("bin", "dev", "heaps", "modules"):
            (root / directory).mkdir(parents=True)
        rows = []
        for name, command in programs(build).items():
            heap = root / "heaps" / name
            heap.write_bytes(sample(command))
            rows.append(f"{name} fallow: {share_with_fallow(build, heap):.3f}")
        console = run_guest(root, build / "cache/zram")
        found = [line.split("> ")[1] for line in console.splitlines() if " zram, " in line]
        if not found:
            sys.exit(f"zram.py: the guest measured nothing:\n{console}")
        print("\n".join(sorted(rows + found)))


main(Path(sys.argv[1]).resolve())
