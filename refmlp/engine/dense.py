"""One dense layer and one row, in Float64. Both models use these loops.

The order of every sum is part of the specification. `a` holds the row's activations and `delta`
the derivative of the loss at each of them; both are laid out by a_off.
"""

from __future__ import annotations

from ..numerics.bits import Buffer
from .network import Mlp, Sums


def dense_forward(m: Mlp, layer: int, a: Buffer) -> None:
    """A unit's sum starts at its bias and adds weight × input, index rising (SPEC F1)."""
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, b0 = m.w_off[layer], m.b_off[layer]
    in0, out0 = m.a_off[layer], m.a_off[layer + 1]
    for j in range(n_out):
        total = m.b[b0 + j]
        for i in range(n_in):
            total += m.w[w0 + j * n_in + i] * a[in0 + i]
        a[out0 + j] = total


def dense_backward(m: Mlp, layer: int, delta: Buffer) -> None:
    """An input's delta starts at +0 and adds weight × delta, index rising (SPEC G2)."""
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0 = m.w_off[layer]
    in0, out0 = m.a_off[layer], m.a_off[layer + 1]
    for i in range(n_in):
        total = 0.0
        for j in range(n_out):
            total += m.w[w0 + j * n_in + i] * delta[out0 + j]
        delta[in0 + i] = total


def dense_accumulate(m: Mlp, layer: int, a: Buffer, delta: Buffer, sums: Sums) -> None:
    """Each weight's sum adds delta × input, and each bias's sum adds delta (SPEC G3)."""
    n_in, n_out = m.sizes[layer], m.sizes[layer + 1]
    w0, b0 = m.w_off[layer], m.b_off[layer]
    in0, out0 = m.a_off[layer], m.a_off[layer + 1]
    for j in range(n_out):
        for i in range(n_in):
            sums.w[w0 + j * n_in + i] += delta[out0 + j] * a[in0 + i]
        sums.b[b0 + j] += delta[out0 + j]
