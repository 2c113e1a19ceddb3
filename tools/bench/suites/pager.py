# SPDX-License-Identifier: MIT
"""How fresh memory arrives in each mode, against the kernel's own faults."""

from driver.subjects import FALLOW, FALLOW_OFF, FALLOW_THREAD, GLIBC, kernel_huge_pages
from driver.subjects import TUNINGS, tuned
from driver.suite import Target, Workload

NOTES = """
kernel-huge is the same writer on a bare MADV_HUGEPAGE mapping. In the grow workloads, times cover
the writing alone. Stall is the time beyond the same writing over resident memory, malloc included.
page_faults are the writer's own; uffd_share is the part of the fresh bytes that userfaultfd gave.
glibc:tuned has GLIBC_TUNABLES=glibc.malloc.hugetlb=1, and targets take the better of the two.
"""

SUBJECTS = (GLIBC, tuned(GLIBC, TUNINGS["glibc"]), FALLOW, FALLOW_THREAD, FALLOW_OFF)
LONE_WRITER_METRICS = ("stall_ns_per_4kib", "max_pause_ms", "page_faults", "uffd_share")

# Each is a workload, a metric, the baseline, and the most that the ratio to it may be.
BOUNDS = (
    ("grow-core-free", "stall_ns_per_4kib", "kernel-huge", 0.5),
    ("grow-2-on-2-cpus", "wall_s", "kernel-huge", 1.10),
    ("grow-2-on-1-cpu", "wall_s", "kernel-huge", 1.10),
    ("block-in-order", "wall_s", "glibc", 0.3),
    ("sparse-scattered", "wall_s", "glibc", 1.2),
    ("sparse-scattered", "peak_rss_mib", "glibc", 1.2),
    ("sparse-rising", "wall_s", "glibc", 1.2),
    ("sparse-rising", "peak_rss_mib", "glibc", 1.2),
    ("dense-then-sparse", "peak_rss_mib", "glibc", 1.5),
)


def workloads(context):
    heap_mib = context.size(384, 128)
    block_mib = context.size(512, 128)
    sparse_mib = context.size(8192, 2048)
    runs = context.size(7, 3)

    def grow(name, writers, cpus, metrics=()):
        return Workload(
            name,
            [context.program("frontier"), writers, heap_mib // writers],
            [kernel_huge_pages(), *SUBJECTS],
            warm_up_mib=heap_mib + 64,
            metrics=["wall_s", "cpu_s", "peak_rss_mib", *metrics],
            runs=runs,
            cpus=cpus,
        )

    def sparse(name, head_mib, order):
        command = [context.program("sparse"), sparse_mib, head_mib, order]
        return Workload(name, command, SUBJECTS, warm_up_mib=96, runs=runs)

    block = [context.program("block"), block_mib]
    return [
        grow("grow-core-free", writers=1, cpus=2, metrics=LONE_WRITER_METRICS),
        grow("grow-2-on-2-cpus", writers=2, cpus=2),
        grow("grow-2-on-1-cpu", writers=2, cpus=1),
        Workload("block-in-order", block, SUBJECTS, warm_up_mib=block_mib + 64, runs=runs),
        sparse("sparse-scattered", 0, "scattered"),
        sparse("sparse-rising", 0, "rising"),
        sparse("dense-then-sparse", 8, "scattered"),
    ]


def targets(results):
    for mode in (FALLOW.name, FALLOW_THREAD.name):
        for name, metric, baseline, bound in BOUNDS:
            ratio, peer = results.ratio_to_better(name, mode, baseline, metric)
            yield Target(f"{mode}: {name}, {metric} to {baseline}'s", ratio, bound, detail=peer)

    share = results.value("grow-core-free", FALLOW.name, "uffd_share")
    yield Target("fallow: grow-core-free, uffd_share", share, 0.9, ">=")
    faults, peer = results.ratio_to_better("grow-core-free", FALLOW.name, GLIBC.name, "page_faults")
    yield Target("fallow: grow-core-free, page_faults to glibc's", faults, 0.1, detail=peer)
