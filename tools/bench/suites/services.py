# SPDX-License-Identifier: MIT
"""Real servers on each allocator: their throughput, and their memory when busy and when idle."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from driver.results import Results
from driver.subjects import FALLOW, MALLOC_TUNING, PYMALLOC, malloc_peers
from driver.suite import BenchError, Context, Target, Workload
from services.catalogue import ENTRIES, Entry

NOTES = f"""
Every run starts a fresh server on a Unix socket and gives it a fixed amount of work, whose answers
are checked. The load generator shares the machine, and runs on plain glibc. Python servers have
PYTHONMALLOC=malloc, except on pymalloc. The databases do not wait for the disk, and under root they
run as nobody. Otherwise the servers have their default settings.
Reading memory slows a server, so the -memory workloads are runs of their own, one by default.
They cover the whole process tree. anon is its anonymous PSS: the highest sample under load, and
one taken 12 s later (2 s in a quick run), with the pooled connections still open. pss adds each
resident page of a file or of shared memory once, which is the PSS that the tree would have alone.
{MALLOC_TUNING}"""

LAUNCHER = Path(__file__).resolve().parent.parent / "services" / "launch.sh"
MEMORY_METRICS = ("peak_pss_mib", "idle_pss_mib", "peak_anon_mib", "idle_anon_mib")
# Starting every server on every allocator would alone take longer than a quick run may.
QUICK_SUBJECTS = ("glibc", "fallow")
PEAK_ALLOWANCE_MIB = 4


def _pair(context: Context, entry: Entry) -> tuple[Workload, Workload]:
    def trial(action: str, *options: str) -> list[str]:
        command = [str(LAUNCHER), sys.executable, action, entry.service, str(context.scratch)]
        return [*command, *options, *context.size([], ["--quick"])]

    def prepare() -> None:
        if subprocess.run(trial("prepare")).returncode:
            raise BenchError(f"the data for {entry.name} could not be made")

    timed = Workload(
        entry.name,
        trial("throughput"),
        [*malloc_peers(context.build), *([PYMALLOC] if entry.is_python else []), FALLOW],
        context.size(entry.warm_up_mib, 64),
        ["ops_per_s"],
        runs=context.size(3, 1),
        prepare=prepare,
        absent=entry.absence(),
    )
    return timed, replace(
        timed,
        name=f"{entry.name}-memory",
        command=trial("memory", f"--idle={context.size(12, 2)}"),
        warm_up_mib=entry.warm_up_mib,
        metrics=MEMORY_METRICS,
        runs=1,
        sleeps=True,
        part_of=entry.name,
    )


def workloads(context: Context) -> list[Workload]:
    return [workload for entry in ENTRIES for workload in _pair(context, entry)]


def _memory_target(results: Results, name: str, when: str, factor: float, extra: int) -> Target:
    workload, metric = f"{name}-memory", f"{when}_pss_mib"
    peer = results.better(workload, "glibc", metric)
    ours, glibc = (results.value(workload, subject, metric) for subject in ("fallow", peer))
    claim = f"{name}: {metric}, to {factor} of glibc's" + (f" plus {extra}" if extra else "")
    if ours is None or glibc is None:
        return Target(claim, None, 0)
    anonymous = results.ratio(workload, "fallow", peer, f"{when}_anon_mib")
    detail = f"{ours / glibc:.2f} of {peer}'s, anonymous {anonymous:.2f}"
    if to_pymalloc := results.ratio(workload, "fallow", "pymalloc", metric):
        detail += f"; {to_pymalloc:.2f} of pymalloc's"
    return Target(claim, ours, factor * glibc + extra, detail=detail)


def targets(results: Results) -> Iterator[Target]:
    for entry in ENTRIES:
        yield _memory_target(results, entry.name, "peak", 1.15, PEAK_ALLOWANCE_MIB)
        yield _memory_target(results, entry.name, "idle", 1.05, 0)
        ratio, peer = results.ratio_to_better(entry.name, "fallow", "glibc", "ops_per_s", max)
        yield Target(f"{entry.name}: ops_per_s to glibc's", ratio, 1, ">=", detail=peer)
