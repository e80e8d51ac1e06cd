"""The ways in which a model scales a row of inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Union

from ..engine.float32 import standardize32
from ..numerics.standardize import center_and_scale, standardize
from ..regressor.scaler import scale_value


@dataclass(frozen=True)
class Standard:
    center: Sequence[float]
    scale: Sequence[float]

    def apply(self, row: Sequence[float]) -> list[float]:
        return standardize(row, self.center, self.scale)


class Standard32(Standard):
    def apply(self, row: Sequence[float]) -> list[float]:
        return standardize32(row, self.center, self.scale)


@dataclass(frozen=True)
class Range:
    """NURL's min-max scaling."""

    lo: Sequence[float]
    hi: Sequence[float]

    def apply(self, row: Sequence[float]) -> list[float]:
        return list(map(scale_value, row, self.lo, self.hi))


@dataclass(frozen=True)
class Affine:
    """scikit-learn's min-max scaling. `clip` is empty, or holds the lowest and highest result."""

    scale: Sequence[float]
    offset: Sequence[float]
    clip: Sequence[float]

    def apply(self, row: Sequence[float]) -> list[float]:
        values = [(x * s) + o for x, s, o in zip(row, self.scale, self.offset)]
        return [min(max(x, self.clip[0]), self.clip[1]) for x in values] if self.clip else values


Scaler = Union[Standard, Range, Affine]


def unscaled(width: int) -> Standard:
    return Standard([0.0] * width, [1.0] * width)


def fit_standard(rows: Sequence[Sequence[float]]) -> Standard:
    center, scale = zip(*map(center_and_scale, zip(*rows)))
    return Standard(center, scale)
