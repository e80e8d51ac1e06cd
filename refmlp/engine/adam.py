"""Adam with the bits of spec/mlp.py, in the form that CPython runs quickest."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable
from itertools import repeat
from math import sqrt
from operator import add, mul, sub, truediv

from ..floats import buffer_of
from ..spec.bits import Buffer
from ..spec.float32 import f32, step_size32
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


def quick_adam_step32(m: Mlp, sums: Sums, batch: int, lr: float) -> None:
    """In Float32: each operation on all the parameters at once, rounded by an array of floats."""

    def each(
        operation: Callable[..., float], *operands: Iterable[float] | float
    ) -> Iterable[float]:
        columns = (repeat(x) if isinstance(x, float) else x for x in operands)
        return array("f", list(map(operation, *columns)))

    m.t += 1
    step, beta1, beta2 = step_size32(lr, m.t), f32(BETA1), f32(BETA2)
    for name, totals in (("w", sums.w), ("b", sums.b)):
        p, firsts, seconds = (getattr(m, prefix + name) for prefix in ("", "m", "v"))
        g = each(truediv, totals, f32(batch))
        ms = each(add, each(mul, firsts, beta1), each(mul, g, f32(1.0 - beta1)))
        vs = each(add, each(mul, seconds, beta2), each(mul, each(mul, g, g), f32(1.0 - beta2)))
        moves = each(truediv, each(mul, ms, step), each(add, each(sqrt, vs), f32(EPSILON)))
        for prefix, values in (("", each(sub, p, moves)), ("m", ms), ("v", vs)):
            setattr(m, prefix + name, array("d", values))
