"""The reference loops, fitted to the seam."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..numerics.bits import zeros
from . import reference
from .network import Mlp, Sums
from .seam import Job, Row


class PlainEngine:
    def __init__(self, job: Job) -> None:
        self.job = job

    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        a = zeros(m.n_a)
        for row in rows:
            reference.forward(m, self.job.X, row, a)
            yield a[m.a_off[-1] :]

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums) -> None:
        reference.add_batch(m, self.job.X, self.job.Y, rows, sums)
