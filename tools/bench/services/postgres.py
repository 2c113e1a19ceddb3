# SPDX-License-Identifier: MIT
"""PostgreSQL, which gives each pooled connection a process of its own."""

import signal
from typing import Any

import psycopg2

from .catalogue import postgres_program
from .database import Database


class Postgres(Database):
    # After SIGKILL, its shared memory segments would stay.
    stop_signal = signal.SIGQUIT

    def prepare(self) -> None:
        options = ["--no-sync", "--no-locale", "--auth=trust", "--username=bench"]
        self.run_tool([postgres_program("initdb"), *options, "data"])
        single = [postgres_program("postgres"), "--single", "-F", "-D", "data", "postgres"]
        self.fill(single, after="VACUUM ANALYZE;\n")

    def command(self) -> list[str]:
        socket = ["-h", "", "-k", str(self.directory)]
        return [postgres_program("postgres"), "-F", "-D", "data", *socket]

    def open_connection(self) -> Any:
        connection = psycopg2.connect(host=str(self.directory), user="bench", dbname="postgres")
        connection.autocommit = True
        return connection

    def is_ready(self) -> bool:
        try:
            self.open_connection().close()
        except psycopg2.OperationalError:
            return False
        return True
