"""Softmax and the classifier's losses in Float64 (SPEC O1 to O3).

A loss takes one row's logits and class, and gives that row's loss and the logits' deltas.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..numerics.elementary import exp, log
from ..numerics.standardize import total


def softmax_parts(logits: Sequence[float]) -> tuple[list[float], float, float]:
    """The probabilities, the top logit and the denominator. Subtracting the top avoids overflow."""
    top = max(logits)
    powers = [exp(z - top) for z in logits]
    denominator = total(0.0, powers)
    return [power / denominator for power in powers], top, denominator


def softmax(logits: Sequence[float]) -> list[float]:
    return softmax_parts(logits)[0]


def cross_entropy(logits: Sequence[float], label: int) -> tuple[float, list[float]]:
    deltas, top, denominator = softmax_parts(logits)
    loss = log(denominator) - (logits[label] - top)  # −log(p) would be infinite once p underflows.
    deltas[label] -= 1.0
    return loss, deltas


def softmax_mse(logits: Sequence[float], label: int) -> tuple[float, list[float]]:
    probabilities, classes = softmax(logits), len(logits)
    errors = [p - 1.0 if j == label else p for j, p in enumerate(probabilities)]
    slopes = [(2.0 * e) / classes for e in errors]
    mean_slope = total(0.0, [slope * p for slope, p in zip(slopes, probabilities)])
    deltas = [p * (slope - mean_slope) for slope, p in zip(slopes, probabilities)]
    return total(0.0, [e * e for e in errors]) / classes, deltas


def best_class(logits: Sequence[float]) -> int:
    """The first of the largest."""
    return max(range(len(logits)), key=lambda j: logits[j])
