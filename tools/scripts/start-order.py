# SPDX-License-Identifier: MIT
"""Prints lib/base/instance/start.order: the code and data that a program uses.

    python3 tools/scripts/start-order.py PRELOAD PROGRAM
"""

import bisect
import os
import re
import subprocess
import sys
import textwrap
from typing import NamedTuple

HEADING = """\
# What a program that hardly allocates touches. The linker keeps these together, which saves such a
# program a page fault for each page that they would otherwise lie on. A stale list costs only that.
# `make start-order` writes this file.
"""
KINDS = {"t": "text", "w": "text", "r": "rodata", "b": "bss"}


class Symbol(NamedTuple):
    address: int
    size: int
    kind: str
    name: str


def read_symbols(preload: str) -> list[Symbol]:
    table = subprocess.check_output(["nm", "--numeric-sort", "--print-size", preload], text=True)
    rows = re.findall(r"^(\w+) (\w+) ([tTWbBrR]) (\w+)", table, re.MULTILINE)
    return [
        Symbol(int(address, 16), int(size, 16), KINDS[kind.lower()], name)
        for address, size, kind, name in rows
        if not name.startswith(("standard_own_", "follower_checked"))
    ]


def trace_offsets(preload: str, program: str) -> set[int]:
    """The offsets in the preload that are run, read or written once its code has first run."""
    log = subprocess.run(
        ["valgrind", "-v", "-v", "--tool=lackey", "--trace-mem=yes", program],
        env={**os.environ, "LD_PRELOAD": preload},
        stderr=subprocess.PIPE,
        text=True,
        check=True,
    ).stderr
    linked, loaded = re.findall(re.escape(preload) + r"\n.*svma (\w+), avma (\w+)", log)[-1]
    bias = int(loaded, 16) - int(linked, 16)
    start = next(each for each in read_symbols(preload) if each.name == "follower_stand_down")
    addresses = re.findall(r"^[I ][ LSM] (\w+),", log, re.MULTILINE)
    offsets = [int(each, 16) - bias for each in addresses]
    return set(offsets[offsets.index(start.address):])


def main() -> None:
    preload = os.path.realpath(sys.argv[1])
    offsets = sorted(trace_offsets(preload, sys.argv[2]))
    symbols = read_symbols(preload)
    used = [
        each
        for each in symbols
        if bisect.bisect_left(offsets, each.address)
        < bisect.bisect_left(offsets, each.address + each.size)
    ]
    # Of a large variable mostly the start is used, so small ones go first.
    # Namesakes share a place.
    largest = {each.name: each.size for each in sorted(symbols, key=lambda each: each.size)}
    used.sort(key=lambda each: (largest[each.name] if each.kind == "bss" else 0, each.name))
    print(HEADING, end="")
    for kind in ("text", "rodata", "bss"):
        names = dict.fromkeys(each.name for each in used if each.kind == kind)
        for line in textwrap.wrap(" ".join(names), 92):
            print(kind, line)


if __name__ == "__main__":
    main()
