"""The classifier's reference loops: one row at a time through dense layers and their stages."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..numerics.bits import Buffer, buffer_of, zeros
from .arithmetic import PRECISIONS, active_stages, apply_stage
from .design import Design
from .network import Mlp, Sums
from .plain import row_passes
from .seam import Job, Passes, Row

# For each layer, each stage that followed it: its kind, and what it saved for the way back.
Tape = list[list[tuple[str, Row]]]


class StagedEngine:
    def __init__(self, job: Job, design: Design) -> None:
        self.job, self.design, self.arithmetic = job, design, PRECISIONS[design.precision]

    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        for row in rows:
            a, _ = self._forward(m, row, 0)
            yield a[m.a_off[-1] :]

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums, update: int = 0) -> None:
        for row in rows:
            a, tape = self._forward(m, row, update)
            loss, delta = self._backward(m, row, a, tape)
            sums.loss = self.arithmetic.total(sums.loss, [loss])
            for layer in range(m.n_layers):
                self.arithmetic.dense_accumulate(m, layer, a, delta, sums)

    def passes(self, m: Mlp, rows: Sequence[int], update: int) -> Passes:
        scratches, losses = [], []
        for row in rows:
            a, tape = self._forward(m, row, update)
            loss, delta = self._backward(m, row, a, tape)
            scratches.append((a, delta))
            losses.append(loss)
        total, accumulate = self.arithmetic.total, self.arithmetic.dense_accumulate
        return row_passes(m, scratches, lambda start: total(start, losses), accumulate)

    def _forward(self, m: Mlp, row: int, update: int) -> tuple[Buffer, Tape]:
        """Stages work in place, so the scratch ends up holding what each next layer saw."""
        d, a = m.sizes[0], zeros(m.n_a)
        a[:d] = self.job.X[row * d : (row + 1) * d]
        tape: Tape = [[] for _ in range(m.n_layers)]
        for layer in range(m.n_layers):
            self.arithmetic.dense_forward(m, layer, a)
            units = _units(m, layer)
            for stage in active_stages(self.design.stages[layer], update):
                outputs, saved = apply_stage(self.design, stage, a[units], row, update)
                a[units] = buffer_of(outputs)
                tape[layer].append((stage.kind, saved))
        return a, tape

    def _backward(self, m: Mlp, row: int, a: Buffer, tape: Tape) -> tuple[float, Buffer]:
        """The row's loss, and the delta of every unit's sum (SPEC O4)."""
        delta, logits = zeros(m.n_a), _units(m, m.n_layers - 1)
        loss, deltas = self.arithmetic.losses[self.design.loss](a[logits], int(self.job.Y[row]))
        delta[logits] = buffer_of(deltas)
        for layer in range(m.n_layers - 1, 0, -1):
            self.arithmetic.dense_backward(m, layer, delta)
            units = _units(m, layer - 1)
            for kind, saved in reversed(tape[layer - 1]):
                delta[units] = buffer_of(self.arithmetic.backward[kind](saved, delta[units]))
        return loss, delta


def _units(m: Mlp, layer: int) -> slice:
    """Where a layer's outputs lie in a scratch."""
    return slice(m.a_off[layer + 1], m.a_off[layer + 1] + m.sizes[layer + 1])
