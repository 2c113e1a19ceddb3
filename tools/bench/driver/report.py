# SPDX-License-Identifier: MIT
"""Prints a suite's tables and its targets."""

# These are near zero for some subjects, or have no baseline, so a ratio would say little.
ABSOLUTE_METRICS = {
    "fork_ms",
    "forked_rss_mib",
    "idle_rss_mib",
    "idle_anon_mib",
    "idle_cpu_ms_per_s",
    "page_faults",
    "resident_bytes",
    "touch_p50_us",
    "touch_p99_us",
    "uffd_share",
    "young_collections",
    "old_collections",
}

LEGEND = (
    "Medians. The first subject's is absolute, and 'x' marks a ratio to it. After each figure\n"
    "comes its spread: half the range of the runs, as a percentage of the median."
)


def number(value):
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def print_table(lines, left_columns=1):
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines:
        cells = [
            cell.ljust(width) if column < left_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(line, widths))
        ]
        print("  ".join(cells).rstrip())


def _cell(results, workload, subject, metric):
    row = results.row(workload.name, subject, metric)
    if not row:
        return "-     "
    baseline = workload.subjects[0].name
    ratio = results.ratio(workload.name, subject, baseline, metric)
    absolute = ratio is None or subject == baseline or metric in ABSOLUTE_METRICS
    spread = (row["max"] - row["min"]) / 2 / row["value"] if row["value"] else 0
    return f"{number(row['value']) if absolute else f'{ratio:.2f}x'} {spread:4.0%}"


def _distinct(items):
    return list(dict.fromkeys(items))


def _print_metric(results, workloads, metric):
    subjects = _distinct(
        subject.name
        for workload in workloads
        for subject in workload.subjects
        if results.row(workload.name, subject.name, metric)
    )
    lines = [
        [workload.name, *(_cell(results, workload, subject, metric) for subject in subjects)]
        for workload in workloads
        if any(results.row(workload.name, subject, metric) for subject in subjects)
    ]
    if lines:
        print()
        print_table([[metric, *subjects], *lines])


def print_tables(results, workloads):
    """Prints a table for each baseline and metric."""
    print(LEGEND)
    for baseline in _distinct(workload.subjects[0].name for workload in workloads):
        group = [workload for workload in workloads if workload.subjects[0].name == baseline]
        for metric in _distinct(metric for workload in group for metric in workload.metrics):
            _print_metric(results, group, metric)


def print_targets(targets):
    measured = [target for target in targets if target.figure is not None]
    lines = [
        [
            "met" if target.is_met() else "MISSED",
            target.claim,
            number(target.figure),
            f"{target.relation} {number(target.bound)}",
            target.detail,
        ]
        for target in measured
    ]
    print()
    print_table([["", "target", "figure", "bound", ""], *lines], left_columns=5)
    met = sum(target.is_met() for target in measured)
    print(f"\n{met} met, {len(measured) - met} missed, {len(targets) - len(measured)} not measured")
