# SPDX-License-Identifier: MIT
"""Analyses batches of sales tables on a pool of processes: analyst.py SOCKET WORKERS."""

import sys
from multiprocessing import get_context
from multiprocessing.connection import Listener

import numpy
import pandas

CUSTOMERS = 20_000


def analyse(rows: int) -> tuple[int, int]:
    """Returns the count and the sum of the sales, after a join, a sort and a grouping."""
    random = numpy.random.default_rng(rows)
    sales = pandas.DataFrame(random.random((rows, 6)), columns=list("abcdef"))
    sales["cents"] = random.permutation(rows)
    sales["customer"] = [f"customer-{number}" for number in random.integers(CUSTOMERS, size=rows)]
    customers = pandas.DataFrame({"customer": [f"customer-{n}" for n in range(CUSTOMERS)]})
    customers["region"] = customers["customer"].str[-2:]

    joined = sales.merge(customers, on="customer").sort_values("a")
    joined["label"] = joined["region"] + "/" + joined["customer"]
    totals = joined.groupby("label")["cents"].agg(["count", "sum"])
    return int(totals["count"].sum()), int(totals["sum"].sum())


def main(socket: str, workers: int) -> None:
    with get_context("fork").Pool(workers) as pool, Listener(socket) as listener:
        with listener.accept() as client:
            while True:
                client.send(pool.map(analyse, client.recv(), chunksize=1))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
