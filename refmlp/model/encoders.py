"""A column's record as a quick function from a value to its inputs, with the zeros left out.

Each gives what runtime.encode gives, and falls back on that for any encoding it has no shortcut
for.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count
from math import nan, sqrt
from typing import Any, NamedTuple

from .. import runtime
from ..runtime import Record

Entries = Sequence[tuple[int, float]]
Encoder = Callable[[Any], Entries]
REMEMBERED = 4_096  # values of a column


def width_of(steps: Sequence[Record]) -> int:
    """How many inputs an encoding gives."""
    for step in steps:
        if step["op"] == "indicators":
            return int(step["count"])
        if step["op"] == "one_hot":
            return len(step["categories"])
        if step["op"] == "hats":
            return len(step["knots"]) - (step["omit"] is not None)
    return 1


def spans_of(columns: Sequence[Record]) -> list[range]:
    """Where each column's inputs lie."""
    spans, end = [], 0
    for column in columns:
        start = end
        for steps in column["encodings"]:
            end += width_of(steps)
        spans.append(range(start, end))
    return spans


def encoder_of(column: Record, start: int, scale: float = 1.0) -> Encoder:
    """The inputs are numbered from `start`, and multiplied by `scale`."""

    def plainly(value: Any) -> Entries:
        inputs = runtime.encode(column, value)
        return tuple((i, x * scale) for i, x in enumerate(inputs, start) if x)

    remembered: Encoder = lru_cache(REMEMBERED)(plainly)
    if _shape(column) == [["one_hot"]]:
        return _category(column["encodings"][0][0], start, scale, remembered)
    spline = spline_of(column, start)
    return _number(spline, start, scale, remembered) if spline else remembered


def _category(step: Record, start: int, scale: float, plainly: Encoder) -> Encoder:
    known: dict[str, Entries] = dict.fromkeys(step.get("zeros", ()), ())
    known.update({text: ((i, scale),) for i, text in enumerate(step["categories"], start)})

    def encode(text: str) -> Entries:
        entries = known.get(text)
        if entries is None and step.get("folded"):
            entries = known.get(_key(text))
        return plainly(text) if entries is None else entries

    return encode


_key = lru_cache(1 << 16)(runtime.category_key)


def _shape(column: Record) -> list[list[str]]:
    return [[step["op"] for step in steps] for steps in column["encodings"]]


class Spline(NamedTuple):
    """The encodings that `train` gives a column of numbers."""

    lo: float
    hi: float
    center: float
    spread: float
    limit: float
    knots: Sequence[float]
    places: Sequence[int]  # each knot's input, or 0 for the one that is omitted


def spline_of(column: Record, start: int) -> Spline | None:
    shape = _shape(column)
    extras: list[list[list[str]]] = [[], [["gap"]], [["hats"]], [["gap"], ["hats"]]]
    if shape[:1] != [["fill", "clip", "standard", "soften"]] or shape[1:] not in extras:
        return None
    (_, clip, standard, soften), *others = column["encodings"]
    if any("of" in steps[0] for steps in column["encodings"]):
        return None
    hats = others[-1][0] if others else {}
    knots, omit, inputs = hats.get("knots", ()), hats.get("omit"), count(start + len(others))
    places = [0 if k == omit else next(inputs) for k in range(len(knots))]
    scaling = standard["center"][0], standard["scale"][0], soften["limit"]
    return Spline(clip["lo"], clip["hi"], *scaling, knots, places)


def _number(spline: Spline, start: int, scale: float, plainly: Encoder) -> Encoder:
    lo, hi, center, spread, limit, knots, places = spline
    inner = len(knots) - 1

    def encode(x: float) -> Entries:
        z = (x - center) / spread
        if not (lo <= x <= hi and abs(z) < 1e100):
            return plainly(x if x == x else nan)
        z /= sqrt(1.0 + (z / limit) * (z / limit))
        entries = [(start, z * scale)] if z else []
        if knots:
            k = bisect_right(knots, x, 1, inner)
            up = (x - knots[k - 1]) / (knots[k] - knots[k - 1])
            up = 0.0 if up < 0.0 else 1.0 if up > 1.0 else up
            if up != 1.0 and places[k - 1]:
                entries.append((places[k - 1], (1.0 - up) * scale))
            if up and places[k]:
                entries.append((places[k], up * scale))
        return entries

    return encode
