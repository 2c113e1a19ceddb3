# SPDX-License-Identifier: MIT
"""Threads on local heaps and on the shared heap, heaps with no limit, and barrier-free collection."""

from pathlib import Path

from driver.subjects import hotspot25, launched
from driver.suite import Target, Workload

NOTES = """
In server, two threads share a table of accounts of six objects each. A request builds and walks a
list of 200 small objects, checks one account, and one time in ten replaces it. Building the table
is not timed. Every subject has the same heap limit, and HotSpot's objects are smaller. HotSpot has
-Xms = -Xmx and -XX:+UseTransparentHugePages, and its Shenandoah is generational.
server-unlimited runs for long enough to have several old collections, in a heap with no limit. So
does map-unlimited, a hash table in which each step drops the oldest key and adds one.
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
HOTSPOTS = ("parallel", "g1", "zgc", "shenandoah")
MANY_THREADS = "fallow:16-threads"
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

    accounts, limit = context.size((2_000_000, 1100), (100_000, 96))

    def server(name, others, limit_mib, requests, runs=None):
        command = [LAUNCHER, programs, "server", context.scratch / "gc.log", limit_mib]
        metrics = ["ops_per_s", "cpu_s", "max_pause_ms", "peak_rss_mib", "live_mib"]
        subjects = [fallow, *others]
        command += [accounts, requests]
        return Workload(name, command, subjects, limit + 64, metrics, runs=runs, cpus=2)

    entries = context.size(4_000_000, 400_000)
    unlimited_map = Workload(
        "map-unlimited",
        [LAUNCHER, programs, "map", 0, entries, 3 * entries],
        [fallow],
        context.size(800, 96),
        [*METRICS, "max_pause_ms", "live_mib"],
        runs=1,
    )
    peers = [launched(MANY_THREADS), *(hotspot25(name, context.build) for name in HOTSPOTS)]
    return [
        server("server", peers, limit, context.size(3_000_000, 200_000)),
        server("server-unlimited", [], 0, 16 * accounts, runs=1),
        unlimited_map,
        churn("local-heaps", [launched(ONE_THREAD), launched(CROWDED)], thread_mib, 4, METRICS),
        churn("shared-heap", [libgc], 2 * thread_mib, 4, [*METRICS, "max_pause_ms"]),
        old_heap("few-stores", context.size(2048, 512), 4),
        old_heap("scattered-stores", context.size(512, 128), 1024),
    ]


def targets(results):
    peers = [f"hotspot25-{name}:tuned" for name in HOTSPOTS]
    ratios = {peer: results.ratio("server", "fallow", peer, "ops_per_s") for peer in peers}
    best = min(filter(ratios.get, peers), key=ratios.get, default="")
    yield Target("server: ops_per_s to the best peer's", ratios.get(best), 1.25, ">=", detail=best)

    ratio = results.ratio("server", MANY_THREADS, "fallow", "ops_per_s")
    yield Target("server: sixteen threads' ops_per_s to two's", ratio, 0.8, ">=")

    for name in ("server-unlimited", "map-unlimited"):
        peak, live = (results.value(name, "fallow", each) for each in ("peak_rss_mib", "live_mib"))
        yield Target(f"{name}: peak_rss_mib to live_mib", peak and peak / live, 2.2)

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
