# SPDX-License-Identifier: MIT
"""The allocators that the suites compare, and whether each is on this machine."""

import ctypes.util
import shutil
from dataclasses import replace
from pathlib import Path

from .suite import Subject

GLIBC = Subject("glibc")
FALLOW = Subject("fallow")
FALLOW_THREAD = Subject("fallow:thread")
FALLOW_OFF = Subject("fallow:off")
PYMALLOC = Subject("pymalloc")

# Fallow asks for huge pages and has a thread that returns memory. These are the peers' nearest.
TUNINGS = {
    "glibc": "GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
    "jemalloc": "MALLOC_CONF=thp:always,background_thread:true",
    "tcmalloc": "TCMALLOC_AGGRESSIVE_DECOMMIT=t",
    "mimalloc2": "MIMALLOC_LARGE_OS_PAGES=1",
}
MALLOC_TUNING = "".join(f"{name}:tuned has {setting}.\n" for name, setting in TUNINGS.items()) + (
    "tcmalloc has no setting for transparent huge pages, so it is tuned to return memory at once.\n"
    "mimalloc2 is tuned for speed alone: it has no thread to return memory, only a shorter delay.\n"
    "mimalloc3 asks for huge pages by default, so it has no tuned subject.\n"
)


def _installed_peer(name, library, version):
    soname = f"lib{library}.so.{version}"
    found = ctypes.util.find_library(library) == soname
    return Subject(name, absent="" if found else f"{soname} is not installed")


def _mimalloc3(build):
    shim = build / "bench" / "libmimalloc3-shim.so"
    if shim.exists():
        return Subject("mimalloc3", ["--peer", f"mimalloc3={shim}"])
    if shutil.which("micromamba"):
        return Subject("mimalloc3", absent="conda-forge's mimalloc could not be fetched")
    return Subject("mimalloc3", absent="it comes from conda-forge, and micromamba is missing")


def tuned(peer, setting):
    """The peer with one more variable in its environment."""
    name = f"{peer.name}:tuned"
    options = [*peer.options, "--subject", f"{name}={peer.name},{setting}"]
    return Subject(name, options, peer.absent)


def hotspot(name, program):
    """One of HotSpot's collectors, at its defaults and tuned."""
    default = launched(name, program, "no JDK was found")
    return [default, tuned(default, "JDK_JAVA_OPTIONS=-XX:+UseTransparentHugePages")]


def hotspot25(collector, build):
    """One of HotSpot 25's collectors, tuned."""
    java = build / "cache" / "openjdk25" / "lib" / "jvm" / "bin" / "java"
    default, with_huge_pages = hotspot(f"hotspot25-{collector}", build / "bench/heap/java/Run.class")
    if default.absent or java.exists():
        return with_huge_pages
    return replace(with_huge_pages, absent="conda-forge's openjdk 25 could not be fetched")


def malloc_peers(build):
    tunable = [
        GLIBC,
        _installed_peer("jemalloc", "jemalloc", 2),
        _installed_peer("tcmalloc", "tcmalloc_minimal", 4),
        _installed_peer("mimalloc2", "mimalloc", 2),
    ]
    pairs = [(peer, tuned(peer, TUNINGS[peer.name])) for peer in tunable]
    return [*(subject for pair in pairs for subject in pair), _mimalloc3(build)]


def kernel_huge_pages():
    """No allocator: the frontier workload writes straight into an MADV_HUGEPAGE mapping."""
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        return Subject("kernel-huge", absent="transparent huge pages are off")
    return Subject("kernel-huge", ["--subject", "kernel-huge=glibc,BENCH_HUGE_MAPPING=1"])


def launched(name, program=None, reason=""):
    """A subject that a launcher picks by BENCH_SUBJECT. It is absent if program was not built."""
    absent = reason if program and not program.exists() else ""
    return Subject(name, ["--subject", f"{name}=glibc,BENCH_SUBJECT={name}"], absent)
