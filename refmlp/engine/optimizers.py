"""The optimisers, in Float64 (SPEC A1 to A4)."""

from __future__ import annotations

from math import sqrt

from ..numerics.bits import Buffer, buffer_of
from ..numerics.powers import power
from .network import Mlp, Sums

BETA1 = 0.9
BETA2 = 0.999
EPSILON = 1e-8


def step_size(lr: float, t: int) -> float:
    """The learning rate with both of Adam's bias corrections folded in."""
    return lr * (sqrt(1.0 - power(BETA2, t)) / (1.0 - power(BETA1, t)))


def adam_step(m: Mlp, sums: Sums, batch: int, lr: float, alpha: float = 0.0) -> None:
    """One update from the sums over `batch` rows. `alpha` is the L2 penalty, on weights alone."""
    m.t += 1
    step = step_size(lr, m.t)
    rows = float(batch)
    weight_gradients = [(total + (alpha * p)) / rows for total, p in zip(sums.w, m.w)]
    bias_gradients = [total / rows for total in sums.b]
    m.w, m.mw, m.vw = _adam(list(m.w), list(m.mw), list(m.vw), weight_gradients, step)
    m.b, m.mb, m.vb = _adam(list(m.b), list(m.mb), list(m.vb), bias_gradients, step)


def _adam(
    p: list[float], m: list[float], v: list[float], gradients: list[float], step: float
) -> tuple[Buffer, Buffer, Buffer]:
    """Parameters and both moments, updated. Python indexes lists far faster than arrays."""
    rest1, rest2 = 1.0 - BETA1, 1.0 - BETA2  # Not the doubles nearest to 0.1 and 0.001.
    for k, g in enumerate(gradients):
        m[k] = (BETA1 * m[k]) + (rest1 * g)
        v[k] = (BETA2 * v[k]) + (rest2 * (g * g))
        p[k] = p[k] - ((step * m[k]) / (sqrt(v[k]) + EPSILON))
    return buffer_of(p), buffer_of(m), buffer_of(v)


def sgd_step(m: Mlp, sums: Sums, batch: int, rate: float) -> None:
    """Plain gradient descent (SPEC U1)."""
    m.w = buffer_of([p - (rate * (total / batch)) for p, total in zip(m.w, sums.w)])
    m.b = buffer_of([p - (rate * (total / batch)) for p, total in zip(m.b, sums.b)])
