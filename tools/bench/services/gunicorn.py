# SPDX-License-Identifier: MIT
"""gunicorn, which forks its workers after it has loaded a Django application."""

import sys

from .service import APPS
from .web import WebServer

WORKERS = 8


class Gunicorn(WebServer):
    def command(self) -> list[str]:
        options = [f"--workers={WORKERS}", "--preload", f"--bind=unix:{self.socket}"]
        return [sys.executable, "-B", "-m", "gunicorn", *options, f"--pythonpath={APPS}", "shop"]

    def is_ready(self) -> bool:
        return self.has_logged("Booting worker", WORKERS)
