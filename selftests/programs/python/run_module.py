# SPDX-License-Identifier: MIT
"""Runs one module of Python's regression tests: run_module.py OUTCOMES MODULE [LEFT-OUT]...

It writes a line for each test to the file OUTCOMES, and fails only if most tests did not pass.
"""

import faulthandler
import signal
import sys
import unittest
from fnmatch import fnmatchcase

from test import support

# A small heap starts no pager, and the tests should run beside one.
BALLAST_MIB = 64


class Outcomes(unittest.TestResult):
    """Writes a test's name before it runs, so that a crash or a hang can be placed."""

    def __init__(self, file):
        super().__init__()
        self.file = file
        self.passed = 0
        self.before = {}

    def counts(self):
        failures = len(self.errors) + len(self.failures) + len(self.unexpectedSuccesses)
        return {"failed": failures, "skipped": len(self.skipped)}

    def startTest(self, test):
        super().startTest(test)
        self.before = self.counts()
        print(test.id(), end=" ", file=self.file, flush=True)

    def stopTest(self, test):
        super().stopTest(test)
        grown = [name for name, count in self.counts().items() if count > self.before.get(name, 0)]
        self.passed += not grown
        print(grown[0] if grown else "passed", file=self.file, flush=True)


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def main(outcomes_path, module, *left_out):
    faulthandler.enable()
    # A shell starts its background jobs with SIGINT ignored, and some tests would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # No network, no audio, and none of the tests that take minutes or gigabytes.
    support.use_resources = []
    support.verbose = 0
    ballast = [b"b" * (1000 + size % 48) for size in range(BALLAST_MIB * 1024)]

    tests = flatten(unittest.defaultTestLoader.loadTestsFromName(f"test.{module}"))
    tests = [test for test in tests if not any(fnmatchcase(test.id(), out) for out in left_out)]
    with open(outcomes_path, "w", encoding="utf-8") as file:
        outcomes = Outcomes(file)
        unittest.TestSuite(tests).run(outcomes)
        print(module, outcomes.counts(), file=file)

    for test, traceback in outcomes.errors + outcomes.failures:
        print(test, traceback, sep="\n")
    if outcomes.passed <= outcomes.counts()["failed"]:
        sys.exit(f"only {outcomes.passed} of {len(tests)} tests passed")
    if any(block != b"b" * len(block) for block in ballast):
        sys.exit("the ballast was overwritten")


if __name__ == "__main__":
    main(*sys.argv[1:])
