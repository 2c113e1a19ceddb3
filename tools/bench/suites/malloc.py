# SPDX-License-Identifier: MIT
"""Fallow's malloc against its peers: speed, peak memory, start-up, and memory after idling."""

import subprocess
import sys
from statistics import geometric_mean

from driver import redis_commands
from driver.subjects import FALLOW, FALLOW_THREAD, MALLOC_TUNING, PYMALLOC, TUNINGS, malloc_peers
from driver.suite import PROGRAMS, BenchError, Subject, Target, Workload

NOTES = """
tiny is a program of a hundred allocations; its ns_per_op is one start and exit.
The idle workloads sleep and are not timed, so their subjects run at once, three times by default.
idle_cpu_ms_per_s is what the allocator's own threads use in the 2 s after the 12 s of idling.
conda-forge's mimalloc3 pays for one jump in a shim, and reaches its heap by __tls_get_addr.
The shape workloads are not timed, and run once by default: their peaks vary little.
churn-2-musl is churn-2 built for musl, on musl's malloc and under libfallow-malloc-musl.so.
A target that names one peer is against the better of its two configurations.
""" + MALLOC_TUNING

PEERS = (*(name + tuning for name in TUNINGS for tuning in ("", ":tuned")), "mimalloc3")
MODES = (FALLOW, FALLOW_THREAD)
FALLOW_MUSL = "fallow:musl"
QUICK_SUBJECTS = ("glibc", "jemalloc:tuned", "mimalloc3", "fallow", "musl", FALLOW_MUSL)
PYTHON_WORKLOADS = ("python-json", "python-index")
# Each workload's name, its argument, and the most that may stay resident in MiB.
IDLE_WORKLOADS = (
    ("idle-freed", "owner", 20),
    ("idle-freed-remotely", "other-thread", 20),
    ("idle-1-in-64-kept", "keep-some", 110),
)
# Each shape's name, and the most that its peak may be: a peer's, times a factor, plus some MiB.
SHAPE_BOUNDS = {
    "shape-buffers": ("glibc", 1.15, 4),
    "shape-calloc": ("glibc", 1.15, 4),
    "shape-realloc": ("glibc", 1.15, 4),
    "shape-threads": ("glibc", 2, 0),
    "shape-phases": ("jemalloc", 1.1, 0),
    "shape-drift": ("jemalloc", 1.1, 0),
}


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
        pattern("buffers", "buffers", "mixed", size(1000, 40), warm_up_mib=size(192, 64)),
        pattern("large-buffers", "buffers", "large", size(300, 6), warm_up_mib=size(512, 80)),
        pattern("realloc", "vectors", size(160, 16), warm_up_mib=size(512, 48)),
        pattern("append-many", "append", size(512, 24), warm_up_mib=size(768, 40)),
    ]


def _programs(context, subjects):
    size = context.size
    warm_up_mib = size(160, 24)
    commands = context.scratch / "redis-commands"
    users = size(30_000, 2000)
    # The allocator is a small part of these, and its effect takes more runs to show above the noise.
    runs = size(11, None)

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


def _shapes(context, subjects):
    size = context.size

    def shape(name, program, *arguments):
        command = [context.program(program), *arguments]
        return Workload(f"shape-{name}", command, subjects, 0, ["peak_rss_mib"], runs=1)

    return [
        shape("buffers", "barely-used", "malloc", size(32_768, 1024), 32),
        shape("calloc", "barely-used", "calloc", size(64, 2), 16_384),
        shape("realloc", "barely-used", "realloc", size(300, 10), 2048),
        shape("threads", "crowd", size(2000, 20)),
        shape("phases", "phases", size(128, 4)),
        shape("drift", "drift", size(200_000, 5000)),
    ]


