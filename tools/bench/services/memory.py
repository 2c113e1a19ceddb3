# SPDX-License-Identifier: MIT
"""Measures the proportional set size (PSS) that a tree of processes would have if it ran alone.

The kernel divides a library's pages among all that map them, so its own figure falls when another
server or the load generator runs. Here a page of a file or of shared memory counts once, in full.
"""

import mmap
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from .server import tree

MIB = 2**20
SAMPLE_SECONDS = 0.02
PAGEMAP_ENTRY_BYTES = 8
# In an entry's top byte: the page is present, and belongs to a file or to shared memory.
PRESENT_FILE_PAGE = 0b1010_0000
IS_FILE_PAGE = bytes(byte & PRESENT_FILE_PAGE == PRESENT_FILE_PAGE for byte in range(256))


def anonymous_mib(server: psutil.Process) -> float:
    kib = 0
    for process in tree(server):
        with suppress(FileNotFoundError, ProcessLookupError):
            rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
            kib += sum(map(int, re.findall(r"^Pss_Anon: +(\d+)", rollup, re.M)))
    return kib / 1024


def _file_pages(pid: int) -> Iterator[tuple[str, int]]:
    """Yields each mapping's file, and a set in which bit 8 * N stands for that file's page N."""
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, _, offset, device, inode = line.split()[:5]
            if device == "00:00":
                continue
            start, end = (int(address, 16) // mmap.PAGESIZE for address in addresses.split("-"))
            pagemap.seek(start * PAGEMAP_ENTRY_BYTES)
            entries = pagemap.read((end - start) * PAGEMAP_ENTRY_BYTES)
            top_bytes = entries[PAGEMAP_ENTRY_BYTES - 1::PAGEMAP_ENTRY_BYTES]
            pages = int.from_bytes(top_bytes.translate(IS_FILE_PAGE), "little")
            yield f"{device} {inode}", pages << 8 * (int(offset, 16) // mmap.PAGESIZE)


def mapped_mib(server: psutil.Process) -> float:
    """Returns the size of the resident pages of files and shared memory that the tree maps."""
    files: defaultdict[str, int] = defaultdict(int)
    for process in tree(server):
        with suppress(FileNotFoundError, ProcessLookupError):
            for file, pages in _file_pages(process.pid):
                files[file] |= pages
    return sum(pages.bit_count() for pages in files.values()) * mmap.PAGESIZE / MIB


@contextmanager
def sampling(server: psutil.Process) -> Iterator[list[float]]:
    """Yields a list that gains a sample of anonymous_mib() every so often, and one at the end."""
    samples: list[float] = []
    done = threading.Event()

    def sample() -> None:
        with suppress(psutil.NoSuchProcess):
            while not done.wait(SAMPLE_SECONDS):
                samples.append(anonymous_mib(server))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        done.set()
        sampler.join()
    samples.append(anonymous_mib(server))
