# SPDX-License-Identifier: MIT
"""Holds the parsed standard library and works on a few modules: syntax.py ONE-IN SECONDS."""

import ast
import os
import sys
import sysconfig
import zlib
from pathlib import Path

import phases

HOT_MODULES = ("bisect.py", "fnmatch.py", "shlex.py", "textwrap.py")
TOUCHES = 300


def library_files():
    root = Path(sysconfig.get_path("stdlib"))
    strangers = {"test", "site-packages", "dist-packages"}
    return [path for path in sorted(root.rglob("*.py")) if strangers.isdisjoint(path.parts)]


def digest(trees):
    """Reads every node."""
    total = 0
    for tree in trees:
        for node in ast.walk(tree):
            total += getattr(node, "col_offset", 0) + zlib.crc32(getattr(node, "id", "").encode())
    return total


def main(one_in, seconds):
    files = library_files()
    files = [path for i, path in enumerate(files) if i % one_in == 0 or path.name in HOT_MODULES]
    trees = [ast.parse(path.read_bytes()) for path in files]
    hot = [tree for path, tree in zip(files, trees) if path.name in HOT_MODULES]
    statements = [statement for tree in trees for statement in tree.body]
    strays = statements[:: len(statements) // TOUCHES]
    expected = digest(trees)

    def step():
        for tree in hot:
            ast.unparse(tree)
        return len(hot)

    phases.report_serving(os.getpid(), seconds, step)
    phases.report_touches(TOUCHES, strays.__getitem__)
    if phases.report_scan(lambda: digest(trees)) != expected:
        sys.exit("syntax.py: the trees have changed")
    print(len(trees), expected, flush=True)
    os._exit(0)


main(int(sys.argv[1]), float(sys.argv[2]))