def _footprints(context, subjects):
    size = context.size
    tiny = [context.program("tiny"), size(200, 30)]
    small = [context.program("small-heap"), size(20, 12)]
    return [
        Workload("tiny", tiny, subjects, metrics=["ns_per_op", "peak_rss_mib"]),
        Workload("idle-small-heap", small, subjects, 16, ["idle_anon_mib"], runs=1, sleeps=True),
    ] + [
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


def _on_musl(context):
    program = context.build / "musl" / "bench" / "workloads" / "churn"
    preload = context.build / "libfallow-malloc-musl.so"
    subjects = [
        Subject(name, ["--subject", f"{name}=glibc,BENCH_MUSL_PRELOAD={library}"])
        for name, library in (("musl", ""), (FALLOW_MUSL, preload))
    ]
    command = [PROGRAMS / "on-musl.sh", program, 2, context.size(10_000_000, 800_000)]
    absent = "" if program.exists() else "musl-gcc is not installed"

    def confirm_preload():
        """musl's loader passes over a preload that it cannot load, without a word."""
        stats = context.scratch / "musl-stats"
        settings = {"LD_PRELOAD": str(preload), "FALLOW_STATS": str(stats)}
        subprocess.run([program, "1", "1"], env=settings, check=False)
        if not stats.exists():
            raise BenchError(f"musl's loader did not load {preload}")

    return Workload("churn-2-musl", command, subjects, prepare=confirm_preload, absent=absent)


def workloads(context):
    subjects = [*malloc_peers(context.build), *MODES]
    groups = (_patterns, _programs, _shapes, _footprints)
    return [*(each for group in groups for each in group(context, subjects)), _on_musl(context)]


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
        peaks = [results.ratio(name, mode, peer, "peak_rss_mib") for name in ratios]
        mean = geometric_mean(ratios.values()) if ratios else None
        detail = f"peak memory {geometric_mean(peaks):.2f}" if peaks else ""
        yield Target(f"{mode}: wall time to {peer}'s, geometric mean", mean, 0.85, detail=detail)
        for name, ratio in ratios.items():
            to_best_peer[name] = max((ratio, peer), to_best_peer.get(name, (0, "")))
    for name, (ratio, peer) in to_best_peer.items():
        detail = f"{peer}; peak memory {results.ratio(name, mode, peer, 'peak_rss_mib'):.2f}"
        yield Target(f"{mode}: {name}, wall time to the best peer's", ratio, 1.10, detail=detail)

    for name in PYTHON_WORKLOADS:
        ratio = results.ratio(name, mode, "pymalloc", "wall_s")
        yield Target(f"{mode}: {name}, wall time to pymalloc's", ratio, 1, "<")
    for peer in ("mimalloc2", "mimalloc3"):
        ratio, _ = results.ratio_to_better("tiny", mode, peer, "ns_per_op")
        yield Target(f"{mode}: tiny, start-up time to {peer}'s", ratio, 1)


def _memory_targets(results, mode):
    large = {
        name: results.ratio_to_better(name, mode, "glibc", "peak_rss_mib")[0]
        for name in results.ratios(mode, "glibc", "wall_s")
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


def _shape_targets(results, mode):
    for name, (peer, factor, extra) in SHAPE_BOUNDS.items():
        better = results.better(name, peer, "peak_rss_mib")
        ours, theirs = (results.value(name, subject, "peak_rss_mib") for subject in (mode, better))
        detail = f"{factor} of {better}'s" + (f" plus {extra}" if extra else "")
        bound = factor * (theirs or 0) + extra
        yield Target(f"{mode}: {name}, peak MiB", theirs and ours, bound, detail=detail)
    kept = results.value("idle-small-heap", mode, "idle_anon_mib")
    yield Target(f"{mode}: idle-small-heap, anonymous MiB", kept, 1, "<")


def targets(results):
    for mode in MODES:
        yield from _speed_targets(results, mode.name)
        yield from _memory_targets(results, mode.name)
        yield from _shape_targets(results, mode.name)
    ratio = results.ratio("churn-2-musl", FALLOW_MUSL, "musl", "wall_s")
    yield Target(f"{FALLOW_MUSL}: churn-2-musl, wall time to musl's", ratio, 0.25)
