"""A dense layer over many rows at once, with the bits of spec/mlp.py.

Zeros are skipped, and so are dead units: those that a ReLU silences in every row, whose deltas
are all +0. `live` lists the others, and a matrix of deltas has a column for each of them alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import copysign
from operator import itemgetter

from ..floats import buffer_of
from ..spec.bits import all_finite
from ..spec.mlp import Floats, Mlp, Sums
from .kernels import Matrix, combine
from .layout import layer_spans


def transposed(matrix: Matrix) -> list[Floats]:
    return list(zip(*matrix))


def live_units(relu_outputs: Matrix) -> list[int]:
    """Never none: one column must stay for an infinite input to show in, as inf × 0."""
    return [unit for unit, column in enumerate(zip(*relu_outputs)) if any(column)] or [0]


def columns_of(matrix: Matrix, units: Sequence[int]) -> Matrix:
    if len(units) == len(matrix[0]):
        return matrix
    if len(units) == 1:
        return [(row[units[0]],) for row in matrix]
    return list(map(itemgetter(*units), matrix))


class DenseLayer:
    """One layer's current parameters, arranged for the kernel."""

    def __init__(self, m: Mlp, layer: int, single: bool) -> None:
        self.single = single  # Float32
        weights, biases = layer_spans(m, layer)
        self.is_first = layer == 0
        self.n_in, self.w0, self.b0 = m.sizes[layer], weights.start, biases.start
        self.w = m.w[weights].tolist()
        self.b = m.b[biases].tolist()
        self.by_input = [self.w[i :: self.n_in] for i in range(self.n_in)]
        self.finite = all_finite(self.w)
        self.negative_zero = 0.0 in self.b and any(b == 0 and copysign(1, b) < 0 for b in self.b)

    def forward(self, inputs: Matrix) -> Matrix:
        skip_zeros = self.finite and not self.negative_zero
        return combine([self.b] * len(inputs), inputs, self.by_input, skip_zeros, self.single)

    def backward(self, deltas: Matrix, live: Sequence[int], live_inputs: Sequence[int]) -> Matrix:
        """Weights that are not finite need no care here: they already doom the epoch."""
        by_output = [self.w[j * self.n_in : (j + 1) * self.n_in] for j in live]
        starts = [[0.0] * len(live_inputs)] * len(deltas)
        return combine(starts, deltas, columns_of(by_output, live_inputs), True, self.single)

    def accumulate(self, inputs: Matrix, deltas: Matrix, live: Sequence[int], sums: Sums) -> None:
        """A bias is treated as one more weight, whose input is 1."""
        spans = [slice(self.w0 + j * self.n_in, self.w0 + (j + 1) * self.n_in) for j in live]
        totals: Matrix = [(*sums.w[span], sums.b[self.b0 + j]) for j, span in zip(live, spans)]
        if self.is_first:
            # Here the zeros are among the deltas, and the inputs are known to be finite.
            by_row = [(*row, 1.0) for row in inputs]
            totals = combine(totals, transposed(deltas), by_row, True, self.single)
        else:
            # An infinite delta escapes a skipped input, but never the bias, which skips nothing.
            by_input = [*transposed(inputs), [1.0] * len(inputs)]
            totals = transposed(combine(transposed(totals), by_input, deltas, True, self.single))
        for j, span, row in zip(live, spans, totals):
            sums.w[span] = buffer_of(row[:-1])
            sums.b[self.b0 + j] = row[-1]


def dense_layers(m: Mlp, precision: str) -> list[DenseLayer]:
    return [DenseLayer(m, layer, precision == "Float32") for layer in range(m.n_layers)]
