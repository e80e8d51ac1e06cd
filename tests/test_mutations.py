"""Every reader meets damaged input with one of our own errors."""

import sys

import pytest
from support import ROOT, ok, posix_only, run

COUNTS = {
    "table": 2000,
    "model": 1500,
    "checkpoint": 1000,
    "nurl": 2000,
    "cases": 500,
    "request": 2000,
    "response": 1000,
}


@posix_only
@pytest.mark.parametrize("target", COUNTS)
def test_only_our_own_errors(target, effort):
    count = effort(COUNTS[target])
    refused = int(ok(run([sys.executable, ROOT / "tests" / "mutate.py", target, 1, count])))
    assert count / 10 < refused < count  # Some input survives, so both paths ran.
