# SPDX-License-Identifier: MIT
"""Runs one Python job with and without Fallow, and says what it cost and what the pager did."""

import json
import sys
import tempfile
from pathlib import Path

from driver import compare, report
from driver.results import Results
from driver.subjects import GLIBC, PYMALLOC
from driver.suite import PROGRAMS, BenchError, Subject, Workload

ORDERS = 70_000
WARM_UP_MIB = 256
TIMED_RUNS = 3
IDLE_SECONDS = 12

LABELS = {"glibc": "glibc's malloc", "pymalloc": "Python's own allocator", "fallow": "Fallow"}
COLUMNS = (
    ("time", "wall_s", "{:.2f} s"),
    ("CPU time", "cpu_s", "{:.2f} s"),
    ("peak memory", "peak_rss_mib", "{:.0f} MiB"),
    ("idle memory", "idle_rss_mib", "{:.0f} MiB"),
)


def job(stats_path, idle_seconds, **details):
    fallow = Subject("fallow", ["--subject", f"fallow=fallow,FALLOW_STATS={stats_path}"])
    command = [sys.executable, "-B", PROGRAMS / "idle_service.py", ORDERS, idle_seconds]
    return Workload("demo", command, [GLIBC, PYMALLOC, fallow], WARM_UP_MIB, **details)


def print_costs(results):
    lines = [["", *(title for title, _, _ in COLUMNS)]]
    for subject, label in LABELS.items():
        cells = [form.format(results.value("demo", subject, metric)) for _, metric, form in COLUMNS]
        lines.append([label, *cells])
    report.print_table(lines)


def print_pager(timed, idle):
    def mib(count):
        return f"{count / 2**20:.0f} MiB"

    lines = [
        ["fresh memory handed out", mib(timed["fresh_bytes"])],
        ["moved in by UFFDIO_MOVE", mib(timed["pager_moved_bytes"])],
        ["copied in by UFFDIO_COPY", mib(timed["pager_copied_bytes"])],
        ["populated through madvise", mib(timed["pager_populated_bytes"])],
        ["faults that it answered", str(timed["pager_faults"])],
        ["times it stood aside for lack of a core", str(timed["pager_yields"])],
        ["returned to the kernel after idling", mib(idle["returned_bytes"])],
    ]
    print(f"The pager's mode was {timed['pager_mode']}: {timed['pager_reason']}.")
    report.print_table([[f"  {label}", figure] for label, figure in lines])


def main(build):
    print(f"Python decodes {ORDERS:,} orders from JSON, keeps a few and falls idle.")
    with tempfile.TemporaryDirectory(prefix="fallow-demo-") as scratch:
        timed_stats, idle_stats = Path(scratch, "timed.json"), Path(scratch, "idle.json")
        print(f"Timing it, as the median of {TIMED_RUNS} runs on each allocator...", flush=True)
        rows = compare.run(build, job(timed_stats, 0, runs=TIMED_RUNS))
        print(f"Running it again and leaving it idle for {IDLE_SECONDS} s...\n", flush=True)
        idling = job(idle_stats, IDLE_SECONDS, runs=1, metrics=["idle_rss_mib"])
        rows += compare.run_together(build, [idling])

        print_costs(Results(rows))
        print()
        print_pager(json.loads(timed_stats.read_text()), json.loads(idle_stats.read_text()))
    print(f"\nTo try a program of your own: {build}/fallowctl compare -- COMMAND")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except BenchError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit("demo: interrupted")
