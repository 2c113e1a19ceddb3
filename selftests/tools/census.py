# SPDX-License-Identifier: MIT
"""Checks a heap dump's counts, and prints the objects that its root reaches and their edges."""

import json
import sys
from collections import Counter

with open(sys.argv[1], encoding="utf-8") as file:
    dump = json.load(file)
nodes, edges, strings = dump["nodes"], dump["edges"], dump["strings"]
kinds = dump["snapshot"]["meta"]["edge_types"][0]
assert len(nodes) == 7 * dump["snapshot"]["node_count"]
assert len(edges) == 3 * dump["snapshot"]["edge_count"] == 3 * sum(nodes[4::7])
assert len(set(nodes[2::7])) == len(nodes) // 7

firsts = [0]
for count in nodes[4::7]:
    firsts.append(firsts[-1] + 3 * count)


def name(node):
    return strings[nodes[node + 1]].split(" ")[0]


seen, waiting, tally = {0}, [0], Counter()
while waiting:
    node = waiting.pop()
    for edge in range(firsts[node // 7], firsts[node // 7 + 1], 3):
        kind, target = kinds[edges[edge]], edges[edge + 2]
        if node > 7:
            tally[f"{name(node)}-{kind}-{name(target)}"] += 1
        if target not in seen and kind != "weak":
            seen.add(target)
            waiting.append(target)
print(len(nodes) // 7 - len(seen), "unreached", *(f"{key}:{tally[key]}" for key in sorted(tally)))
