# SPDX-License-Identifier: MIT
"""One run of one service on a fresh server, for its throughput or for its memory."""

import argparse
import fcntl
import importlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from . import memory, server
from .service import Service, ServiceError

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGALRM)
TIME_LIMIT_SECONDS = 180


def measure_throughput(service: Service) -> dict[str, float]:
    signal.alarm(TIME_LIMIT_SECONDS)
    with server.running(service) as process:
        service.connect()
        start = time.perf_counter()
        operations = service.load()
        seconds = time.perf_counter() - start
        server.confirm_allocator(service, process)
        service.check(server.allocator())
    return {"ops_per_s": operations / seconds}


def measure_memory(service: Service, turn: Path, idle_seconds: float) -> dict[str, float]:
    """Trials that run at once take turns to be busy, by a lock on a file, and idle together."""
    with turn.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        signal.alarm(TIME_LIMIT_SECONDS)
        with server.running(service) as process:
            with memory.sampling(process) as samples:
                service.connect()
                service.load()
            idle_at = time.monotonic() + idle_seconds
            peak_mapped = memory.mapped_mib(process)
            fcntl.flock(lock, fcntl.LOCK_UN)

            time.sleep(max(0, idle_at - time.monotonic()))
            idle, idle_mapped = memory.anonymous_mib(process), memory.mapped_mib(process)
            server.confirm_allocator(service, process)
            service.check(server.allocator())
    return {
        "peak_pss_mib": max(samples) + peak_mapped,
        "peak_anon_mib": max(samples),
        "idle_pss_mib": idle + idle_mapped,
        "idle_anon_mib": idle,
    }


def report(metrics: dict[str, float]) -> None:
    with open(os.environ.get("COMPARE_METRICS", "/dev/stdout"), "a", encoding="ascii") as file:
        for name, value in metrics.items():
            print(name, value, file=file)


def end(number: int, _frame: object) -> None:
    """Unwinds through the code that ends the server, which a second signal must not cut short."""
    for ending in ENDING_SIGNALS:
        signal.signal(ending, signal.SIG_IGN)
    if number == signal.SIGALRM:
        raise ServiceError(f"the trial has not finished in {TIME_LIMIT_SECONDS} s")
    sys.exit(128 + number)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="trial", description=__doc__)
    parser.add_argument("action", choices=("prepare", "throughput", "memory"))
    parser.add_argument("service", metavar="MODULE:CLASS")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--quick", action="store_true", help="a smaller load")
    parser.add_argument("--idle", type=float, default=0, metavar="SECONDS")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    module, name = arguments.service.split(":")
    make_service = getattr(importlib.import_module(module), name)
    template = arguments.scratch / name
    for ending in ENDING_SIGNALS:
        signal.signal(ending, end)

    if arguments.action == "prepare":
        # A server that runs as nobody has to pass through.
        arguments.scratch.chmod(0o711)
        if not template.exists():
            template.mkdir(0o700)
            make_service(template, arguments.quick).prepare()
        return

    with tempfile.TemporaryDirectory(dir=arguments.scratch) as directory:
        shutil.copytree(template, directory, dirs_exist_ok=True)
        service = make_service(Path(directory), arguments.quick)
        if arguments.action == "throughput":
            report(measure_throughput(service))
        else:
            report(measure_memory(service, arguments.scratch / "turn", arguments.idle))


if __name__ == "__main__":
    try:
        main()
    except (ServiceError, subprocess.CalledProcessError) as error:
        sys.exit(f"trial: {error}")
