"""From the steps that a pipeline takes on a raw column, to that column's record.

Until here a step may hold any value, as the pipeline does. A column is of text if one of its
categories, or a value that fills its gaps, is text.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite
from typing import Any

from ...runtime import GAPS, MISSING, Record, nan, show
from ..features import no_scaling

Encoding = Sequence[Record]


def is_nan(value: Any) -> bool:
    """Also of pandas' NA, which cannot be compared."""
    return type(value).__name__ == "NAType" or bool(value != value)


def column_record(name: str, encodings: Sequence[Encoding]) -> Record:
    raw = [value for steps in encodings for value in _raw_values(steps)]
    try:
        if any(isinstance(value, str) for value in raw):
            return {"name": name, **_text_column(encodings, raw)}
        return {"name": name, **_number_column(encodings)}
    except ValueError as problem:
        raise ValueError(f"cannot import the column {show(name)}: {problem}") from None


def _parted(steps: Encoding) -> tuple[Encoding, Encoding]:
    """The steps that only replace a cell with another, and the rest."""
    count = next((k for k, step in enumerate(steps) if step["op"] != "fill"), len(steps))
    return steps[:count], steps[count:]


def _raw_values(steps: Encoding) -> list[Any]:
    fills, rest = _parted(steps)
    values = [fill[key] for fill in fills for key in ("of", "value")]
    return [*values, *rest[0].get("keys", [rest[0].get("of", nan)])] if rest else values


def _number_column(encodings: Sequence[Encoding]) -> Record:
    steps = [list(map(_on_numbers, steps)) or [no_scaling(1)] for steps in encodings]
    return {
        "type": "number",
        "reading": {"unit": "", "way": ".", "plain": True},
        "encodings": steps,
    }


def _on_numbers(step: Record) -> Record:
    found = {**step, **{key: _number(step[key]) for key in ("of", "value") if key in step}}
    if "keys" in step:
        found["keys"] = list(map(_number, step["keys"]))
        if found["keys"].count(nan) > 1:
            raise ValueError("it has both None and NaN as categories")
    return {key: value for key, value in found.items() if not (key == "of" and value is nan)}


def _number(value: Any) -> float:
    if value is None or is_nan(value):
        return nan
    if not isinstance(value, (int, float)) or float(value) != value or not isfinite(value):
        raise ValueError(f"{show(value)} is neither text nor a number that a float holds")
    return float(value)


def _text_column(encodings: Sequence[Encoding], raw: Sequence[Any]) -> Record:
    """The gaps are those that pandas reads as such, but for any that the fit saw as a category."""
    spelled: dict[str, Any] = {}
    for value in (nan if is_nan(value) else value for value in raw):
        other = spelled.setdefault(_text(value), value)
        if other is not value and other != value:
            raise ValueError(f"{show(other)} and {show(value)} cannot be told apart in a table")
    words = (GAPS - set(MISSING)) | (GAPS & {text.lower() for text in spelled if text})
    reading = {"words": sorted(words), **({"none": True} if None in spelled.values() else {})}
    return {"type": "category", "reading": reading, "encodings": list(map(_on_text, encodings))}


def _text(value: Any) -> str:
    if not (isinstance(value, str) or value is None or is_nan(value)):
        raise ValueError(f"it mixes text with {show(value)}")
    return "" if is_nan(value) else str(value).strip()


def _on_text(steps: Encoding) -> list[Record]:
    """One lookup stands for all the filling, and for the step that first gives a number."""
    fills, rest = _parted(steps)
    if not rest or rest[0]["op"] not in ("recode", "gap"):
        raise ValueError("it is used both as text and as a number")
    first = rest[0]
    if first["op"] == "gap":
        first = {"keys": [first["of"]], "values": [1.0], "other": 0.0}
    values = dict(zip(map(_text, first["keys"]), first["values"]))
    for fill in reversed(fills):
        values[_text(fill["of"])] = values.get(_text(fill["value"]), first.get("other"))
    known = {text: value for text, value in values.items() if value is not None}
    other = {"other": first["other"]} if "other" in first else {}
    lookup = {"op": "lookup", "categories": list(known), "values": list(known.values())}
    return [{**lookup, **other, "exact": True}, *map(_on_numbers, rest[1:])]
