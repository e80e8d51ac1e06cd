"""The regressor's reference loops, fitted to the seam."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..numerics.bits import Buffer, zeros
from ..numerics.standardize import total
from . import reference
from .dense import dense_accumulate
from .network import Mlp, Sums
from .seam import Job, Passes, Row


class PlainEngine:
    def __init__(self, job: Job) -> None:
        self.job = job

    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        a = zeros(m.n_a)
        for row in rows:
            reference.forward(m, self.job.X, row, a)
            yield a[m.a_off[-1] :]

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums, update: int = 0) -> None:
        reference.add_batch(m, self.job.X, self.job.Y, rows, sums)

    def passes(self, m: Mlp, rows: Sequence[int], update: int) -> Passes:
        scratches = [(zeros(m.n_a), zeros(m.n_a)) for _ in rows]
        for row, (a, delta) in zip(rows, scratches):
            reference.forward(m, self.job.X, row, a)
            reference.backward(m, self.job.Y, row, a, delta)
        terms = [e * e for _, delta in scratches for e in delta[m.a_off[-1] :]]
        return row_passes(m, scratches, partial(total, terms=terms), dense_accumulate)


def row_passes(
    m: Mlp,
    scratches: Sequence[tuple[Buffer, Buffer]],
    add_losses: Callable[[float], float],
    accumulate: Callable[[Mlp, int, Buffer, Buffer, Sums], None],
) -> Passes:
    """Passes from each row's activations and deltas."""

    def add_layer(layer: int, sums: Sums) -> None:
        for a, delta in scratches:
            accumulate(m, layer, a, delta, sums)

    return Passes(add_losses, (partial(add_layer, layer) for layer in reversed(range(m.n_layers))))
