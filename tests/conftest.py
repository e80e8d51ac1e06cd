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
