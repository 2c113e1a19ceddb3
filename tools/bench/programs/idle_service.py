# SPDX-License-Identifier: MIT
"""A service's burst of work, and the quiet after it: idle_service.py ORDERS IDLE-SECONDS.

It decodes a batch of orders from JSON, remembers a few, and lets the rest go.
"""

import json
import os
import sys
import time

from json_orders import make_order, value_of

REMEMBER_ONE_IN = 200


def burst(count):
    lines = [json.dumps(make_order(number)) for number in range(count)]
    orders = [json.loads(line) for line in lines]
    print(value_of(orders))
    return orders[::REMEMBER_ONE_IN]


def resident_mib():
    with open("/proc/self/statm", encoding="ascii") as statm:
        return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def main(count, idle_seconds):
    remembered = burst(count)
    time.sleep(idle_seconds)
    with open(os.environ.get("COMPARE_METRICS", "/dev/stdout"), "a", encoding="ascii") as metrics:
        print("idle_rss_mib", resident_mib(), file=metrics)
    if remembered != [make_order(number) for number in range(0, count, REMEMBER_ONE_IN)]:
        sys.exit("idle_service: the remembered orders have changed")


main(int(sys.argv[1]), float(sys.argv[2]))
