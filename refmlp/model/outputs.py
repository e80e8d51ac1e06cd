"""Output rules: what a model makes of its last layer's values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..checks import all_finite
from ..errors import NotFiniteError


def finite(values: list[float]) -> list[float]:
    if not all_finite(values):
        raise NotFiniteError("the prediction is not finite: the row's values are too large")
    return values


@dataclass(frozen=True)
class Values:
    """A regressor's targets, in their own units."""

    names: Sequence[str]
    center: Sequence[float]
    scale: Sequence[float]

    def read(self, inputs: Sequence[float], outputs: Sequence[float]) -> list[float]:
        return finite([(y * s) + c for y, c, s in zip(outputs, self.center, self.scale)])


Output = Values
