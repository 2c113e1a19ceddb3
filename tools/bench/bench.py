# SPDX-License-Identifier: MIT
"""Runs one benchmark suite, writes its rows as JSON, and prints its tables and targets."""

import argparse
import importlib
import os
import shutil
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from driver import compare, report
from driver.results import Results
from driver.suite import BenchError, Context

FULL_RUNS = 5
QUICK_RUNS = 2


def parse_arguments():
    def names(text):
        return text.split(",")

    suites = sorted(path.stem for path in (Path(__file__).parent / "suites").glob("*.py"))
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("suite", metavar="SUITE", choices=suites, help=" or ".join(suites))
    parser.add_argument("--build", type=Path, required=True, help="where make put the programs")
    parser.add_argument("--quick", action="store_true", help="smaller sizes and fewer runs")
    parser.add_argument("--only", type=names, metavar="WORKLOAD,...")
    parser.add_argument("--subjects", type=names, metavar="NAME,...")
    parser.add_argument("--runs", type=int, metavar="N")
    arguments = parser.parse_args()
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    return arguments


def chosen_names(wanted, known, kind):
    known = list(dict.fromkeys(known))
    for name in wanted or ():
        if name not in known:
            raise BenchError(f"no {kind} is called '{name}'; there are: {', '.join(known)}")
    return wanted or known


def obstacle(workload):
    """Returns why the workload cannot run here, or None."""
    if workload.absent:
        return workload.absent
    for command in workload.needs:
        if not shutil.which(command):
            return f"{command} is not installed"
    if workload.cpus and workload.cpus > len(os.sched_getaffinity(0)):
        return f"it needs {workload.cpus} CPUs"
    return None


def select(workloads, arguments):
    """Returns the workloads that were asked for and can run, and a line for each absentee."""
    subjects = [subject.name for workload in workloads for subject in workload.subjects]
    subjects = chosen_names(arguments.subjects, subjects, "subject")
    names = chosen_names(arguments.only, [workload.name for workload in workloads], "workload")
    default_runs = QUICK_RUNS if arguments.quick else FULL_RUNS

    selected, absent = [], {}
    for workload in workloads:
        if workload.name not in names and workload.part_of not in names:
            continue
        wanted = [subject for subject in workload.subjects if subject.name in subjects]
        absent.update({subject.name: subject.absent for subject in wanted if subject.absent})
        present = [subject for subject in wanted if not subject.absent]
        if reason := obstacle(workload):
            absent[workload.name] = reason
        elif present:
            runs = arguments.runs or workload.runs or default_runs
            selected.append(replace(workload, subjects=present, runs=runs))
    return selected, [f"Absent: {name}: {reason}" for name, reason in absent.items()]


def announce(workloads):
    names = ", ".join(workload.name for workload in workloads)
    print(f"  BENCH {names}", file=sys.stderr, flush=True)


def measure(build, workloads):
    for workload in workloads:
        if workload.prepare:
            workload.prepare()
    rows = []
    for workload in workloads:
        if not workload.sleeps:
            announce([workload])
            rows += compare.run(build, workload)
    if sleepers := [workload for workload in workloads if workload.sleeps]:
        announce(sleepers)
        rows += compare.run_together(build, sleepers)
    return Results(rows)


def main():
    arguments = parse_arguments()
    suite = importlib.import_module(f"suites.{arguments.suite}")
    if arguments.quick and not arguments.subjects:
        arguments.subjects = getattr(suite, "QUICK_SUBJECTS", None)
    build = arguments.build.resolve()
    with tempfile.TemporaryDirectory(prefix="fallow-bench-") as scratch:
        context = Context(build, Path(scratch), arguments.quick)
        workloads, absentees = select(suite.workloads(context), arguments)
        if not workloads:
            raise BenchError("\n".join(["nothing is left to run", *absentees]))
        results = measure(build, workloads)

    output = arguments.build / "bench" / f"{arguments.suite}.json"
    results.write(output)
    print(getattr(suite, "NOTES", ""))
    report.print_tables(results, workloads)
    report.print_targets(list(suite.targets(results)))
    for line in absentees:
        print(line)
    if arguments.quick or arguments.only or arguments.subjects:
        print("This was a partial run: the targets are set for the whole suite at full size.")
    print(f"The rows are in {output}")


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")
