# SPDX-License-Identifier: MIT
"""Services at a fixed rate of requests on large heaps, and what short pauses cost in throughput."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from driver.results import Results
from driver.subjects import hotspot25, launched
from driver.suite import BenchError, Context, Target, Workload

NOTES = """
server is the shared suite's, on two threads. A request to map drops the 100 oldest keys of a hash
table and adds 100. A request to ring replaces the 20 oldest messages of 1 KiB. Each row's name ends
in the MiB that are alive, and every subject has a limit of 2.15 times that. HotSpot has -Xms = -Xmx
and -XX:+UseTransparentHugePages, and its Shenandoah is generational. Go has GOMEMLIMIT.
Requests fall due at 0.4 of the rate that G1 reaches flat out in the smaller heap, and each is timed
from when it was due. Fallow's timed part begins as a concurrent cycle does, so that it has one.
max_pause_cpu_ms is by the CPU clock of the thread that collects, so it leaves out preemption.
The -flat rows go flat out with a core free, and the -crowded rows with none.
"""

LAUNCHER = Path(__file__).resolve().parent.parent / "latency" / "launch.sh"
SHORT, STOPPING = "fallow:1ms", "fallow:off"
HOTSPOTS = ("g1", "zgc", "shenandoah")
PEERS = [*(f"hotspot25-{name}:tuned" for name in HOTSPOTS), "go"]
SIZES = (512, 5120)
LIMIT_TIMES = 2.15
RATE_SHARE = 0.4
LATENCIES = ("p99_ms", "p999_ms", "max_latency_ms", "max_pause_ms", "max_pause_cpu_ms")


@dataclass(frozen=True)
class Service:
    name: str
    threads: int
    requests: int  # Flat out in the smaller heap, these take several old collections.


SERVICES = (
    Service("server", 2, 24_000_000),
    Service("map", 1, 150_000),
    Service("ring", 1, 600_000),
)


def limit_of(live_mib: int) -> int:
    return round(LIMIT_TIMES * live_mib)


def command_of(context: Context, service: Service, live_mib: int) -> list[object]:
    """Lacks the number of requests and their rate."""
    launcher = [LAUNCHER, context.build, context.scratch / "gc.log"]
    return [*launcher, service.name, service.threads, limit_of(live_mib), live_mib]


def sizes_of(context: Context) -> tuple[int, ...]:
    return (64,) if context.quick else SIZES


def requests_of(context: Context, service: Service) -> int:
    return service.requests // (16 if context.quick else 1)


@cache
def rate_of(context: Context, service: Service) -> int:
    """Measures G1 flat out."""
    command = command_of(context, service, sizes_of(context)[0])
    command += [requests_of(context, service) // 2, 0]
    settings = {"BENCH_SUBJECT": "hotspot25-g1", "JDK_JAVA_OPTIONS": "-XX:+UseTransparentHugePages"}
    done = subprocess.run(
        list(map(str, command)), env=os.environ | settings, capture_output=True, text=True
    )
    if done.returncode != 0:
        raise BenchError(f"G1 failed on {service.name}:\n{done.stderr.rstrip()}")
    figures = dict(line.split(maxsplit=1) for line in done.stdout.splitlines())
    return round(RATE_SHARE * float(figures["ops_per_s"]))


def set_rate(context: Context, service: Service, command: list[object]) -> None:
    rate = rate_of(context, service)
    command += [(2 if context.quick else 15) * rate, rate]


def at_fixed_rate(context: Context, service: Service, live_mib: int) -> Workload:
    hotspots = [hotspot25(name, context.build) for name in HOTSPOTS]
    go = launched("go", context.build / "bench" / "latency" / "go", "Go could not be fetched")
    command = command_of(context, service, live_mib)
    return Workload(
        f"{service.name}-{live_mib}",
        command,
        [launched(SHORT), launched("fallow"), *hotspots, go],
        limit_of(live_mib) + 64,
        ["ops_per_s", *LATENCIES, "peak_rss_mib"],
        runs=1,
        cpus=2,
        prepare=partial(set_rate, context, service, command),
        absent=hotspots[0].absent,
    )


def flat_out(context: Context, service: Service, is_crowded: bool) -> Workload:
    live_mib = sizes_of(context)[0]
    threads = service.threads if is_crowded else 1
    command = command_of(context, replace(service, threads=threads), live_mib)
    return Workload(
        f"{service.name}-{'crowded' if is_crowded else 'flat'}",
        [*command, requests_of(context, service), 0],
        [launched(STOPPING), launched(SHORT)],
        limit_of(live_mib) + 64,
        ["ops_per_s", "cpu_s", "max_pause_ms", "old_collections", "peak_rss_mib"],
        runs=1 if service.threads > 1 else 3,
        cpus=threads if is_crowded else 2,
    )


def workloads(context: Context) -> list[Workload]:
    return [
        *(at_fixed_rate(context, each, live) for live in sizes_of(context) for each in SERVICES),
        *(flat_out(context, each, is_crowded) for each in SERVICES for is_crowded in (False, True)),
    ]


def targets(results: Results) -> Iterator[Target]:
    for name, live_mib in ((f"{each.name}-{live}", live) for live in SIZES for each in SERVICES):
        yield Target(f"{name}: max_pause_cpu_ms", results.value(name, SHORT, "max_pause_cpu_ms"), 2)
        tails = results.values(name, "p999_ms")
        best = min((peer for peer in PEERS if peer in tails), key=tails.__getitem__, default="")
        ratio = results.ratio(name, SHORT, best, "p999_ms")
        yield Target(f"{name}: p999_ms to the best peer's", ratio, 0.5, detail=best)
        peak = results.value(name, SHORT, "peak_rss_mib")
        yield Target(f"{name}: peak_rss_mib to the live data", peak and peak / live_mib, 2.3)
    for each in SERVICES:
        for name, bound in ((f"{each.name}-flat", 0.9), (f"{each.name}-crowded", 0.8)):
            ratio = results.ratio(name, SHORT, STOPPING, "ops_per_s")
            yield Target(f"{name}: ops_per_s to that with no pause goal", ratio, bound, ">=")
