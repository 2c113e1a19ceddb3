# SPDX-License-Identifier: MIT
"""Redis with thousands of clients, each of which sends a few small commands at a time."""

import re
import resource
import shutil
import socket

from .service import Service, ServiceError, expect

SPARE_DESCRIPTORS = 100
# Clients whose commands are in flight together, twice over: one group is sent while one is read.
GROUP = 250


def _bulk(word: str) -> str:
    return f"${len(word)}\r\n{word}\r\n"


def _encode(*commands: tuple[str, ...]) -> bytes:
    return "".join(f"*{len(words)}\r\n{''.join(map(_bulk, words))}" for words in commands).encode()


def _visit(client: int) -> tuple[bytes, bytes]:
    """Returns commands and their replies. They leave one key, and may be repeated."""
    session, cart, value = f"session:{client}", f"cart:{client}", "s" * (20 + client * 7919 % 600)
    commands = _encode(
        ("SET", session, value),
        ("HSET", cart, "item", f"item-{client}", "note", "n" * (client % 90)),
        ("GET", session),
        ("HGET", cart, "item"),
        ("DEL", cart),
    )
    return commands, f"+OK\r\n:2\r\n{_bulk(value)}{_bulk(f'item-{client}')}:1\r\n".encode()


def _receive(client: socket.socket, expected: bytes) -> None:
    expect("a reply", client.recv(len(expected), socket.MSG_WAITALL), expected)


class Redis(Service):
    """An operation is one client's visit of five commands."""

    linked_allocator = "libjemalloc"

    def command(self) -> list[str]:
        self.client_count = self.size(9000, 2000)
        needed = self.client_count + SPARE_DESCRIPTORS
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        if limit < needed:
            raise ServiceError(f"it takes {needed} descriptors, and the hard limit is {limit}")
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))

        # One binary is both the checker and the server, and goes by the name that it is called.
        program = self.directory / "redis-server"
        program.symlink_to(str(shutil.which("redis-check-rdb")))
        return [str(program), "--port", "0", "--unixsocket", str(self.socket), "--save", ""]

    def _open(self) -> socket.socket:
        client = socket.socket(socket.AF_UNIX)
        client.connect(str(self.socket))
        return client

    def is_ready(self) -> bool:
        try:
            self._open().close()
        except OSError:
            return False
        return True

    def connect(self) -> None:
        self.clients = [(self._open(), *_visit(number)) for number in range(self.client_count)]
        for client, _, _ in self.clients:
            client.sendall(b"PING\r\n")
        for client, _, _ in self.clients:
            _receive(client, b"+PONG\r\n")

    def load(self) -> int:
        visits = self.clients * self.size(8, 4)
        for first in range(0, len(visits) + GROUP, GROUP):
            for client, commands, _ in visits[first:first + GROUP]:
                client.sendall(commands)
            for client, _, replies in visits[max(0, first - GROUP):first]:
                _receive(client, replies)
        return len(visits)

    def check(self, allocator: str) -> None:
        with self._open() as client, client.makefile("rb") as replies:
            client.sendall(b"INFO\r\nQUIT\r\n")
            fields = dict(re.findall(r"^(\w+):(\S+)", replies.read().decode(), re.M))
        expect("the count of clients", int(fields["connected_clients"]), self.client_count + 1)
        expect("the count of keys", fields["db0"].split(",")[0], f"keys={self.client_count}")
        # Redis counts the first itself, and asks its own jemalloc for the second.
        used, in_jemalloc = int(fields["used_memory"]), int(fields["allocator_allocated"])
        expect("whether jemalloc has the heap", in_jemalloc > used / 2, allocator == "libjemalloc")
