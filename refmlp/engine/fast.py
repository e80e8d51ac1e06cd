"""The fast engine: the reference's arithmetic, a layer at a time over a run of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..numerics.bits import Buffer
from ..numerics.standardize import total
from .kernels import Matrix
from .matrices import DenseLayer, columns_of, live_units
from .network import Mlp, Sums
from .seam import Job, Passes, Row, run_length, runs


class FastEngine:
    def __init__(self, job: Job) -> None:
        self.job = job

    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        layers = _layers(m)
        for run in runs(rows, run_length(m)):
            yield from self._forward(layers, run)[-1]

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums) -> None:
        for run in runs(rows, run_length(m)):
            passes = self.passes(m, run)
            sums.loss = total(sums.loss, passes.loss_terms)
            for add_layer in passes.layers:
                add_layer(sums)

    def passes(self, m: Mlp, rows: Sequence[int]) -> Passes:
        layers = _layers(m)
        activations = self._forward(layers, rows)
        targets = _gather(self.job.Y, m.sizes[-1], rows)
        deltas = [[p - y for p, y in zip(*pair)] for pair in zip(activations[-1], targets)]
        return Passes(
            [e * e for row in deltas for e in row], _backward(layers, activations, deltas)
        )

    def _forward(self, layers: Sequence[DenseLayer], rows: Sequence[int]) -> list[Matrix]:
        """Each layer's inputs, and then the outputs."""
        activations = [_gather(self.job.X, layers[0].n_in, rows)]
        for layer in layers:
            values = layer.forward(activations[-1])
            if layer is not layers[-1]:
                values = [[0.0 if x < 0.0 else x for x in row] for row in values]
            activations.append(values)
        return activations


def _backward(
    layers: Sequence[DenseLayer], activations: Sequence[Matrix], deltas: Matrix
) -> Iterator[Callable[[Sums], None]]:
    live = list(range(len(deltas[0])))
    for layer, inputs in reversed(list(zip(layers, activations))):
        yield partial(layer.accumulate, inputs, deltas, live)
        if not layer.is_first:
            live_inputs = live_units(inputs)
            pairs = zip(columns_of(inputs, live_inputs), layer.backward(deltas, live, live_inputs))
            deltas = [[0.0 if a <= 0.0 else d for a, d in zip(*pair)] for pair in pairs]
            live = live_inputs


def _layers(m: Mlp) -> list[DenseLayer]:
    return [DenseLayer(m, layer) for layer in range(m.n_layers)]


def _gather(values: Buffer, width: int, rows: Sequence[int]) -> Matrix:
    return [values[row * width : (row + 1) * width].tolist() for row in rows]
