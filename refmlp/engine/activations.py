"""The stages in Float64, each beside its derivative (SPEC K1 to K3).

A backward function takes what the forward pass saved and the deltas of the stage's outputs, and
gives the deltas of its inputs.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..numerics.elementary import exp, sigmoid, tanh
from ..numerics.rng import splitmix64, to_u01


def relu_forward(values: Sequence[float]) -> list[float]:
    return [0.0 if x < 0.0 else x for x in values]


def relu_backward(outputs: Sequence[float], deltas: Sequence[float]) -> list[float]:
    return [0.0 if a <= 0.0 else d for a, d in zip(outputs, deltas)]


def tanh_forward(values: Sequence[float]) -> list[float]:
    return [tanh(x) for x in values]


def tanh_backward(outputs: Sequence[float], deltas: Sequence[float]) -> list[float]:
    return [d * (1.0 - (a * a)) for a, d in zip(outputs, deltas)]


def sigmoid_forward(values: Sequence[float]) -> list[float]:
    return [sigmoid(x) for x in values]


def sigmoid_backward(outputs: Sequence[float], deltas: Sequence[float]) -> list[float]:
    return [d * (a * (1.0 - a)) for a, d in zip(outputs, deltas)]


def exp_forward(values: Sequence[float]) -> list[float]:
    """Only imported models have it, and they are never trained."""
    return [exp(x) for x in values]


def dropout_draws(seed: int, update: int, position: int, row_id: int, width: int) -> list[float]:
    """No state is carried, so no batching or worker count can change a mask."""
    key = splitmix64(splitmix64(splitmix64(seed, update), position + 1), row_id + 1)
    return [to_u01(splitmix64(key, unit + 1)) for unit in range(width)]


def dropout_scale(probability: float) -> float:
    return 1.0 / (1.0 - probability)


def dropout_apply(factors: Sequence[float], values: Sequence[float]) -> list[float]:
    """Forward and backward alike. A dropped unit is multiplied by 0, so a NaN is not hidden."""
    return [x * factor for factor, x in zip(factors, values)]
