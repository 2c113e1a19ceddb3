# SPDX-License-Identifier: MIT
"""Threads keep replacing records, and now and then run a program or read them all in a child."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor


def read_in_child(table):
    child = os.fork()
    if not child:
        os._exit(sum(hash(entry[3]) + len(entry[0]) for entry in table.values()) % 251)
    return os.waitpid(child, 0)[1]


def churn(seed):
    table, total = {}, 0
    for turn in range(30):
        for i in range(20_000):
            seed = seed * 48271 % 2147483647
            if old := table.get(seed % 200_000):
                total = (total * 31 + len(old[0]) + old[3]) % 1_000_000_007
            table[seed % 200_000] = [f"n{seed}" * 4, i, turn, seed]
        total += int(subprocess.check_output(["expr", str(total), "%", "97", "+", "1"]))
        if turn % 10 == 9:
            total += read_in_child(table)
        time.sleep(0.3)
    return total


print(list(ThreadPoolExecutor().map(churn, [1, 2])))
