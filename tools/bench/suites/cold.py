# SPDX-License-Identifier: MIT
"""Programs that hold much and use little, with and without cold pages."""

import sys
from pathlib import Path

from driver.subjects import FALLOW, MALLOC_TUNING, PYMALLOC, malloc_peers
from driver.suite import Subject, Target, Workload

NOTES = """
FALLOW_COLD is 0.5 s. Each program loads its data, and then works flat out on a small hot set: for
8 s while it settles, and for 4 s more, in which the hot set is probed again. ns_per_op and
idle_rss_mib are means over those. Then come 300 stray touches, and a scan that checks
everything. redis-saved has first gone cold and made a BGSAVE. The peers are not timed, and run side
by side.
""" + MALLOC_TUNING

SOURCES = Path(__file__).resolve().parent.parent / "cold"
PROGRAMS = ("python", "ruby", "redis", "redis-saved")
BOUNDS = {"fallow:cold": 0.35, "fallow:cold-dir": 0.15}
METRICS = ("idle_rss_mib", "ns_per_op", "settling_ns_per_op", "touch_p50_us", "touch_p99_us")
METRICS += ("scan_s", "fork_ms", "forked_rss_mib")

# Distributions link Redis to jemalloc, so glibc's malloc has to be preloaded like any other.
FOR_THE_SERVER = 'SERVER_PRELOAD=${LD_PRELOAD:-libc.so.6} exec env -u LD_PRELOAD "$@"'


def peers(build, program):
    return malloc_peers(build) + ([PYMALLOC] if program == "python" else [])


def workloads(context):
    size = context.size
    delay_ms = size(500, 80)
    seconds = 8 * delay_ms / 1000
    cold = f"fallow,FALLOW_COLD={delay_ms}ms"
    # The scratch directory may be in memory.
    directory = f"FALLOW_COLD_DIR={context.build / 'bench'}"
    subjects = [
        FALLOW,
        Subject("fallow:cold", ["--subject", f"fallow:cold={cold}"]),
        Subject("fallow:cold-dir", ["--subject", f"fallow:cold-dir={cold},{directory}"]),
    ]
    python = [sys.executable, "-B"]
    redis = ["sh", "-c", FOR_THE_SERVER, "sh", *python, SOURCES / "store.py"]
    redis += [size(200_000, 20_000), seconds]
    commands = {
        "python": ([*python, SOURCES / "syntax.py", size(1, 6), seconds], []),
        "ruby": (["ruby", SOURCES / "syntax.rb", size(1, 3), seconds], ["ruby"]),
        "redis": (redis, ["redis-check-rdb"]),
        "redis-saved": ([*redis, "save"], ["redis-check-rdb"]),
    }
    warm_up_mib = size(700, 100)
    timed = [
        Workload(name, command, subjects, warm_up_mib, METRICS, size(5, 1), needs=needs)
        for name, (command, needs) in commands.items()
    ]
    return timed + [
        Workload(f"{name}-peers", command, peers(context.build, name), warm_up_mib,
                 ["idle_rss_mib"], runs=1, needs=needs, sleeps=True)
        for name, (command, needs) in commands.items()
    ]


def targets(results):
    for name in PROGRAMS:
        sizes = results.values(f"{name}-peers", "idle_rss_mib")
        best = min(sizes, key=sizes.get, default=None)
        for subject, bound in BOUNDS.items():
            size = results.value(name, subject, "idle_rss_mib")
            ratio = size / sizes[best] if size and best else None
            claim = f"{name}, {subject}: idle_rss_mib to the best peer's"
            yield Target(claim, ratio, bound, detail=best or "")
        for subject in BOUNDS:
            speed = results.ratio(name, "fallow", subject, "ns_per_op")
            yield Target(f"{name}, {subject}: throughput to fallow's", speed, 0.95, ">=")
