# SPDX-License-Identifier: MIT
"""puma, with a Rack application on several threads in each of its forked workers."""

from .service import APPS
from .web import WebServer

WORKERS = 2
THREADS = 5


class Puma(WebServer):
    def command(self) -> list[str]:
        options = [f"--workers={WORKERS}", f"--threads={THREADS}:{THREADS}", "--preload"]
        options += ["--environment=production", f"--bind=unix://{self.socket}"]
        return ["puma", *options, str(APPS / "shop.ru")]

    def is_ready(self) -> bool:
        return self.has_logged("booted", WORKERS)
