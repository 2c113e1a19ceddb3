# SPDX-License-Identifier: MIT
"""Lists the services and what each needs, without importing what may not be installed."""

import importlib.util
import shutil
from dataclasses import dataclass
from pathlib import Path

MARIADB = shutil.which("mariadbd") or "/usr/sbin/mariadbd"


def postgres_program(name: str) -> str:
    """Debian keeps these off PATH, in a directory for each version. The newest is taken."""
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return str(max(found, key=lambda path: float(path.parts[-3]), default=name))


@dataclass(frozen=True)
class Entry:
    name: str
    service: str  # MODULE:CLASS
    warm_up_mib: int
    commands: tuple[str, ...] = ()
    modules: tuple[str, ...] = ()
    is_python: bool = False

    def absence(self) -> str:
        """Returns why the service cannot run here, or nothing."""
        missing = [name for name in ("setpriv", *self.commands) if not shutil.which(name)]
        missing += [
            f"Python's {name}"
            for name in ("psutil", *self.modules)
            if not importlib.util.find_spec(name)
        ]
        return f"{missing[0]} is not installed" if missing else ""


ENTRIES = (
    Entry(
        "postgres", "services.postgres:Postgres", 320, (postgres_program("initdb"),), ("psycopg2",)
    ),
    Entry("mariadb", "services.mariadb:MariaDB", 256, (MARIADB,), ("MySQLdb",)),
    Entry("redis", "services.redis:Redis", 256, ("redis-check-rdb",)),
    Entry("gunicorn", "services.gunicorn:Gunicorn", 448, (), ("gunicorn", "django"), True),
    Entry("puma", "services.puma:Puma", 384, ("puma",)),
    Entry("pandas", "services.pandas_pool:PandasPool", 576, (), ("pandas",), True),
)
