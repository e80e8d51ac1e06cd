"""The shapes that a network and its data must have, in either model."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

from .errors import require

MAX_LAYERS, MAX_PARAMETERS = 1_000, 10_000_000


def parameter_counts(sizes: Sequence[int]) -> tuple[int, int]:
    """E1: how many weights and biases these widths need. A port may set other upper limits."""
    require(2 <= len(sizes) <= MAX_LAYERS + 1, f"sizes must list 2 to {MAX_LAYERS + 1} widths")
    require(min(sizes) >= 1, "each of the sizes must be at least 1")
    n_w = n_b = 0
    for layer in range(len(sizes) - 1):
        n_w += sizes[layer] * sizes[layer + 1]
        n_b += sizes[layer + 1]
    limit = f"sizes need {n_w + n_b:,} parameters; the limit is {MAX_PARAMETERS:,}"
    require(n_w + n_b <= MAX_PARAMETERS, limit)
    return n_w, n_b


def check_data(name: str, values: Sequence[float], n: int, d: int) -> None:
    """E2: data is n × d values, all finite."""
    require(len(values) == n * d, f"{name} has {len(values)} values, but must have {n} × {d}, flat")
    for k, x in enumerate(values):
        if not isfinite(x):
            raise ValueError(f"{name} row {k // d}, column {k % d} must be finite, not {x}")
