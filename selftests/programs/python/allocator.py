# SPDX-License-Identifier: MIT
"""Prints where small objects are kept: fallow, malloc for another malloc, or Python's own name."""

import ctypes

COUNT = 20_000
SIZE = 400


class Mallinfo(ctypes.Structure):
    _fields_ = [
        ("earlier", ctypes.c_size_t * 7),
        ("used", ctypes.c_size_t),
        ("later", ctypes.c_size_t * 2),
    ]


process = ctypes.CDLL(None)
process.mallinfo2.restype = Mallinfo
python_name = ctypes.pythonapi._PyMem_GetCurrentAllocatorName
python_name.restype = ctypes.c_char_p

before = process.mallinfo2().used
objects = [bytes(SIZE) for _ in range(COUNT)]
if process.mallinfo2().used - before < COUNT * SIZE // 2:
    print(python_name().decode(), flush=True)
else:
    print("fallow" if hasattr(process, "fallow_malloc") else "malloc", flush=True)
