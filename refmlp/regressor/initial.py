"""A fresh network (SPEC L2)."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from math import sqrt

from .. import checks
from ..engine.network import Mlp, checked_sizes, network
from ..numerics.rng import Rng
from ..numerics.rounding import check_float_environment


def mlp_new(sizes: Sequence[int], seed: int) -> Mlp:
    """A network with Glorot-uniform weights and biases. `sizes` lists each width, input first."""
    sizes = checked_sizes(sizes)
    rng = Rng(checks.integer("seed", seed))
    check_float_environment()
    w, b = array("d"), array("d")
    for n_in, n_out in zip(sizes, sizes[1:]):
        bound = sqrt(6.0 / (n_in + n_out))
        w.extend(rng.uniform(bound) for _ in range(n_out * n_in))
        b.extend(rng.uniform(bound) for _ in range(n_out))
    return network(sizes, w, b)
