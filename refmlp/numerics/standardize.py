"""Centre and population scale of a column (SPEC D3)."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt


def total(start: float, terms: Sequence[float]) -> float:
    """Add in order. The built-in `sum` is compensated from Python 3.12 on."""
    for term in terms:
        start += term
    return start


def root_mean_square(values: Sequence[float]) -> float:
    """Dividing by the largest first keeps the squares of 1e200 and 1e-200 in range."""
    largest = max(abs(x) for x in values)
    if largest == 0.0:
        return 0.0
    squares = [(x / largest) * (x / largest) for x in values]
    return largest * sqrt(total(0.0, squares) / len(values))


def center_and_scale(column: Sequence[float]) -> tuple[float, float]:
    # Compare the values themselves: the rounded mean of 0.1, 0.1, 0.1 is not 0.1.
    if all(x == column[0] for x in column):
        return column[0], 1.0
    center = total(0.0, column) / len(column)
    return center, root_mean_square([x - center for x in column]) or 1.0


def standardize(
    row: Sequence[float], center: Sequence[float], scale: Sequence[float]
) -> list[float]:
    return [(x - c) / s for x, c, s in zip(row, center, scale)]
