# SPDX-License-Identifier: MIT
"""Runs a choice of Python's regression tests and prints each outcome: regression.py steady|whole.

A test that fails is no error here, since some fail on any allocator: the caller compares the lists.
"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

MODULE_SECONDS = 240

# Each module, slowest first, with patterns for the tests that depend on how fast the machine is
# or are slow themselves. The steady choice leaves those out.
MODULES = {
    "test_pickle": ["*.PyPickler*", "*DumpPickle*", "*.InMemory*"],
    "test_io": ["*SignalsTest.*", "*daemon_threads*"],
    "test_subprocess": ["*timeout*", "*_dead", "*NoPoll.*", "*repeated_call*"],
    "test_threading": [
        *("*Lock*Tests.*", "*Semaphore*", "*Barrier*", "*Condition*", "*EventTests.*"),
        *("*TimerTests.*", "*InterruptMain*", "*daemon*", "*timeout*", "*async_exc*"),
        *("*AsyncExc*", "*tstate_lock*", "*repr_stopped*", "*print_exception*"),
    ],
    "test_signal": [
        *("*Itimer*", "*Siginterrupt*", "*Stress*", "*WakeupSignalTests.*"),
        *("*wait*", "*interprocess*"),
    ],
    "test_fork1": [],
    "test_wait4": [],
    "test_set": [],
    "test_weakref": ["*threaded*"],
    "test_gc": ["*trashcan_threads*"],
    "test_json": [],
    "test_bytes": [],
    "test_deque": [],
    "test_ctypes": [],
    "test_threading_local": [],
    "test_tuple": [],
    "test_dict": [],
    "test_array": [],
    "test_collections": [],
    "test_ordered_dict": [],
    "test_heapq": [],
    "test_list": [],
    "test_re": ["*search_star_plus*", "*anchor_at_beginning*"],
    "test_mmap": [],
    "test_memoryio": [],
    "test_fileio": [],
}


def run_module(module, left_out):
    """Runs the module in a process and a directory of its own, and returns its outcomes."""
    directory = Path(module).resolve()
    directory.mkdir()
    outcomes, log = directory / "outcomes", directory / "log"
    outcomes.touch()
    runner = Path(__file__).with_name("run_module.py")
    with open(log, "wb") as output:
        try:
            status = subprocess.call(
                [sys.executable, runner, outcomes, module, *left_out],
                cwd=directory,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=MODULE_SECONDS,
            )
            problem = f"ended with status {status}" if status else None
        except subprocess.TimeoutExpired:
            problem = f"was still running after {MODULE_SECONDS} s"

    lines = outcomes.read_text().splitlines()
    if problem:
        last_words = log.read_text(errors="replace")[-2000:]
        sys.exit(f"{last_words}\n{module} {problem}, at: {lines[-1] if lines else 'its start'}")
    return lines


def main(choice):
    steady = {"steady": True, "whole": False}[choice]
    choices = [(module, left_out if steady else []) for module, left_out in MODULES.items()]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1) as pool:
        for lines in pool.map(lambda chosen: run_module(*chosen), choices):
            print(*lines, sep="\n")


main(sys.argv[1])
