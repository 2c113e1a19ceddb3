# SPDX-License-Identifier: MIT
"""A web application that leaks: it keeps every receipt that it has sent."""

from typing import Any, Callable, Iterable

CATALOGUE = [f"article {number}" for number in range(300_000)]
RECEIPTS: list[bytes] = []


def render_page(first: int) -> bytes:
    return "\n".join(CATALOGUE[first:first + 2000]).encode()


def keep_receipt(page: bytes) -> None:
    RECEIPTS.append(b"sent: " + page)


def application(environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
    page = render_page(len(RECEIPTS) % 1000)
    keep_receipt(page)
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [page]
