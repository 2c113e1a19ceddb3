# SPDX-License-Identifier: MIT
"""A pool of processes that analyse tables with pandas, and stay for the next batch."""

import sys
from multiprocessing.connection import Client

from .service import APPS, Service, expect

WORKERS = 4


class PandasPool(Service):
    """An operation is the analysis of one table."""

    def command(self) -> list[str]:
        return [sys.executable, "-B", str(APPS / "analyst.py"), str(self.socket), str(WORKERS)]

    def is_ready(self) -> bool:
        try:
            self.connection = Client(str(self.socket))
        except OSError:
            return False
        return True

    def load(self) -> int:
        tables = [self.size(200_000, 20_000) + 10_000 * (number % 3) for number in range(8)]
        self.connection.send(tables)
        expected = [(rows, rows * (rows - 1) // 2) for rows in tables]
        expect("the tables' counts and sums", self.connection.recv(), expected)
        return len(tables)
