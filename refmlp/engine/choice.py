"""Engines by name, and the choice that "auto" makes."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from .fast import FastEngine
from .network import Mlp, Sums
from .plain import PlainEngine
from .seam import Job, LocalEngine, Passes, Row

ENGINES = ("auto", "reference", "fast")

# Work is rows × weights. The fast engine has a cost per layer in every call, and a cost per unit
# for compiling. These amounts of work repay them, with room to spare.
WORK_PER_LAYER = 200
WORK_PER_UNIT = 600


def local_engine(name: str, job: Job) -> LocalEngine:
    if name == "fast":
        return FastEngine(job)
    # PyPy compiles the plain loops better than it does generated code.
    if name == "reference" or sys.implementation.name == "pypy":
        return PlainEngine(job)
    return AutoEngine(job)


class AutoEngine:
    """The plain loops until the job has proved large enough for the fast engine."""

    def __init__(self, job: Job) -> None:
        self.plain, self.fast = PlainEngine(job), FastEngine(job)
        self.work = 0

    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        return self._pick(m, rows).outputs(m, rows)

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums) -> None:
        self._pick(m, rows).add_batch(m, rows, sums)

    def passes(self, m: Mlp, rows: Sequence[int]) -> Passes:
        return self._pick(m, rows).passes(m, rows)

    def _pick(self, m: Mlp, rows: Sequence[int]) -> LocalEngine:
        work = len(rows) * m.n_w
        self.work += work
        repaid = work >= WORK_PER_LAYER * m.n_layers and self.work >= WORK_PER_UNIT * m.n_b
        return self.fast if repaid and len(rows) > 1 else self.plain
