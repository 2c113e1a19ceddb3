# SPDX-License-Identifier: MIT
"""What a suite is written in.

A suite is a file in suites/ with two functions: workloads(context) returns a list of Workload, and
targets(results) yields a Target for each claim that the figures should bear out. It may also
have NOTES, a text on its method that is printed above the tables, and QUICK_SUBJECTS, the only
ones that a quick run takes unless others are asked for.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional, Sequence

PROGRAMS = Path(__file__).resolve().parent.parent / "programs"


class BenchError(Exception):
    """A failure that one line explains."""


@dataclass(frozen=True)
class Subject:
    """An allocator in one configuration."""

    name: str
    options: Sequence[str] = ()  # How to define it to `fallowctl compare`, if it is not built in.
    absent: str = ""  # Why it cannot run here, if it cannot.


@dataclass(frozen=True)
class Workload:
    """One command, to be run on each of its subjects. Ratios are to the first."""

    name: str
    command: Sequence[object]
    subjects: Sequence[Subject]
    warm_up_mib: int = 16  # A little over the most that any subject touches.
    metrics: Sequence[str] = ("wall_s", "cpu_s", "peak_rss_mib")
    runs: Optional[int] = None  # None takes the driver's default.
    cpus: Optional[int] = None  # Confines the command to this many.
    needs: Sequence[str] = ()  # Commands without which the workload is skipped.
    prepare: Optional[Callable[[], None]] = None
    # It mostly sleeps and is not timed, so it may run beside others of its kind.
    sleeps: bool = False
    absent: str = ""  # Why it cannot run here, if `needs` cannot tell.
    part_of: str = ""  # Asking for that workload selects this one too.


@dataclass(frozen=True)
class Target:
    """A figure and its bound. The figure is None if what it needs was not measured."""

    claim: str
    figure: Optional[float]
    bound: float
    relation: str = "<="
    detail: str = ""

    def is_met(self):
        figure, bound = self.figure, self.bound
        return {"<=": figure <= bound, "<": figure < bound, ">=": figure >= bound}[self.relation]


@dataclass(frozen=True)
class Context:
    """Where things were built, and how large the workloads should be."""

    build: Path
    scratch: Path
    quick: bool

    def program(self, name):
        return self.build / "bench" / "workloads" / name

    def size(self, full, quick):
        return quick if self.quick else full
