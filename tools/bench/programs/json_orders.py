# SPDX-License-Identifier: MIT
"""Builds orders, sends them through JSON and back, and indexes them: json_orders.py ORDERS."""

import json
import sys


def make_order(number):
    return {
        "id": number,
        "customer": f"customer-{number * 7919 % 5003}",
        "address": {"street": f"{number % 977} Long Lane", "postcode": f"{number % 99991:05}"},
        "note": "leave at the door; " * (number % 7),
        "lines": [
            {"item": f"item-{(number + line) % 1201}", "count": line + 1, "cents": number % 9973}
            for line in range(1 + number % 4)
        ],
    }


def value_of(orders):
    return sum(line["count"] * line["cents"] for order in orders for line in order["lines"])


def process(count):
    """Returns the value of the orders, having checked that JSON preserved them."""
    orders = [make_order(number) for number in range(count)]
    copies = json.loads(json.dumps(orders))
    by_customer = {}
    for order in copies:
        by_customer.setdefault(order["customer"], []).append(order)

    value = sum(value_of(group) for group in by_customer.values())
    if copies != orders or value != value_of(orders):
        sys.exit("json_orders: the orders changed on their way through JSON")
    return value


if __name__ == "__main__":
    print(process(int(sys.argv[1])))
