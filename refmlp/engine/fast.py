"""The fast engine: both models' Float64 arithmetic, a layer at a time over a run of rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..numerics.bits import Buffer
from ..numerics.standardize import total
from .arithmetic import FLOAT64, active_stages, apply_stage
from .design import design_of, relu_layers
from .kernels import Matrix
from .matrices import DenseLayer, columns_of, live_units
from .network import Mlp, Sums
from .seam import Job, Passes, Row, run_length, runs


@dataclass
class Record:
    """What the forward pass leaves of one layer for the way back."""

    layer: DenseLayer
    inputs: Matrix
    stages: list[tuple[str, Matrix]]  # each one's kind, and what it saved


class FastEngine:
    def __init__(self, job: Job) -> None:
        self.job = job

    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        layers = _layers(m)
        for run in runs(rows, run_length(m)):
            yield from self._forward(layers, run, 0)[0]

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums, update: int = 0) -> None:
        for run in runs(rows, run_length(m)):
            passes = self.passes(m, run, update)
            sums.loss = passes.add_losses(sums.loss)
            for add_layer in passes.layers:
                add_layer(sums)

    def passes(self, m: Mlp, rows: Sequence[int], update: int) -> Passes:
        outputs, records = self._forward(_layers(m), rows, update)
        terms: Sequence[float]
        deltas: Matrix
        if self.job.design is None:
            targets = _gather(self.job.Y, m.sizes[-1], rows)
            deltas = [[p - y for p, y in zip(*pair)] for pair in zip(outputs, targets)]
            terms = [e * e for row in deltas for e in row]
        else:
            labels = [int(self.job.Y[row]) for row in rows]
            terms, deltas = zip(*map(FLOAT64.losses[self.job.design.loss], outputs, labels))
        return Passes(partial(total, terms=terms), _backward(records, deltas))

    def _forward(
        self, layers: Sequence[DenseLayer], rows: Sequence[int], update: int
    ) -> tuple[Matrix, list[Record]]:
        design = self.job.design or design_of(relu_layers(len(layers)))
        values, records = _gather(self.job.X, layers[0].n_in, rows), []
        for layer, stages in zip(layers, design.stages):
            records.append(Record(layer, values, []))
            values = layer.forward(values)
            for stage in active_stages(stages, update):
                results = (apply_stage(design, stage, *pair, update) for pair in zip(values, rows))
                values, saved = zip(*results)
                records[-1].stages.append((stage.kind, saved))
        return values, records


def _backward(records: Sequence[Record], deltas: Matrix) -> Iterator[Callable[[Sums], None]]:
    live: Sequence[int] = range(len(deltas[0]))
    for k in reversed(range(len(records))):
        layer = records[k].layer
        yield partial(layer.accumulate, records[k].inputs, deltas, live)
        if k > 0:
            stages = records[k - 1].stages
            # A ReLU straight after the sums has the last word on a delta.
            gated = stages and stages[0][0] == "relu"
            live_inputs = live_units(stages[0][1]) if gated else range(layer.n_in)
            deltas, live = layer.backward(deltas, live, live_inputs), live_inputs
            for kind, saved in reversed(stages):
                deltas = list(map(FLOAT64.backward[kind], columns_of(saved, live), deltas))


def _layers(m: Mlp) -> list[DenseLayer]:
    return [DenseLayer(m, layer) for layer in range(m.n_layers)]


def _gather(values: Buffer, width: int, rows: Sequence[int]) -> Matrix:
    return [values[row * width : (row + 1) * width].tolist() for row in rows]
