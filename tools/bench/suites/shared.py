# SPDX-License-Identifier: MIT
"""Threads on local heaps and on the shared heap, and barrier-free collection."""

from pathlib import Path

from driver.subjects import launched
from driver.suite import Target, Workload

NOTES = """
local-heaps and shared-heap divide rounds of binary-trees between two threads; fallow:one-thread
does them all. So does fallow:crowded, while a separate process does the same, which shows how far
the machine itself scales. Each local heap has half the shared heap's limit, which is three times
the most that can be live. libgc has the same limit, all of it from the start, parallel markers,
inline free lists for each thread and no padding byte.
libgc has no setting for huge pages, so it has no tuned subject.
few-stores and scattered-stores allocate short-lived trees beside an old forest that takes a third
of the limit. For each MiB allocated, they store 4 and 1,024 new leaves at random places in it.
Building the forest is not timed, but its collections are counted. fallow calls the barrier, and the
others call none. fallow:tracking-off is barrier-free with FALLOW_TRACKING=off, so every collection
traces the whole heap; so do fallow:barrier-free's where the kernel cannot track writes.
"""

LAUNCHER = Path(__file__).resolve().parent.parent / "shared" / "launch.sh"
METRICS = ("wall_s", "cpu_s", "peak_rss_mib")
ONE_THREAD = "fallow:one-thread"
CROWDED = "fallow:crowded"
BARRIER_FREE = "fallow:barrier-free"
TRACKING_OFF = "fallow:tracking-off"


def workloads(context):
    programs = context.build / "bench" / "shared"
    fallow = launched("fallow")
    libgc = launched("libgc", programs / "libgc" / "churn", "libgc's headers are not installed")
    thread_mib, depth = context.size((48, 17), (12, 15))

    def churn(name, others, limit, rounds, metrics):
        command = [LAUNCHER, programs, name, limit, depth, rounds]
        return Workload(name, command, [fallow, *others], 2 * thread_mib + 64, metrics, cpus=2)

    def old_heap(name, steps, stores):
        old = context.size(128, 32)
        command = [LAUNCHER, programs, "old-heap", 3 * old, old, steps, stores]
        subjects = [fallow, launched(BARRIER_FREE), launched(TRACKING_OFF)]
        metrics = [*METRICS, "young_collections", "old_collections"]
        return Workload(name, command, subjects, 3 * old + 64, metrics)

    return [
        churn("local-heaps", [launched(ONE_THREAD), launched(CROWDED)], thread_mib, 4, METRICS),
        churn("shared-heap", [libgc], 2 * thread_mib, 4, [*METRICS, "max_pause_ms"]),
        old_heap("few-stores", context.size(2048, 512), 4),
        old_heap("scattered-stores", context.size(512, 128), 1024),
    ]


def targets(results):
    ratio = results.ratio("local-heaps", ONE_THREAD, "fallow", "wall_s")
    crowded = results.ratio("local-heaps", ONE_THREAD, CROWDED, "wall_s")
    detail = f"two processes {2 * crowded:.2f}" if crowded else ""
    yield Target("local-heaps: two threads' throughput to one's", ratio, 1.8, ">=", detail=detail)

    ratio = results.ratio("shared-heap", "fallow", "libgc", "wall_s")
    yield Target("shared-heap: wall_s to libgc's", ratio, 0.6)

    ratio = results.ratio("few-stores", BARRIER_FREE, TRACKING_OFF, "wall_s")
    scattered = results.ratio("scattered-stores", BARRIER_FREE, TRACKING_OFF, "wall_s")
    detail = f"scattered-stores {scattered:.2f}" if scattered else ""
    yield Target("few-stores: barrier-free wall_s to tracking-off's", ratio, 0.6, detail=detail)
