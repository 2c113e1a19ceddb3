# SPDX-License-Identifier: MIT
"""The data and the load of both SQL servers: a pool whose connections sort, and move money."""

import hashlib
import subprocess
from abc import abstractmethod
from typing import Any

from . import account
from .service import Service, ServiceError, expect, in_parallel

CONNECTIONS = 40
ACCOUNTS = 25_000
LAST_PAGE = 10
SORT = f"SELECT * FROM accounts ORDER BY owner LIMIT {LAST_PAGE} OFFSET {ACCOUNTS - LAST_PAGE}"


def _account(number: int) -> tuple[int, str]:
    return number, hashlib.sha256(b"%d" % number).hexdigest()[:32]


def _script() -> str:
    """Returns statements that fill the database, one on each line."""
    lines = [
        "CREATE TABLE accounts (id int PRIMARY KEY, owner varchar(32));",
        "CREATE TABLE balances (id int PRIMARY KEY, cents int);",
        "CREATE TABLE transfers (payer int, payee int, cents int, memo varchar(200));",
    ]
    for first in range(0, ACCOUNTS, 200):
        rows = ", ".join(str(_account(number)) for number in range(first, first + 200))
        lines.append(f"INSERT INTO accounts VALUES {rows};")
    lines.append("INSERT INTO balances SELECT id, 0 FROM accounts;")
    return "\n".join([*lines, ""])


class Database(Service):
    """An operation is a sort of every account, or a transaction."""

    refuses_root = True
    sorts = 2
    transfers_per_sort = 40

    @abstractmethod
    def open_connection(self) -> Any:
        """Returns a DB-API connection that commits each statement outside BEGIN and COMMIT."""

    def run_tool(self, command: list[str], script: str = "") -> None:
        account.hand_over(self.directory)
        done = subprocess.run(
            ["setpriv", *account.setpriv_options(), *command],
            cwd=self.directory,
            input=script,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise ServiceError(f"{command[0]} failed:\n{done.stderr}")

    def fill(self, command: list[str], before: str = "", after: str = "") -> None:
        self.run_tool(command, before + _script() + after)

    def connect(self) -> None:
        self.pool = [self.open_connection() for _ in range(self.size(CONNECTIONS, 8))]
        accounts = sorted(map(_account, range(ACCOUNTS)), key=lambda row: row[1])
        self.last_page = accounts[-LAST_PAGE:]

    def _transfer(self, cursor: Any, client: int, number: int) -> None:
        # Each client has accounts of its own, so that none waits for a lock.
        share = ACCOUNTS // CONNECTIONS
        payer, payee = (client * share + (number * 37 + step) % share for step in (0, 1))
        cursor.execute(
            f"BEGIN; UPDATE balances SET cents = cents - 5 WHERE id = {payer};"
            f"UPDATE balances SET cents = cents + 5 WHERE id = {payee};"
            f"INSERT INTO transfers VALUES ({payer}, {payee}, 5, '{'m' * (number * 7 % 200)}');"
            "COMMIT"
        )
        self.finish(cursor)

    def finish(self, cursor: Any) -> None:
        """Reads what is left of the results of several statements that were sent together."""

    def _client(self, client: int) -> int:
        cursor = self.pool[client].cursor()
        for sort in range(self.sorts):
            cursor.execute(SORT)
            expect("the last page of accounts", list(cursor.fetchall()), self.last_page)
            for transfer in range(self.transfers_per_sort):
                self._transfer(cursor, client, sort * self.transfers_per_sort + transfer)
        return self.sorts * (1 + self.transfers_per_sort)

    def load(self) -> int:
        return in_parallel(self._client, range(len(self.pool)), len(self.pool))

    def check(self, allocator: str) -> None:
        transfers = len(self.pool) * self.sorts * self.transfers_per_sort
        cursor = self.pool[0].cursor()
        cursor.execute("SELECT count(*), sum(cents) FROM transfers")
        expect("the transfers' count and sum", cursor.fetchone(), (transfers, 5 * transfers))
        cursor.execute("SELECT sum(cents), sum(abs(cents)) FROM balances")
        expect("the balances' sum and turnover", cursor.fetchone(), (0, 10 * transfers))
