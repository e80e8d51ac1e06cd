"""The prediction loop of an exported model. export.py copies it, with all that it calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..checks import number, sequence
from ..engine.float32 import total32
from ..numerics.rounding import f32
from ..numerics.standardize import total
from ..tables.columns import Column
from ..tables.rows import cells_by_name, with_names
from .outputs import finite


def dense(weights: Sequence[float], bias: float, inputs: Sequence[float]) -> float:
    """One unit's sum: the bias first, and then each product in order."""
    return total(bias, [w * x for w, x in zip(weights, inputs)])


def dense32(weights: Sequence[float], bias: float, inputs: Sequence[float]) -> float:
    return total32(bias, [f32(w * x) for w, x in zip(weights, inputs)])


def cells_of(columns: Sequence[Column], row: Any) -> list[Any]:
    row = with_names(row)
    if isinstance(row, Mapping):
        return cells_by_name(row, [column.name for column in columns])
    cells = sequence("a row", row)
    if len(cells) != len(columns):
        raise ValueError(f"{len(cells)} values for {len(columns)} columns")
    return cells


def inputs_of(column: Column, cell: Any) -> list[float]:
    try:
        if cell is None:
            raise ValueError("the value is missing")
        if column.categories:
            return column.one_hot(cell)
        return [number("the value", float(cell) if isinstance(cell, str) else cell)]
    except (TypeError, ValueError) as problem:
        raise ValueError(f"column {column.name!r}: {problem}") from None


def run(rows: Any, columns: Sequence[Column], scaler: Any, layers: Any, read: Any) -> list[Any]:
    results = []
    for k, row in enumerate(sequence("rows", rows)):
        try:
            cells = zip(columns, cells_of(columns, row))
            inputs = [x for column, cell in cells for x in inputs_of(column, cell)]
            values = finite(scaler.apply(inputs))
            for layer in layers:
                units = zip(layer["weights"], layer["biases"])
                values = [layer["unit"](weights, bias, values) for weights, bias in units]
                for activation in layer["activations"]:
                    values = activation(values)
            results.append(read(inputs, values))
        except (TypeError, ValueError) as problem:
            raise type(problem)(f"row {k}: {problem}") from None
    return results
