# SPDX-License-Identifier: MIT
"""Restoring a heap lazily, against loading it all and against mapping a plain image of it."""

import subprocess

from driver.subjects import launched
from driver.suite import BenchError, Target, Workload

NOTES = """
The heap is syntax trees with names at their leaves. open reads its first object, startup 1% of the
trees in one stretch, and walk all of them. Times run from before the heap is made. eager is Fallow
loading the same compressed file at open. mmap privately maps an uncompressed image at the address
that it was written for: it relocates and checks nothing, and its resident pages are the page cache's.
fallow:in-place is a snapshot that was saved for an address.
The cold workloads first drop the file from the page cache; a virtual machine's host may still have
it. The files are kept under the build directory, which should be on a disk.
The only peer is the kernel's mapping of a file, which has no setting to tune.
"""

METRICS = ("wall_s", "cpu_s", "peak_rss_mib", "file_mib")
PERCENTS = {"open": 0, "startup": 1, "walk": 100}
BOUNDS = (
    ("open", "wall_s", 0.01),
    ("startup", "wall_s", 0.1),
    ("startup", "peak_rss_mib", 0.1),
    ("walk", "wall_s", 1.3),
)


def workloads(context):
    programs = context.build / "bench" / "snapshot"
    mib = context.size(1024, 128)
    kinds = ("compressed", "uncompressed", "placed", "image")
    files = [programs / f"{mib}.{kind}" for kind in kinds]
    names = ("eager", "fallow", "fallow:uncompressed", "fallow:in-place", "mmap")
    subjects = [launched(name) for name in names]

    def prepare():
        built = (programs / "build").stat().st_mtime
        if files[-1].exists() and files[-1].stat().st_mtime > built:
            return
        if subprocess.run([programs / "build", str(mib), *files], check=False).returncode:
            files[-1].unlink(missing_ok=True)
            raise BenchError("the snapshots could not be built")

    def restore(name, cache):
        command = [programs / "restore", cache, PERCENTS[name], *files]
        name += "-cold" if cache == "cold" else ""
        return Workload(name, command, subjects, mib + 64, METRICS, prepare=prepare)

    return [restore(name, cache) for cache in ("warm", "cold") for name in PERCENTS]


def targets(results):
    yield Target("open, in place: wall_s", results.value("open", "fallow:in-place", "wall_s"), 3e-4)
    walk = results.ratio("walk", "fallow:in-place", "mmap", "wall_s")
    yield Target("walk, in place: wall_s to mmap's", walk, 1.2)
    for suffix in ("", "-cold"):
        for name, metric, bound in BOUNDS:
            ratio = results.ratio(name + suffix, "fallow", "eager", metric)
            mapped = results.ratio(name + suffix, "mmap", "eager", metric)
            detail = f"mmap {mapped:.2g}" if mapped else ""
            yield Target(f"{name}{suffix}: {metric} to eager's", ratio, bound, detail=detail)
