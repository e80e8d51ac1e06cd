"""Float32: rounding to binary32, and the twins of the loops that the classifier takes from mlp.py.

Buffers still hold doubles, each of which is exactly a binary32 number.
"""

from __future__ import annotations

from math import copysign, inf, sqrt
from struct import pack, unpack

from .bits import Buffer
from .mlp import BETA1, BETA2, EPSILON, Floats, Mlp, Sums
from .powers import power


def f32(x: float) -> float:
    """W1: the nearest binary32 number, with subnormals kept and overflow to infinity.

    A double has more than twice the bits, so + − × ÷ or √ on binary32 operands, rounded by this,
    gives exactly what binary32 hardware would.
    """
    try:
        rounded: float = unpack("<f", pack("<f", x))[0]
    except OverflowError:
        return copysign(inf, x)
    return rounded


def dense_forward32(m: Mlp, layer: int, a: Buffer) -> None:
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, b0, in0, out0 = m.w_off[layer], m.b_off[layer], m.a_off[layer], m.a_off[layer + 1]
    for j in range(n_out):
        total = m.b[b0 + j]
        for i in range(n_in):
            total = f32(total + f32(m.w[w0 + j * n_in + i] * a[in0 + i]))
        a[out0 + j] = total


def dense_backward32(m: Mlp, layer: int, delta: Buffer) -> None:
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, in0, out0 = m.w_off[layer], m.a_off[layer], m.a_off[layer + 1]
    for i in range(n_in):
        total = 0.0
        for j in range(n_out):
            total = f32(total + f32(m.w[w0 + j * n_in + i] * delta[out0 + j]))
        delta[in0 + i] = total


def dense_accumulate32(m: Mlp, layer: int, a: Buffer, delta: Buffer, sums: Sums) -> None:
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, b0, in0, out0 = m.w_off[layer], m.b_off[layer], m.a_off[layer], m.a_off[layer + 1]
    for j in range(n_out):
        for i in range(n_in):
            k = w0 + j * n_in + i
            sums.w[k] = f32(sums.w[k] + f32(delta[out0 + j] * a[in0 + i]))
        sums.b[b0 + j] = f32(sums.b[b0 + j] + delta[out0 + j])


def step_size32(lr: float, t: int) -> float:
    """W2: βᵗ is computed in binary64 from the rounded β, and then rounded."""
    correction1 = f32(1.0 - f32(power(f32(BETA1), t)))
    correction2 = f32(1.0 - f32(power(f32(BETA2), t)))
    return f32(lr * f32(f32(sqrt(correction2)) / correction1))


def adam_update32(p: Buffer, m: Buffer, v: Buffer, gradients: Floats, step: float) -> None:
    """W2: the constants are rounded first, so 1 − β₂ is not the binary32 number nearest 0.001."""
    beta1, beta2, epsilon = f32(BETA1), f32(BETA2), f32(EPSILON)
    rest1, rest2 = f32(1.0 - beta1), f32(1.0 - beta2)
    for k, g in enumerate(gradients):
        m[k] = f32(f32(beta1 * m[k]) + f32(rest1 * g))
        v[k] = f32(f32(beta2 * v[k]) + f32(rest2 * f32(g * g)))
        p[k] = f32(p[k] - f32(f32(step * m[k]) / f32(f32(sqrt(v[k])) + epsilon)))
