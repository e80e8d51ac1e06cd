from collections import Counter

import pytest
from support import share_every_batch

from refmlp import ParallelContext


@pytest.fixture(scope="module")
def open_pools():
    pools = [ParallelContext(workers, start_method="spawn") for workers in (1, 2, 3, 5)]
    yield pools
    for pool in pools:
        pool.close()


@pytest.fixture
def pools(open_pools, monkeypatch):
    """Pools of 1, 2, 3 and 5 workers that share every batch."""
    share_every_batch(monkeypatch)
    return open_pools


def pytest_addoption(parser):
    parser.addoption("--sweeps", action="store_true", help="also run the exhaustive sweeps")


def pytest_collection_modifyitems(config, items):
    """Without --sweeps, a test marked sweep(after=n) runs with its first n parameters only."""
    quick, swept, seen = [], [], Counter()
    for item in items:
        mark = item.get_closest_marker("sweep")
        seen[item.function] += 1
        waits = mark and seen[item.function] > mark.kwargs.get("after", 0)
        (swept if waits and not config.getoption("sweeps") else quick).append(item)
    config.hook.pytest_deselected(items=swept)
    items[:] = quick


@pytest.fixture
def effort(request):
    """Of a count of random trials, a tenth runs by default, and all with --sweeps."""
    return lambda count: count if request.config.getoption("sweeps") else max(1, count // 10)
