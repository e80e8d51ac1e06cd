"""A tensor that depends on the row, as the network that leads to it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite
from operator import mul
from typing import Any

from ...runtime import Floats, Record
from ...spec.classifier import add_up
from .layers import Layer
from .tensors import Shape, Tensor, expanded, size_of


@dataclass(frozen=True)
class Flow:
    shape: Shape
    width: int  # of one row
    is_transposed: bool  # Each row is then a column of a matrix.
    steps: tuple[Record, ...] = ()  # on the inputs
    layers: tuple[Layer, ...] = ()
    # A scale and an offset that follow an activation, and wait for the next layer to take them in.
    pending: tuple[Floats, Floats] | None = None
    head: str = ""  # what has been made of the outputs: softmax, pair, flags or label
    labels: tuple[Any, ...] | None = None

    def along_row(self, constant: Tensor) -> Floats:
        """The constant's value for each of a row's, which must be the same for every row."""
        if self.is_transposed:
            return expanded(constant, (self.width, 1))
        start = next(
            (k for k in range(len(self.shape) + 1) if size_of(self.shape[k:]) == self.width), 0
        )
        own = (1,) * max(start, start + len(constant.shape) - len(self.shape)) + self.shape[start:]
        return expanded(constant, own if size_of(own) == self.width else ())

    def check_axis(self, axis: int) -> None:
        """It must run along one whole row."""
        wanted = 0 if self.is_transposed else len(self.shape) - 1
        if not self.shape or axis % len(self.shape) != wanted or self.shape[wanted] != self.width:
            raise ValueError(f"it does not work along whole rows of shape {list(self.shape)}")

    def standardised(self, center: Floats, scale: Floats) -> Flow:
        """(x − center) / scale"""
        if not all(scale):
            raise ValueError("it divides by zero")
        if not self.layers and min(scale) > 0.0:
            return self._with_step("standard", center=center, scale=scale)
        return self.scaled([1.0 / s for s in scale], [-c / s for c, s in zip(center, scale)])

    def scaled(self, scale: Floats, offset: Floats) -> Flow:
        """x × scale + offset"""
        if not self.layers:
            return self._with_step("affine", scale=scale, offset=offset)
        *earlier, last = self.layers
        if last.activations:
            factors, terms = self.pending or ([1.0] * self.width, [0.0] * self.width)
            moved = [t * s + o for t, s, o in zip(terms, scale, offset)]
            return replace(self, pending=(list(map(mul, factors, scale)), moved))
        units = [unit if s == 1.0 else [w * s for w in unit] for unit, s in zip(last.units, scale)]
        biases = [b * s + o for b, s, o in zip(last.biases, scale, offset)]
        return replace(self, layers=(*earlier, Layer(units, biases)))

    def _with_step(self, op: str, **lists: Floats) -> Flow:
        if not all(isfinite(x) for values in lists.values() for x in values):
            raise ValueError("it has a constant that is not finite")
        step = {"op": op, **{key: list(map(float, values)) for key, values in lists.items()}}
        return replace(self, steps=(*self.steps, step))

    def dense(self, units: Sequence[Floats]) -> Flow:
        if len(units[0]) != self.width:
            raise ValueError(f"its weights take {len(units[0])} values, but a row has {self.width}")
        biases = [0.0] * len(units)
        if self.pending:
            scale, offset = self.pending
            biases = [add_up(list(map(mul, unit, offset)), float) for unit in units]
            units = [list(map(mul, unit, scale)) for unit in units]
        return replace(
            self, width=len(units), layers=(*self.layers, Layer(units, biases)), pending=None
        )

    def settled(self) -> Flow:
        """With a last layer, and nothing pending."""
        if self.layers and not self.pending:
            return self
        return self.dense([[float(i == j) for i in range(self.width)] for j in range(self.width)])

    def activated(self, name: str) -> Flow:
        *earlier, last = (flow := self.settled()).layers
        return replace(
            flow, layers=(*earlier, last._replace(activations=(*last.activations, name)))
        )

    @property
    def is_probability(self) -> bool:
        return bool(
            self.layers and self.layers[-1].activations[-1:] == ("sigmoid",) and not self.pending
        )
