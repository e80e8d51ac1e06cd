"""A model's forward pass through the engine's kernels, with no time spent on zeros."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import runtime
from ..engine.kernels import combine
from ..runtime import Floats, Record
from .encoders import Entries, encoder_of, spans_of


class Kernels:
    """Skipping a zero can change only the sign of a zero, which no output rule lets through."""

    def __init__(self, record: Record) -> None:
        columns, self.layers = record["columns"], record["layers"]
        self.encoders = [encoder_of(c, span.start) for c, span in zip(columns, spans_of(columns))]
        self.by_input = [list(zip(*layer["weights"])) for layer in self.layers]
        self.biases = [list(layer["biases"]) for layer in self.layers]
        self.single, self.r = record["precision"] == "Float32", runtime.rounding(record)

    def forward(self, values: Sequence[Any]) -> Floats:
        entries = [entry for f, value in zip(self.encoders, values) for entry in f(value)]
        return self.after_first_sums(self.first_sums(entries))

    def first_sums(self, entries: Entries) -> Floats:
        vectors, xs = [self.by_input[0][i] for i, _ in entries], [x for _, x in entries]
        return combine(self.biases[:1], [xs], vectors, False, self.single)[0]

    def after_first_sums(self, values: Floats) -> Floats:
        for k, layer in enumerate(self.layers):
            if k:
                values = combine([self.biases[k]], [values], self.by_input[k], True, self.single)[0]
            values = runtime.activate(layer["activations"], values, self.r)
        return values
