# SPDX-License-Identifier: MIT
"""The managed heap against libgc and the collectors of HotSpot 17 and 25, at equal heap limits."""

from pathlib import Path
from statistics import geometric_mean

from driver.subjects import hotspot, hotspot25, launched
from driver.suite import Target, Workload

NOTES = """
Every subject has the same heap limit and object sizes, save that HotSpot's references take 4 bytes
in fragment's table. Each program times itself once its heap is made: the JVM's start-up is left
out, its compiler's work is not, and peak_rss_mib is the whole process's. Pauses are stop-the-world
ones. HotSpot has its defaults and -Xms = -Xmx. libgc has its whole limit from the start, parallel
markers, inline free lists, pointer-free arrays and no padding byte. Neither asks for huge pages by
default. The tuned HotSpots have -XX:+UseTransparentHugePages, and targets take the better of the
two on each workload. libgc has no setting for huge pages, so it has no tuned subject. HotSpot 25 runs
only tuned. Its ZGC and Shenandoah are left out: at these limits they take twice as long or more.
In the forest workloads, ns_per_op is the time for each byte allocated.
"""

LAUNCHER = Path(__file__).resolve().parent.parent / "heap" / "launch.sh"
HOTSPOTS = ("hotspot-serial", "hotspot-parallel", "hotspot-g1")
HOTSPOTS_25 = ("serial", "parallel", "g1")
METRICS = ("wall_s", "cpu_s", "max_pause_ms", "peak_rss_mib", "limit_mib")
COMPARED = ("gcbench", "binary-trees", "splay", "fragment")


def workloads(context):
    programs = context.build / "bench" / "heap"
    fallow = launched("fallow")
    subjects = [
        fallow,
        launched("libgc", programs / "libgc" / "gcbench", "libgc's headers are not installed"),
        *(each for name in HOTSPOTS for each in hotspot(name, programs / "java" / "Run.class")),
        *(hotspot25(name, context.build) for name in HOTSPOTS_25),
    ]

    def compared(name, java_class, limit, *arguments):
        command = [LAUNCHER, programs, context.scratch / "gc.log", name, java_class, limit]
        return Workload(name, [*command, *arguments], subjects, limit + 64, METRICS)

    def forest(scale):
        name, kept = f"forest-{scale}x", context.size(32, 8) * scale
        limit = 3 * kept
        command = [programs / "fallow" / "forest", limit, kept, kept * context.size(16, 8)]
        return Workload(name, command, [fallow], limit + 64, [*METRICS, "ns_per_op"])

    return [
        compared("gcbench", "GcBench", 36),
        compared("binary-trees", "BinaryTrees", *context.size((768, 21), (48, 17))),
        compared("splay", "Splay", *context.size((96, 120_000, 750_000), (24, 30_000, 200_000))),
        # At 2.5 KiB a slot, libgc can be left without a hole for a large record.
        compared("fragment", "Fragment", *context.size((192, 65_536, 6), (56, 16_384, 4))),
        forest(1),
        forest(10),
    ]


def targets(results):
    peers = ("libgc", *HOTSPOTS, *(f"hotspot25-{name}" for name in HOTSPOTS_25))
    worst = {}
    for peer in peers:
        every = {name: results.ratio_to_better(name, "fallow", peer, "wall_s") for name in COMPARED}
        ratios = {name: ratio for name, (ratio, _) in every.items() if ratio}
        mean = geometric_mean(ratios.values()) if ratios else None
        detail = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
        bound = 0.5 if peer == "libgc" else 0.8
        yield Target(f"geometric mean of wall_s to {peer}'s", mean, bound, detail=detail)
        for name, ratio in ratios.items():
            worst[name] = max(worst.get(name, (0, "")), (ratio, peer))

    for name in COMPARED:
        ratio, peer = worst.get(name, (None, ""))
        yield Target(f"{name}: wall_s to the best peer's", ratio, 1.1, detail=peer)

    for name in COMPARED:
        ratio, peer = results.ratio_to_better(name, "fallow", "hotspot-g1", "max_pause_ms")
        yield Target(f"{name}: max_pause_ms to hotspot-g1's", ratio, 1.0, detail=peer)

    for name in (*COMPARED, "forest-1x", "forest-10x"):
        limit = results.value(name, "fallow", "limit_mib")
        peak = results.value(name, "fallow", "peak_rss_mib")
        yield Target(f"{name}: peak_rss_mib to the limit", peak and peak / limit, 1.05)

    small, large = (results.value(f"forest-{scale}x", "fallow", "ns_per_op") for scale in (1, 10))
    growth = large / small if small and large else None
    yield Target("time for each byte at ten times the live data", growth, 1.5)
