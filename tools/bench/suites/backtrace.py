# SPDX-License-Identifier: MIT
"""Filling a new backtrace, against HotSpot filling a Throwable."""

from pathlib import Path

from driver.subjects import hotspot, launched
from driver.suite import Target, Workload

NOTES = """
ns_per_op is the time to make one trace, divided by its depth. It includes allocating the trace and
collecting it, in a heap of 64 MiB. HotSpot's figure includes walking its stack of compiled frames;
Fallow leaves the walk to the runtime, and here that follows a linked list. The Java stack is
exactly as deep as the trace, with main() counted. HotSpot also pays once a trace for the Throwable
and for entering the VM: the time for each further frame, taken from the difference between the two
depths, leaves such costs out on both sides. Each subject is warmed up for as long as it is timed.
hotspot-g1:tuned has -XX:+UseTransparentHugePages, and targets are against the better of the two.
"""

LAUNCHER = Path(__file__).resolve().parent.parent / "backtrace" / "launch.sh"
DEPTHS = (32, 256)
LIMIT_MIB = 64


def workloads(context):
    programs = context.build / "bench" / "backtrace"
    milliseconds = context.size(300, 150)
    subjects = [
        launched("fallow"),
        *hotspot("hotspot-g1", programs / "Fill.class"),
    ]

    def fill(depth):
        command = [LAUNCHER, programs, LIMIT_MIB, depth, milliseconds]
        return Workload(f"depth-{depth}", command, subjects, LIMIT_MIB + 64, ["ns_per_op"])

    return [fill(depth) for depth in DEPTHS]


def _further_frame(results, subject):
    few, many = DEPTHS
    shallow, deep = (results.value(f"depth-{depth}", subject, "ns_per_op") for depth in DEPTHS)
    return (deep * many - shallow * few) / (many - few) if shallow and deep else None


def targets(results):
    for depth in DEPTHS:
        ratio, peer = results.ratio_to_better(f"depth-{depth}", "fallow", "hotspot-g1", "ns_per_op")
        yield Target(f"depth-{depth}: ns_per_op to hotspot-g1's", ratio, 0.25, detail=peer)

    ours = _further_frame(results, "fallow")
    peers = (_further_frame(results, subject) for subject in ("hotspot-g1", "hotspot-g1:tuned"))
    theirs = min(filter(None, peers), default=None)
    ratio = ours / theirs if ours and theirs else None
    yield Target("time for each further frame to hotspot-g1's", ratio, 0.25)
