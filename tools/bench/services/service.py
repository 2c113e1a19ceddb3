# SPDX-License-Identifier: MIT
"""What a trial needs to know of a service, and what the services' loads have in common."""

import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

APPS = Path(__file__).resolve().parent / "apps"

Item = TypeVar("Item")


class ServiceError(Exception):
    """A server failed, or gave a wrong answer."""


class Service(ABC):
    """A server and its clients. The load is a fixed amount of work, the same on every subject."""

    refuses_root = False
    # An allocator that the server links, and so maps whichever one serves it.
    linked_allocator = ""
    # Ends the server and its workers at once, leaving nothing outside its directory.
    stop_signal = signal.SIGKILL

    def __init__(self, directory: Path, quick: bool) -> None:
        self.directory = directory
        self.socket = directory / "socket"
        self.quick = quick

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def prepare(self) -> None:
        """Fills the directory with the data of which every trial gets a copy."""

    @abstractmethod
    def command(self) -> list[str]:
        """Returns the command that runs the server in the foreground."""

    @abstractmethod
    def is_ready(self) -> bool:
        """Tells whether the server has finished starting."""

    def connect(self) -> None:
        """Gets the clients ready, untimed. Their connections stay open until the trial ends."""

    @abstractmethod
    def load(self) -> int:
        """Does the timed work, checks the answers, and returns the number of operations."""

    def check(self, allocator: str) -> None:
        """Checks the state that the load has left in a server that runs on the named library."""


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise ServiceError(f"{what} is {found!r:.200} and should be {expected!r:.200}")


def in_parallel(client: Callable[[Item], int], items: Iterable[Item], threads: int) -> int:
    """Sums the clients' results. An interrupt does not wait for those that a server has stalled."""
    with ThreadPool(threads) as pool:
        return sum(pool.imap_unordered(client, items))
