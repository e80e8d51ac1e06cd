"""The regressor's reference loops: ReLU hidden layers, a linear output and squared error.

With dense.py and optimizers.py, this is the arithmetic to port.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..numerics.bits import Buffer, zeros
from .dense import dense_accumulate, dense_backward, dense_forward
from .network import Mlp, Sums


def forward(m: Mlp, X: Buffer, row: int, a: Buffer) -> None:
    """Fill `a` with one row's activations. The outputs come last."""
    d = m.sizes[0]
    for i in range(d):
        a[i] = X[row * d + i]
    for layer in range(m.n_layers):
        dense_forward(m, layer, a)
        if layer < m.n_layers - 1:
            for k in range(m.a_off[layer + 1], m.a_off[layer + 2]):
                if a[k] < 0.0:  # Not max(): −0 and NaN must pass through (SPEC F2).
                    a[k] = 0.0


def backward(m: Mlp, Y: Buffer, row: int, a: Buffer, delta: Buffer) -> None:
    """Fill `delta` for the row whose activations are in `a` (SPEC G1, G2)."""
    dout, out0 = m.sizes[m.n_layers], m.a_off[m.n_layers]
    for j in range(dout):
        delta[out0 + j] = a[out0 + j] - Y[row * dout + j]
    for layer in range(m.n_layers - 1, 0, -1):
        dense_backward(m, layer, delta)
        for k in range(m.a_off[layer], m.a_off[layer + 1]):
            if a[k] <= 0.0:
                delta[k] = 0.0


def add_batch(m: Mlp, X: Buffer, Y: Buffer, rows: Sequence[int], sums: Sums) -> None:
    """Add each row's squared error and gradients to the running sums, in batch order."""
    a, delta = zeros(m.n_a), zeros(m.n_a)
    for row in rows:
        forward(m, X, row, a)
        backward(m, Y, row, a, delta)
        for k in range(m.a_off[m.n_layers], m.n_a):
            sums.loss += delta[k] * delta[k]
        for layer in range(m.n_layers):
            dense_accumulate(m, layer, a, delta, sums)
