"""Version 1 of the model file, whose columns a checkpoint has too: categories, and one scaler."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...documents import Field
from ...runtime import Record
from ...tables.columns import Column, input_names
from ..features import scaled_columns, standard


def read_version1(document: Field, precision: str) -> tuple[list[Record], Record | None]:
    """The columns' records; and the output rule, if it is of a kind that has changed since."""
    columns = read_columns(document["columns"])
    steps = _read_scaler(document["scaler"], len(input_names(columns)), precision)
    output, rule = document["output"], None
    if output["rule"].text() == "anomaly":
        if steps[0]["op"] != "minmax":
            raise output["rule"].error("is anomaly, which needs minmax scaling")
        rule = _anomaly_rule(output["threshold"].finite(), columns, steps[0])
    return scaled_columns(columns, *steps), rule


def columns_document(columns: Sequence[Column]) -> list[dict[str, Any]]:
    return [{"name": column.name, "categories": list(column.categories)} for column in columns]


def read_columns(field: Field) -> list[Column]:
    columns = [Column(c["name"].text(), (), c["categories"].texts()) for c in field.items()]
    for texts in ([column.name for column in columns], *(column.categories for column in columns)):
        if len(set(texts)) != len(texts):
            raise field.error("holds a name or a category twice")
    return columns


def _read_scaler(scaler: Field, width: int, precision: str) -> list[Record]:
    single = precision == "Float32"
    kind = scaler["kind"].choice(["standard"] if single else ["standard", "minmax", "affine"])
    if kind == "standard":
        center = scaler["center"].finite_buffer(width)
        return [standard(center, scaler["scale"].scales(width), precision)]
    keys = ("lo", "hi") if kind == "minmax" else ("scale", "offset")
    steps: list[Record] = [{"op": kind, **{key: scaler[key].finite_buffer(width) for key in keys}}]
    if kind == "affine" and scaler["clip"].of(list):
        lo, hi = scaler["clip"].finite_buffer(2)
        steps.append({"op": "clip", "lo": lo, "hi": hi})
    return steps


def _anomaly_rule(threshold: float, columns: Sequence[Column], minmax: Record) -> Record:
    """Min-max scaling hides any change in a constant column, so the score measures such a column
    in thousandths of its constant."""
    ranges = zip(minmax["lo"], minmax["hi"])
    spans = [(hi - lo) or abs(lo) / 1000.0 or 0.001 for lo, hi in ranges]
    scaled = scaled_columns(columns, standard(minmax["lo"], spans))
    targets = [{"name": column["name"], "encodings": column["encodings"]} for column in scaled]
    return {"rule": "anomaly", "window": 1, "threshold": threshold, "columns": targets}
