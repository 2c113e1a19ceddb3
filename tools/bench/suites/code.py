# SPDX-License-Identifier: MIT
"""Installing, calling and freeing a function, against asmjit and a plain pair of mprotect calls."""

from pathlib import Path

from driver.subjects import launched
from driver.suite import Target, Workload

NOTES = """
ns_per_op is the time to install, call and free one function of 256 bytes. In the running workloads
a second thread calls another function all the while, and every subject ends each install or batch
with one core-synchronising membarrier; alone, none does. resident_bytes is what each of 8,192 kept
functions adds to the proportional set size, tables included.
fallow is the default mode: a protection key if the processor has one. fallow:copy is mprotect mode,
and fallow:mprotect the same without a userfaultfd. mprotect toggles a fresh page for each function
and gives it back. asmjit has its dual mapping, and asmjit:filled also fills freed code with traps,
as Fallow always does. Debian 12's asmjit has no setting for huge pages, so no peer is tuned.
"""

LAUNCHER = Path(__file__).resolve().parent.parent / "code" / "launch.sh"
METRICS = ("ns_per_op", "resident_bytes")
TOGGLING = ("fallow", "fallow:copy", "fallow:mprotect")
COMPANY = {"alone": 0, "running": 1}


def workloads(context):
    programs = context.build / "bench" / "code"
    absence = (programs / "asmjit", "asmjit's headers are not installed")
    fallows = [launched(name) for name in (*TOGGLING, "fallow:dual")]
    asmjits = [launched(name, *absence) for name in ("asmjit", "asmjit:filled")]

    def churn(name, batch, others, subjects):
        command = [LAUNCHER, programs, batch, others, context.size(200, 60)]
        return Workload(name, command, subjects, 64, METRICS, cpus=1 + others)

    return [
        workload
        for name, others in COMPANY.items()
        for workload in (
            churn(name, 1, others, [*fallows, *asmjits, launched("mprotect")]),
            churn(f"{name}-batch-64", 64, others, [*fallows, *asmjits]),
        )
    ]


def targets(results):
    for name in COMPANY:
        ratio = results.ratio(name, "fallow:dual", "asmjit", "ns_per_op")
        filled = results.ratio(name, "fallow:dual", "asmjit:filled", "ns_per_op")
        detail = f"to asmjit:filled's {filled:.2f}" if filled else ""
        yield Target(f"{name}: fallow:dual to asmjit", ratio, 1.0, detail=detail)

        pair = results.value(name, "mprotect", "ns_per_op")
        for subject in TOGGLING:
            ratio = results.ratio(name, subject, "mprotect", "ns_per_op")
            yield Target(f"{name}: {subject} to mprotect", ratio, 1.1)

            batched = results.value(f"{name}-batch-64", subject, "ns_per_op")
            ratio = batched / pair if batched and pair else None
            yield Target(f"{name}: {subject} in batches to mprotect", ratio, 0.05)
