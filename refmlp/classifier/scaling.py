"""The classifier's inputs: rounded to its precision, and standardised (SPEC D3)."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..checks import all_finite
from ..engine.arithmetic import PRECISIONS
from ..errors import NotFiniteError
from ..numerics.bits import Buffer


@dataclass(frozen=True)
class Scaling:
    precision: str
    center: Sequence[float]
    scale: Sequence[float]

    def apply(self, name: str, rows: Iterable[Sequence[float]]) -> Buffer:
        standardize, X = PRECISIONS[self.precision].standardize, array("d")
        for k, row in enumerate(rows):
            scaled = standardize(row, self.center, self.scale)
            if not all_finite(scaled):
                column = [all_finite([x]) for x in scaled].index(False)
                place = f"{name} row {k}, column {column}"
                raise NotFiniteError(f"{place}: the values are too large for {self.precision}")
            X.extend(scaled)
        return X


def fit_scaling(rows: Sequence[Sequence[float]], standardize: bool, precision: str) -> Scaling:
    arithmetic, width = PRECISIONS[precision], len(rows[0])
    if not standardize:
        return Scaling(precision, (0.0,) * width, (1.0,) * width)
    columns = ([arithmetic.rounded(row[c]) for row in rows] for c in range(width))
    center, scale = zip(*map(arithmetic.center_and_scale, columns))
    return Scaling(precision, center, scale)
