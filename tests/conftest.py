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
    if not config.getoption("sweeps"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("sweep")])
        items[:] = [item for item in items if not item.get_closest_marker("sweep")]


@pytest.fixture
def effort(request):
    """Of a count of random trials, a tenth runs by default, and all with --sweeps."""
    return lambda count: count if request.config.getoption("sweeps") else max(1, count // 10)
