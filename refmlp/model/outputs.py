"""Output rules: what a model makes of a row's raw inputs and its last layer's values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Union

from ..checks import all_finite
from ..engine.float32 import softmax32
from ..engine.losses import best_class, softmax
from ..errors import NotFiniteError
from ..numerics.standardize import total
from .scalers import Range


def finite(values: Sequence[float]) -> list[float]:
    if not all_finite(values):
        raise NotFiniteError("a result is not finite: the row's values are too large")
    return list(values)


@dataclass(frozen=True)
class Values:
    """A regressor's targets, in their own units."""

    names: Sequence[str]
    center: Sequence[float]
    scale: Sequence[float]

    def read(self, inputs: Sequence[float], outputs: Sequence[float]) -> list[float]:
        return finite([(y * s) + c for y, c, s in zip(outputs, self.center, self.scale)])


@dataclass(frozen=True)
class Classes:
    """One logit for each label."""

    name: str
    labels: Sequence[Any]

    def read(self, inputs: Sequence[float], outputs: Sequence[float]) -> Any:
        return self.labels[best_class(finite(outputs))]

    def probabilities(self, inputs: Sequence[float], outputs: Sequence[float]) -> list[float]:
        return softmax(finite(outputs))


class Classes32(Classes):
    def probabilities(self, inputs: Sequence[float], outputs: Sequence[float]) -> list[float]:
        return softmax32(finite(outputs))


class TwoClasses(Classes):
    """One output, which is the probability of the second label."""

    def read(self, inputs: Sequence[float], outputs: Sequence[float]) -> Any:
        return self.labels[1 if finite(outputs)[0] > 0.5 else 0]

    def probabilities(self, inputs: Sequence[float], outputs: Sequence[float]) -> list[float]:
        return finite([1.0 - outputs[0], outputs[0]])


class Verdict(NamedTuple):
    score: float
    flag: int  # 1 for an anomaly
    column: str  # the one that added most to the score


@dataclass(frozen=True)
class Anomaly:
    """A row's score is the mean squared error of its reconstruction, in scaled units."""

    threshold: float
    scaler: Range
    owners: Sequence[str]  # the column of each input

    def read(self, inputs: Sequence[float], outputs: Sequence[float]) -> Verdict:
        targets = self.scaler.apply(inputs)
        for k, (lo, hi) in enumerate(zip(self.scaler.lo, self.scaler.hi)):
            if lo == hi:
                # The scaler hides any change in a constant column. With no range to measure it
                # by, a thousandth of the constant stands in for one.
                targets[k] = (inputs[k] - lo) / (abs(lo) / 1000.0 or 0.001)
        squares = [(y - target) * (y - target) for y, target in zip(outputs, targets)]
        (score,) = finite([total(0.0, squares) / len(squares)])
        shares = dict.fromkeys(self.owners, 0.0)
        for owner, square in zip(self.owners, squares):
            shares[owner] += square
        return Verdict(score, int(score > self.threshold), max(shares, key=lambda c: shares[c]))


Output = Union[Values, Classes, Anomaly]
