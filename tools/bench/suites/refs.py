# SPDX-License-Identifier: MIT
"""ART's seven reference benchmarks, against HotSpot's JNI and a plain load through a pointer."""

from pathlib import Path

from driver.subjects import hotspot, launched
from driver.suite import Target, Workload

NOTES = """
An add-remove operation is two calls, and a decode is one. HotSpot's figures include its JNI
transition into the VM and back on every call; Fallow has none to make. JNI has no call that only
decodes, so IsSameObject(ref, NULL) stands for it, and a native method's argument for a handle.
pointer-load is the same loop around one load, in every row. Operations do not wait for each other,
so these are throughputs, on one thread.
hotspot-g1:tuned has -XX:+UseTransparentHugePages, and targets are against the better of the two.
"""

LAUNCHER = Path(__file__).resolve().parent.parent / "refs" / "launch.sh"
BENCHMARKS = (
    *(f"add-remove-{kind}" for kind in ("local", "global", "weak")),
    *(f"decode-{kind}" for kind in ("local", "global", "weak", "handle")),
)


def workloads(context):
    programs = context.build / "bench" / "refs"
    count = context.size(20_000_000, 2_000_000)
    subjects = [
        launched("fallow"),
        *hotspot("hotspot-g1", programs / "Refs.class"),
        launched("pointer-load"),
    ]
    return [
        Workload(name, [LAUNCHER, programs, name, count], subjects, metrics=["ns_per_op"])
        for name in BENCHMARKS
    ]


def targets(results):
    for name in BENCHMARKS:
        ratio, peer = results.ratio_to_better(name, "fallow", "hotspot-g1", "ns_per_op")
        yield Target(f"{name}: ns_per_op to hotspot-g1's", ratio, 0.25, detail=peer)
