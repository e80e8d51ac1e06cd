"""The ways in which a model scales a row of inputs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..numerics.standardize import center_and_scale, standardize


@dataclass(frozen=True)
class Standard:
    center: Sequence[float]
    scale: Sequence[float]

    def apply(self, row: Sequence[float]) -> list[float]:
        return standardize(row, self.center, self.scale)


Scaler = Standard


def fit_standard(rows: Sequence[Sequence[float]]) -> Standard:
    center, scale = zip(*map(center_and_scale, zip(*rows)))
    return Standard(center, scale)
