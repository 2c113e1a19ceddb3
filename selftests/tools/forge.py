# SPDX-License-Identifier: MIT
"""Writes a profile with exact figures: forge.py FILE, with lines on standard input.

A line is one of Fallow's comments, or "BYTES OUTERMOST;...;INNERMOST". A frame that starts with
"py::" is in no file, as a runtime's is.
"""

import gzip
import sys

strings = {"": 0}
frames = {}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if isinstance(value, str):
        value = strings.setdefault(value, len(strings))
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def sample(line):
    size, stack = line.split(" ", 1)
    ids = [frames.setdefault(name, len(frames) + 1) for name in reversed(stack.split(";"))]
    values = [1, int(size), 1, int(size), int(size)]
    return b"".join([field(1, each) for each in ids] + [field(2, each) for each in values])


parts = [field(12, 4096)]
for line in sys.stdin.read().splitlines():
    parts.append(field(13, line) if line.startswith("#") else field(2, sample(line)))
for name, index in frames.items():
    mapping = field(2, int(not name.startswith("py::")))
    parts.append(field(4, field(1, index) + mapping + field(4, field(1, index))))
    parts.append(field(5, field(1, index) + field(2, name)))
parts += [field(6, text.encode()) for text in strings]
with gzip.open(sys.argv[1], "wb") as file:
    file.write(b"".join(parts))
