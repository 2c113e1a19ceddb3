# SPDX-License-Identifier: MIT
"""Takes a large set of records through threads, forked workers and a subprocess."""

import hashlib
import json
import multiprocessing
import pickle
import re
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor

PARTS = 8
RECORDS_IN_PART = 8000


def show(label, data):
    print(label, len(data), hashlib.sha256(data).hexdigest(), flush=True)


def make_part(part):
    numbers = range(part * RECORDS_IN_PART, (part + 1) * RECORDS_IN_PART)
    return [
        {"id": n, "text": f"word{n % 613} " * (n % 40), "tags": [str(n * k) for k in range(n % 6)]}
        for n in numbers
    ]


def summarise(part):
    """Runs in a forked worker, which reads the heap that it inherited and grows its own."""
    copy = pickle.loads(pickle.dumps(parts[part] + parts[part - 1]))
    return sum(len(re.findall(r"word\d*7\b", record["text"])) for record in copy)


with ThreadPoolExecutor(4) as threads:
    parts = list(threads.map(make_part, range(PARTS)))

text = json.dumps(parts).encode()
show("json", text)
assert json.loads(zlib.decompress(zlib.compress(text, 1))) == parts

with multiprocessing.get_context("fork").Pool(2) as workers:
    print("workers", workers.map(summarise, range(PARTS)), flush=True)

show("piped", subprocess.run(["cat"], input=text, capture_output=True, check=True).stdout)

grown = bytearray()
while parts:
    for record in parts.pop():
        grown += record["text"].encode()
show("grown", grown)
