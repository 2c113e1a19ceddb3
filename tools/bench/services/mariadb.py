# SPDX-License-Identifier: MIT
"""MariaDB, which gives each pooled connection a thread of its own."""

from typing import Any

import MySQLdb
from MySQLdb.constants import CLIENT

from .catalogue import MARIADB
from .database import Database


class MariaDB(Database):
    def _server(self) -> list[str]:
        return [
            MARIADB,
            "--no-defaults",
            f"--datadir={self.directory / 'data'}",
            f"--tmpdir={self.directory}",
            "--skip-networking",
            "--skip-grant-tables",
            "--innodb-flush-log-at-trx-commit=0",
            # Every trial copies the log.
            "--innodb-log-file-size=16M",
        ]

    def prepare(self) -> None:
        (self.directory / "data").mkdir()
        self.fill([*self._server(), "--bootstrap"], before="CREATE DATABASE bench;\nUSE bench;\n")

    def command(self) -> list[str]:
        return [*self._server(), f"--socket={self.socket}"]

    def open_connection(self) -> Any:
        return MySQLdb.connect(
            unix_socket=str(self.socket),
            database="bench",
            autocommit=True,
            client_flag=CLIENT.MULTI_STATEMENTS,
        )

    def is_ready(self) -> bool:
        try:
            self.open_connection().close()
        except MySQLdb.OperationalError:
            return False
        return True

    def finish(self, cursor: Any) -> None:
        while cursor.nextset():
            pass
