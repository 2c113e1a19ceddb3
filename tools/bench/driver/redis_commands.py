# SPDX-License-Identifier: MIT
"""Writes the commands that the Redis workload replays."""


def _commands(users):
    for user in range(users):
        yield "SET", f"page:{user}", "p" * (20 + user * 7919 % 600)
        yield "HSET", f"user:{user}", "name", f"name-{user}", "motto", "m" * (user * 31 % 90)
        yield "ZADD", f"board:{user % 50}", user * 7919 % 100003, f"name-{user}"
        yield "APPEND", f"page:{user * 31 % (user + 1)}", "a" * (user % 120)
        yield "SET", f"token:{user}", f"{user:040}"
        if user >= users // 10:
            yield "DEL", f"token:{user - users // 10}"


def key_count(users):
    """How many keys the commands leave: pages, users, boards, and the latest tokens."""
    return 2 * users + min(users, 50) + users // 10


def write(path, users):
    with open(path, "w", encoding="ascii", newline="") as file:
        for command in _commands(users):
            words = "".join(f"${len(word)}\r\n{word}\r\n" for word in map(str, command))
            file.write(f"*{len(command)}\r\n{words}")
