"""Adam with the bits of spec/mlp.py, in the form that CPython runs quickest."""

from __future__ import annotations

from math import sqrt

from ..floats import buffer_of
from ..spec.bits import Buffer
from ..spec.mlp import BETA1, BETA2, EPSILON, Mlp, Sums, step_size


def quick_adam_step(m: Mlp, sums: Sums, batch: int, lr: float, alpha: float) -> None:
    m.t += 1
    step, rows = step_size(lr, m.t), float(batch)
    gw = [(total + (alpha * p)) / rows for total, p in zip(sums.w, m.w)]
    m.w, m.mw, m.vw = _updated(m.w, m.mw, m.vw, gw, step)
    m.b, m.mb, m.vb = _updated(m.b, m.mb, m.vb, [total / rows for total in sums.b], step)


def _updated(
    parameters: Buffer, firsts: Buffer, seconds: Buffer, gradients: list[float], step: float
) -> tuple[Buffer, Buffer, Buffer]:
    beta1, beta2, rest1, rest2, epsilon = BETA1, BETA2, 1.0 - BETA1, 1.0 - BETA2, EPSILON
    ms = [(beta1 * m) + (rest1 * g) for m, g in zip(firsts, gradients)]
    vs = [(beta2 * v) + (rest2 * (g * g)) for v, g in zip(seconds, gradients)]
    moves = zip(parameters, ms, map(sqrt, vs))
    ps = [p - ((step * m) / (root + epsilon)) for p, m, root in moves]
    return buffer_of(ps), buffer_of(ms), buffer_of(vs)
