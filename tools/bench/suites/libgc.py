# SPDX-License-Identifier: MIT
"""Unmodified runtimes that link libgc, on it and on libfallow-gc.so."""

from pathlib import Path
from statistics import geometric_mean

from driver.suite import Subject, Target, Workload

NOTES = """
Each runtime is Debian's, with its own settings and glibc's malloc, and is timed from its start.
libgc-roomy has GC_FREE_SPACE_DIVISOR=1: it shows what a larger heap alone buys. guile-index,
crystal-graph, nix-packages and ecl-table keep a large heap alive. guile-handles is dense in
finalizers, and crystal-frames makes and drops objects of 1 to 8 MiB.
A pause lasts from the start of a collection to its last event, and for Fallow is also any time
that a thread spends on marking.
libgc has no setting for huge pages, so it has no tuned subject.
"""

SOURCES = Path(__file__).resolve().parent.parent / "libgc"
GUILE_MODULES = ("ice-9/format.scm", "web/uri.scm")
LARGE_HEAPS = ("guile-index", "crystal-graph", "nix-packages", "ecl-table")
METRICS = ("wall_s", "cpu_s", "peak_rss_mib", "max_pause_ms")


def workloads(context):
    programs = context.build / "bench" / "libgc"
    size = context.size
    pauses = programs / "libpauses.so"
    settings = {
        "libgc": f"LD_PRELOAD={pauses}",
        "libgc-roomy": f"LD_PRELOAD={pauses},GC_FREE_SPACE_DIVISOR=1",
        "fallow": f"LD_PRELOAD={context.build}/libfallow-gc.so:{pauses}",
    }
    subjects = [Subject(name, ["--subject", f"{name}=glibc,{own}"]) for name, own in settings.items()]

    def guile(name, warm_up_mib, *arguments):
        command = ["guile", "-c", f'(load-compiled "{programs}/{name}.go")', *arguments]
        return Workload(f"guile-{name}", command, subjects, warm_up_mib, METRICS, needs=["guile"])

    def crystal(name, warm_up_mib, *arguments):
        command = [programs / name, *arguments]
        return Workload(f"crystal-{name}", command, subjects, warm_up_mib, METRICS, needs=["crystal"])

    def nix(name, warm_up_mib, **arguments):
        command = ["nix-instantiate", "--store", "dummy://", "--eval", SOURCES / f"{name}.nix"]
        for argument, value in arguments.items():
            command += ["--arg", argument, value]
        return Workload(f"nix-{name}", command, subjects, warm_up_mib, METRICS, needs=["nix-instantiate"])

    def ecl(name, warm_up_mib, kept, rounds):
        load = f'(load "{programs}/algebra.fas" :verbose nil)'
        command = ["ecl", "--norc", "--eval", load, "--eval", f"(main {kept} {rounds})"]
        command += ["--eval", "(quit)"]
        return Workload(f"ecl-{name}", command, subjects, warm_up_mib, METRICS, needs=["ecl"])

    return [
        guile("compile", 160, *GUILE_MODULES[size(0, 1) :]),
        guile("index", 500, *size((100_000, 20_000), (30_000, 10_000))),
        guile("handles", 160, size(1_000_000, 100_000)),
        crystal("frames", 160, size(500, 50)),
        crystal("orders", 32, size(600, 100)),
        crystal("graph", 500, *size((400_000, 120_000), (100_000, 60_000))),
        nix("queens", 600, size=size(11, 9)),
        nix("packages", 1000, count=size(80_000, 20_000), systems=size(3, 2)),
        ecl("algebra", 128, 100, size(60_000, 10_000)),
        ecl("table", 500, *size((40_000, 80_000), (8_000, 20_000))),
    ]


def targets(results):
    times = results.ratios("fallow", "libgc", "wall_s")
    mean = geometric_mean(times.values()) if times else None
    yield Target("geometric mean of wall_s to libgc's", mean, 0.75)
    for name, ratio in times.items():
        yield Target(f"{name}: wall_s to libgc's", ratio, 1.0)
    for name, ratio in results.ratios("fallow", "libgc", "peak_rss_mib").items():
        yield Target(f"{name}: peak_rss_mib to libgc's", ratio, 1.10)
    for name in LARGE_HEAPS:
        ratio = results.ratio(name, "fallow", "libgc", "max_pause_ms")
        yield Target(f"{name}: max_pause_ms to libgc's", ratio, 0.2)
