"""The classifier's rows: their classes, their partition and their scaling."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from math import isfinite, sqrt

from .bits import Buffer, round_half_up, zeros
from .classifier import Round, add_up
from .errors import NotFiniteError, require
from .mlp import Floats
from .rng import Rng
from .shapes import check_data


def class_order(names: Iterable[str]) -> list[str]:
    """D1: numerical order if every name is an integer, and otherwise that of code points."""
    ordered = sorted(set(names))
    if all(re.fullmatch(r"[+-]?[0-9]{1,19}", name) for name in ordered):
        ordered.sort(key=int)
    return ordered


def partition(
    labels: Sequence[int], validation: float, test: float, seed: int
) -> tuple[list[int], list[int], list[int]]:
    """D2: the positions for training, validation and the test. Each class keeps a training row."""
    require(validation >= 0.0 and test >= 0.0, "validation and test must be at least 0")
    require(validation + test < 1.0, f"validation + test must be below 1, not {validation + test}")
    members: dict[int, list[int]] = {}
    for position, label in enumerate(labels):
        members.setdefault(label, []).append(position)
    rng = Rng(seed)
    training, held, tested = [], [], []
    for label in sorted(members):
        rows, n = members[label], len(members[label])
        rng.shuffle(rows, n)
        n_test = min(round_half_up(test * n), n - 1)
        n_val = min(round_half_up(validation * n), n - 1 - n_test)
        tested += rows[:n_test]
        held += rows[n_test : n_test + n_val]
        training += rows[n_test + n_val :]
    return sorted(training), sorted(held), sorted(tested)


def root_mean_square(values: Floats, r: Round = float) -> float:
    """Dividing by the largest first keeps the squares of 1e200 and 1e-200 in range."""
    largest = max(abs(x) for x in values)
    if largest == 0.0:
        return 0.0
    squares = [r(r(x / largest) * r(x / largest)) for x in values]
    return r(largest * r(sqrt(r(add_up(squares, r) / r(len(values))))))


def center_and_scale(values: Floats, r: Round = float) -> tuple[float, float]:
    """D3: a column's mean and population deviation over the training rows."""
    column = [r(x) for x in values]
    # Compare the values themselves: the rounded mean of 0.1, 0.1, 0.1 is not 0.1.
    if all(x == column[0] for x in column):
        return column[0], 1.0
    center = r(add_up(column, r) / r(len(column)))
    scale = root_mean_square([r(x - center) for x in column], r)
    return center, 1.0 if scale == 0.0 else scale


def standardize(X: Floats, n: int, center: Floats, scale: Floats, r: Round) -> Buffer:
    """D3: the network's inputs. Without standardising, every center is +0 and every scale 1."""
    d = len(center)
    check_data("X", X, n, d)
    inputs = zeros(n * d)
    for k, x in enumerate(X):
        inputs[k] = r(r(r(x) - center[k % d]) / scale[k % d])
        if not isfinite(inputs[k]):
            raise NotFiniteError(f"row {k // d}, column {k % d}: the values are too large")
    return inputs
