# SPDX-License-Identifier: MIT
"""Runs workloads through `fallowctl compare` and collects its rows."""

import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .suite import BenchError


def _confinement(cpus):
    if cpus is None:
        return []
    chosen = sorted(os.sched_getaffinity(0))[:cpus]
    return ["taskset", "--cpu-list", ",".join(map(str, chosen))]


def run(build, workload):
    """Returns the rows of the workload's own metrics, its subjects having been interleaved."""
    with tempfile.NamedTemporaryFile("r", prefix="fallow-bench-", suffix=".json") as rows:
        command = [*_confinement(workload.cpus), build / "fallowctl", "compare"]
        command += ["--name", workload.name, "--json", rows.name, "--runs", workload.runs]
        command += ["--warm-up", f"{workload.warm_up_mib}M", "--no-pss"]
        for subject in workload.subjects:
            command += subject.options
        command += ["--subjects", ",".join(subject.name for subject in workload.subjects)]
        command += ["--same-output", "--", *workload.command]

        done = subprocess.run(
            list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise BenchError(f"{workload.name} failed:\n{done.stderr.rstrip()}")
        with open(rows.name, encoding="utf-8") as written:
            return [row for row in json.load(written) if row["metric"] in workload.metrics]


def _available_mib():
    with open("/proc/meminfo", encoding="ascii") as lines:
        fields = dict(line.split(":") for line in lines)
    return int(fields["MemAvailable"].split()[0]) // 1024


def run_together(build, workloads):
    """Runs every subject of every workload at once, as far as two thirds of free memory allow."""
    jobs = [replace(work, subjects=[subject]) for work in workloads for subject in work.subjects]
    room = _available_mib() * 2 // 3 // max(job.warm_up_mib for job in jobs)
    # They are not timed, so they need no warm-up.
    jobs = [replace(job, warm_up_mib=0) for job in jobs]
    with ThreadPoolExecutor(max(1, room)) as pool:
        return [row for rows in pool.map(lambda job: run(build, job), jobs) for row in rows]
