# SPDX-License-Identifier: MIT
"""How cost grows with ten times the heap, and with 256 threads."""

from driver.subjects import FALLOW, launched, malloc_peers
from driver.suite import Target, Workload

NOTES = """
The large heaps reach nearly 16 GiB, and need a machine with 20. Each pair of rows has the same work
for each byte, or divides the same work among its threads. In shared-256 every thread keeps a tree
alive, so there is 128 times as much to mark as in shared-2.
mimalloc3 asks for huge pages by default, so it has no tuned subject.
"""

METRICS = ("wall_s", "cpu_s", "peak_rss_mib", "max_pause_ms")
SCALES = (1, 10)
THREADS = (2, 256)


def workloads(context):
    size, bench = context.size, context.build / "bench"
    mallocs = [FALLOW, *(peer for peer in malloc_peers(context.build) if peer.name == "mimalloc3")]
    fallow = launched("fallow")

    def growth(scale):
        mib = size(1400, 40) * scale
        command = [context.program("growth"), mib]
        return Workload(f"growth-{scale}x", command, mallocs, mib * 9 // 8, METRICS)

    def forest(scale):
        kept = size(512, 16) * scale
        command = [bench / "heap" / "fallow" / "forest", 3 * kept, kept, 6 * kept]
        return Workload(f"forest-{scale}x", command, [fallow], kept * 5 // 2, METRICS)

    def churn(threads):
        command = [context.program("churn"), threads, size(51_200_000, 5_120_000) // threads]
        return Workload(f"churn-{threads}", command, mallocs, 512, METRICS)

    def trees(kind, threads, limit):
        command = [bench / "shared" / "fallow" / "churn", kind, threads, limit, size(13, 10), 256]
        return Workload(f"{kind}-{threads}", command, [fallow], size(1024, 256), METRICS)

    return [
        *map(growth, SCALES),
        *map(forest, SCALES),
        *map(churn, THREADS),
        *(trees("local", threads, 4) for threads in THREADS),
        *(trees("shared", threads, 384) for threads in THREADS),
    ]


def targets(results):
    def growth(small, large, work):
        times = [results.value(name, "fallow", "wall_s") for name in (small, large)]
        return None if None in times else times[1] / times[0] / work

    for name in ("growth", "forest"):
        ratio = growth(f"{name}-1x", f"{name}-10x", 10)
        yield Target(f"{name}: time for each byte at ten times the heap", ratio, 1.5)
    for name in ("churn", "local", "shared"):
        yield Target(f"{name}: time on 256 threads to 2", growth(f"{name}-2", f"{name}-256", 1), 2)
