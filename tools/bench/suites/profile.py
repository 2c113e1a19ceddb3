# SPDX-License-Identifier: MIT
"""What the heap profiler costs, beside jemalloc's and heaptrack."""

import shutil
import sys
from dataclasses import replace

from driver.subjects import TUNINGS, launched, malloc_peers, tuned
from driver.suite import PROGRAMS, Target, Workload

NOTES = """
Every profiler has its default settings, and the time includes writing its file: fallow's is
symbolised, and jemalloc's is not. Each is to be read against its own allocator: fallow against
fallow:unprofiled, jemalloc against jemalloc:unprofiled, and heaptrack against glibc.
The slow heaptrack has a workload of its own, with fewer runs.
The tuned jemallocs have huge pages and a background thread. heaptrack has no such setting.
"""

JOBS = {"python-json": ("json_orders.py", 28_000), "python-index": ("word_index.py", 13_000)}


def workloads(context):
    no_jemalloc = next(peer for peer in malloc_peers(context.build) if peer.name == "jemalloc").absent
    no_heaptrack = "" if shutil.which("heaptrack") else "heaptrack is not installed"
    samplers = [launched("fallow:unprofiled"), launched("fallow")] + [
        replace(launched(name), absent=no_jemalloc) for name in ("jemalloc:unprofiled", "jemalloc")
    ]
    samplers += [tuned(jemalloc, TUNINGS["jemalloc"]) for jemalloc in samplers[2:]]
    tracers = [launched("glibc"), replace(launched("heaptrack"), absent=no_heaptrack)]

    def job(name, program, subjects, runs):
        script, count = JOBS[program]
        launcher = [PROGRAMS / "profiled.sh", context.build / "fallowctl", context.scratch]
        command = [*launcher, sys.executable, PROGRAMS / script, context.size(count, count // 10)]
        return Workload(name, command, subjects, context.size(160, 24), runs=runs)

    return [job(name, name, samplers, context.size(21, None)) for name in JOBS] + [
        job("python-json-traced", "python-json", tracers, None)
    ]


def targets(results):
    for name in JOBS:
        peers = (
            results.ratio(name, f"jemalloc{tuning}", f"jemalloc:unprofiled{tuning}", "wall_s")
            for tuning in ("", ":tuned")
        )
        peer = min(filter(None, peers), default=None)
        ratio = results.ratio(name, "fallow", "fallow:unprofiled", "wall_s")
        detail = f"jemalloc's is {peer:.2f}" if peer else ""
        yield Target(f"{name}: fallow to fallow:unprofiled", ratio, 1.03, detail=detail)
