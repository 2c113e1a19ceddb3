# SPDX-License-Identifier: MIT
"""Programs that hold much and use little, with and without cold pages."""

import sys
from pathlib import Path

from driver.subjects import FALLOW, GLIBC
from driver.suite import Subject, Target, Workload

NOTES = """
FALLOW_COLD is 0.5 s. Each program loads its data, and then works flat out on a small hot set: for
8 s while it settles, and for 4 s more, in which the hot set is probed again. ns_per_op and
idle_rss_mib are means over those. Then come 300 stray touches, and a scan that checks
everything. redis-saved has first gone cold and made a BGSAVE. python-own keeps its own allocator.
node, java and ruby-table hold a table of records. The runs on glibc are not timed.
"""

SOURCES = Path(__file__).resolve().parent.parent / "cold"
# Bounds on the idle size, to glibc's: in memory, and with a directory.
BOUNDS = {
    "python": (0.35, 0.15),
    "python-own": (0.20, 0.25),
    "ruby": (0.35, 0.15),
    "ruby-table": (0.30, 0.25),
    "node": (0.42, 0.25),
    "java-g1": (0.42, 0.25),
    "java-serial": (0.42, 0.25),
    "redis": (0.35, 0.15),
    "redis-saved": (0.35, 0.15),
}
SUBJECTS = ("fallow:cold", "fallow:cold-dir")
METRICS = ("idle_rss_mib", "ns_per_op", "settling_ns_per_op", "touch_p50_us", "touch_p99_us")
METRICS += ("scan_s", "fork_ms", "forked_rss_mib", "save_s", "unsaved_pss_mib", "saving_pss_mib")

# Distributions link Redis to jemalloc, so glibc's malloc has to be preloaded like any other.
FOR_THE_SERVER = 'SERVER_PRELOAD=${LD_PRELOAD:-libc.so.6} exec env -u LD_PRELOAD "$@"'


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
    syntax = [*python, SOURCES / "syntax.py", size(1, 6), seconds]
    java = ["-cp", context.build / "bench/cold", "Records", size(1_000_000, 100_000), seconds]
    commands = {
        "python": (syntax, []),
        "python-own": (["env", "PYTHONMALLOC=pymalloc", *syntax], []),
        "ruby": (["ruby", SOURCES / "syntax.rb", size(1, 3), seconds], ["ruby"]),
        "ruby-table": (["ruby", SOURCES / "records.rb", size(600_000, 60_000), seconds], ["ruby"]),
        "node": (["node", SOURCES / "records.js", size(500_000, 50_000), seconds], ["node"]),
        "java-g1": (["java", "-XX:+UseG1GC", *java], ["javac"]),
        "java-serial": (["java", "-XX:+UseSerialGC", *java], ["javac"]),
        "redis": (redis, ["redis-check-rdb"]),
        "redis-saved": ([*redis, "save"], ["redis-check-rdb"]),
    }
    warm_up_mib = size(700, 100)
    timed = [
        Workload(name, command, subjects, warm_up_mib, METRICS, size(5, 1), needs=needs)
        for name, (command, needs) in commands.items()
    ]
    return timed + [
        Workload(f"{name}-glibc", command, [GLIBC], warm_up_mib, ["idle_rss_mib"], runs=1,
                 needs=needs, sleeps=True, part_of=name)
        for name, (command, needs) in commands.items()
    ]


def targets(results):
    peak = results.value("redis-saved", "fallow:cold", "saving_pss_mib")
    before = results.value("redis-saved", "fallow:cold", "unsaved_pss_mib")
    growth = peak / before if peak and before else None
    yield Target("redis-saved, fallow:cold: saving_pss_mib to unsaved_pss_mib", growth, 2)
    for name, bounds in BOUNDS.items():
        plain = results.value(f"{name}-glibc", "glibc", "idle_rss_mib")
        for subject, bound in zip(SUBJECTS, bounds):
            size = results.value(name, subject, "idle_rss_mib")
            ratio = size / plain if size and plain else None
            yield Target(f"{name}, {subject}: idle_rss_mib to glibc's", ratio, bound)
        for subject in SUBJECTS:
            speed = results.ratio(name, "fallow", subject, "ns_per_op")
            yield Target(f"{name}, {subject}: throughput to fallow's", speed, 0.95, ">=")
        if not name.startswith("redis"):
            touch = results.value(name, "fallow:cold", "touch_p50_us")
            yield Target(f"{name}, fallow:cold: touch_p50_us", touch, 100)
