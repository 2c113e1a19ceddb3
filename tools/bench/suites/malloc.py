# SPDX-License-Identifier: MIT
"""Fallow's malloc against its peers: speed, peak memory, start-up, and memory after idling."""

import sys
from statistics import geometric_mean

from driver import redis_commands
from driver.subjects import FALLOW, FALLOW_THREAD, PYMALLOC, malloc_peers
from driver.suite import PROGRAMS, Target, Workload

NOTES = """
tiny is a program of a hundred allocations; its ns_per_op is one start and exit.
The idle workloads sleep and are not timed, so their subjects run at once, three times by default.
idle_cpu_ms_per_s is what the allocator's own threads use in the 2 s after the 12 s of idling.
conda-forge's mimalloc3 pays for one jump in a shim, and reaches its heap by __tls_get_addr.
"""

PEERS = ("glibc", "jemalloc", "tcmalloc", "mimalloc2", "mimalloc3")
MODES = (FALLOW, FALLOW_THREAD)
PYTHON_WORKLOADS = ("python-json", "python-index")
# Each workload's name, its argument, and the most that may stay resident in MiB.
IDLE_WORKLOADS = (
    ("idle-freed", "owner", 20),
    ("idle-freed-remotely", "other-thread", 20),
    ("idle-1-in-64-kept", "keep-some", 110),
)


def _patterns(context, subjects):
    size = context.size

    def pattern(name, program, *arguments, warm_up_mib=16):
        return Workload(name, [context.program(program), *arguments], subjects, warm_up_mib)

    return [
        pattern("churn-1", "churn", 1, size(10_000_000, 800_000)),
        pattern("churn-2", "churn", 2, size(10_000_000, 800_000)),
        pattern("handoff", "handoff", size(4_000_000, 300_000)),
        pattern("turnover", "turnover", size(1600, 120)),
        pattern("growth", "growth", size(256, 24), warm_up_mib=size(352, 40)),
        pattern("buffers", "buffers", size(1000, 40), warm_up_mib=size(192, 64)),
        pattern("realloc", "vectors", size(160, 16), warm_up_mib=size(512, 48)),
    ]


def _programs(context, subjects):
    size = context.size
    warm_up_mib = size(160, 24)
    commands = context.scratch / "redis-commands"
    users = size(30_000, 2000)
    # The allocator is a small part of these, and its effect takes more runs to show above the noise.
    runs = size(15, None)

    def python(name, script, count):
        command = [sys.executable, PROGRAMS / script, count]
        return Workload(name, command, [*subjects, PYMALLOC], warm_up_mib, runs=runs)

    def script(name, interpreter, file, count):
        command = [interpreter, PROGRAMS / file, count]
        return Workload(name, command, subjects, warm_up_mib, needs=[interpreter], runs=runs)

    return [
        python("python-json", "json_orders.py", size(28_000, 2000)),
        python("python-index", "word_index.py", size(13_000, 1000)),
        script("ruby", "ruby", "log_report.rb", size(25_000, 1000)),
        script("lua", "lua5.4", "syntax_trees.lua", size(700, 70)),
        Workload(
            "redis",
            [PROGRAMS / "redis.sh", commands, redis_commands.key_count(users)],
            subjects,
            warm_up_mib,
            runs=runs,
            needs=["redis-check-rdb", "redis-cli"],
            prepare=lambda: redis_commands.write(commands, users),
        ),
    ]


def _footprints(context, subjects):
    size = context.size
    tiny = [context.program("tiny"), size(200, 30)]
    return [Workload("tiny", tiny, subjects, metrics=["ns_per_op", "peak_rss_mib"])] + [
        Workload(
            name,
            [context.program("idle"), who, size(1_000_000, 200_000)],
            subjects,
            warm_up_mib=size(640, 128),
            metrics=["idle_rss_mib", "idle_cpu_ms_per_s"],
            runs=size(3, 1),
            sleeps=True,
        )
        for name, who, _ in IDLE_WORKLOADS
    ]


def workloads(context):
    subjects = [*malloc_peers(context.build), *MODES]
    groups = (_patterns, _programs, _footprints)
    return [workload for group in groups for workload in group(context, subjects)]


def _worst(claim, ratios, bound):
    """The target that no ratio exceeds the bound. It names each that does, or else the highest."""
    ranked = sorted(ratios, key=ratios.get, reverse=True)
    named = [name for name in ranked if ratios[name] > bound] or ranked[:1]
    detail = ", ".join(f"{name} {ratios[name]:.2f}" for name in named)
    return Target(claim, max(ratios.values(), default=None), bound, detail=detail)


def _speed_targets(results, mode):
    to_best_peer = {}
    for peer in PEERS:
        ratios = results.ratios(mode, peer, "wall_s")
        mean = geometric_mean(ratios.values()) if ratios else None
        yield Target(f"{mode}: wall time to {peer}'s, geometric mean", mean, 0.95)
        for name, ratio in ratios.items():
            to_best_peer[name] = max(ratio, to_best_peer.get(name, 0))
    yield _worst(f"{mode}: wall time to each workload's best peer", to_best_peer, 1.15)

    for name in PYTHON_WORKLOADS:
        ratio = results.ratio(name, mode, "pymalloc", "wall_s")
        yield Target(f"{mode}: {name}, wall time to pymalloc's", ratio, 1, "<")
    for peer in ("mimalloc2", "mimalloc3"):
        ratio = results.ratio("tiny", mode, peer, "ns_per_op")
        yield Target(f"{mode}: tiny, start-up time to {peer}'s", ratio, 1)


def _memory_targets(results, mode):
    peaks = results.ratios(mode, "glibc", "peak_rss_mib")
    large = {
        name: ratio
        for name, ratio in peaks.items()
        if results.value(name, "glibc", "peak_rss_mib") > 50
    }
    yield _worst(f"{mode}: peak memory to glibc's, heaps over 50 MiB", large, 1.10)

    tiny = [results.value("tiny", subject, "peak_rss_mib") for subject in (mode, "glibc")]
    yield Target(f"{mode}: tiny, MiB beyond glibc", None if None in tiny else tiny[0] - tiny[1], 1)

    for name, _, bound in IDLE_WORKLOADS:
        resident = results.value(name, mode, "idle_rss_mib")
        yield Target(f"{mode}: {name}, MiB resident", resident, bound)
    idle_cpu = [results.value(name, mode, "idle_cpu_ms_per_s") for name, _, _ in IDLE_WORKLOADS]
    busiest = max((cpu for cpu in idle_cpu if cpu is not None), default=None)
    yield Target(f"{mode}: idle pager, CPU ms a second", busiest, 0.1)


def targets(results):
    for mode in MODES:
        yield from _speed_targets(results, mode.name)
        yield from _memory_targets(results, mode.name)
