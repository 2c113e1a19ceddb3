# SPDX-License-Identifier: MIT
"""What is measured of a program that holds much and uses little. syntax.rb does the same."""

import os
import random
import time

SIZE_GAP = 0.1
TOUCH_GAP = 0.002


def report(metric, value):
    with open(os.environ.get("COMPARE_METRICS", "/dev/stdout"), "a", encoding="ascii") as metrics:
        print(metric, value, file=metrics)


def resident_mib(pid):
    with open(f"/proc/{pid}/statm", encoding="ascii") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def serve(pid, seconds, step):
    """Calls step(), which returns how much it did, flat out. Returns ns for each, and mean MiB."""
    start = time.perf_counter()
    done, sizes = 0, []
    while (elapsed := time.perf_counter() - start) < seconds:
        done += step()
        if elapsed >= len(sizes) * SIZE_GAP:
            sizes.append(resident_mib(pid))
    return elapsed * 1e9 / done, sum(sizes) / len(sizes)


def report_serving(pid, seconds, step):
    report("settling_ns_per_op", serve(pid, 2 * seconds, step)[0])
    time_each, size = serve(pid, seconds, step)
    report("ns_per_op", time_each)
    report("idle_rss_mib", size)


def report_touches(count, touch):
    """Times touch(0) to touch(count - 1), once each, in random order and well apart."""
    times = []
    for index in random.Random(1).sample(range(count), count):
        time.sleep(TOUCH_GAP)
        start = time.perf_counter_ns()
        touch(index)
        times.append(time.perf_counter_ns() - start)
    times.sort()
    report("touch_p50_us", times[count // 2] / 1000)
    report("touch_p99_us", times[count * 99 // 100] / 1000)


def report_scan(scan):
    start = time.perf_counter()
    result = scan()
    report("scan_s", time.perf_counter() - start)
    return result
