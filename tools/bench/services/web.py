# SPDX-License-Identifier: MIT
"""The load of both web servers: bursts of large JSON requests, with small pages between them."""

import json
import socket
from collections import defaultdict
from http.client import HTTPConnection
from typing import Any, NamedTuple

from .service import Service, expect, in_parallel

CLIENTS = 8
BURSTS = 2
PAGES_PER_BURST = 40
ORDERS_PER_PAGE = 30


class Exchange(NamedTuple):
    path: str
    request: bytes
    response: bytes


def _orders(count: int) -> list[dict[str, Any]]:
    return [
        {
            "id": number,
            "customer": f"customer-{number * 7919 % 997}",
            "note": "n" * (number * 31 % 200),
            "items": [
                {"sku": f"sku-{number + item}", "cents": 1 + (number * 13 + item) % 5000}
                for item in range(1 + number % 5)
            ],
        }
        for number in range(count)
    ]


def _encode(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _total(order: dict[str, Any]) -> int:
    return sum(item["cents"] for item in order["items"])


def _report(count: int) -> Exchange:
    orders = _orders(count)
    customers = defaultdict(list)
    for order in orders:
        customers[order["customer"]].append([order["id"], _total(order), order["note"].upper()])
    return Exchange("/report", _encode(orders), _encode(customers))


def _page() -> Exchange:
    orders = _orders(ORDERS_PER_PAGE)
    rows = "".join(f"<li>{order['customer']}: {_total(order)}</li>" for order in orders)
    return Exchange("/page", _encode(orders), f"<ul>{rows}</ul>".encode())


class WebServer(Service):
    """An operation is a request. The reports take most of the time."""

    def _exchange(self, exchange: Exchange) -> int:
        connection = HTTPConnection("localhost")
        with socket.socket(socket.AF_UNIX) as connection.sock:
            connection.sock.connect(str(self.socket))
            headers = {"Content-Type": "application/json"}
            connection.request("POST", exchange.path, exchange.request, headers)
            expect(exchange.path, connection.getresponse().read(), exchange.response)
        return 1

    def has_logged(self, phrase: str, times: int) -> bool:
        return (self.directory / "log").read_text(errors="replace").count(phrase) >= times

    def connect(self) -> None:
        # At full size these have 0.6, 1.3 and 2.5 MB.
        self.reports = [_report(self.size(2500, 400) * scale) for scale in (1, 2, 1, 4)]
        self.page = _page()
        # Workers finish starting on their first request.
        in_parallel(self._exchange, [self.page] * 2 * CLIENTS, CLIENTS)

    def load(self) -> int:
        phases = [self.reports * 4, [self.page] * PAGES_PER_BURST] * self.size(BURSTS, 1)
        return sum(in_parallel(self._exchange, phase, CLIENTS) for phase in phases)
