"""Rows that exercise a model, made from its record alone."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import copysign, isfinite
from typing import Any

from ... import runtime
from ...runtime import Record, nan
from ...spec.rng import Rng
from .c_constants import scored_columns

TRIES = 50
INVERSES = {"log": runtime.exp, "log1p": runtime.expm1, "exp": runtime.log, "expm1": runtime.log1p}


def made_up_rows(model: Record, count: int) -> list[list[Any]]:
    """Of numbers, with dates as seconds, and texts. Each cell is one that the model takes."""
    rng, scored = Rng(1), scored_columns(model)
    return [
        [_cell(column, other, rng) for column, other in zip(model["columns"], scored)]
        for _ in range(count)
    ]


def _cell(column: Record, scored: Record, rng: Rng) -> Any:
    encodings = [*column["encodings"], *scored.get("extremes", ())] or [[]]
    for _ in range(TRIES):
        cell = _candidate(encodings[rng.below(len(encodings))], column["type"], rng)
        try:
            runtime.encode(column, value_of(column, cell))
            return cell
        except ValueError:
            continue
    return cell


def value_of(column: Record, cell: Any) -> Any:
    return runtime.read_cell(column, cell) if column["type"] == "category" else cell


def _candidate(steps: Sequence[Record], kind: str, rng: Rng) -> Any:
    if kind == "category":
        known = [text for step in steps for text in step.get("categories", ()) if "\0" not in text]
        texts = [*known, *known, "", "made up"]
        return texts[rng.below(len(texts))]
    x = rng.uniform(2.0)
    for step in reversed(steps):
        x = next(_origins(step, x, rng))
    x = x if isfinite(x) and abs(x) < (1e11 if kind == "date" else 1e300) else rng.u01()
    return nan if rng.below(12) == 0 else x


def _origins(step: Record, y: float, rng: Rng) -> Iterator[float]:
    """First, a value that this step turns into about y, if it has an inverse."""
    op = step["op"]
    if op in ("standard", "standard32"):
        yield y * step["scale"][0] + step["center"][0]
    if op == "affine" and step["scale"][0]:
        yield (y - step["offset"][0]) / step["scale"][0]
    if op == "minmax":
        yield step["lo"][0] + rng.u01() * (step["hi"][0] - step["lo"][0])
    if op == "hats":
        yield step["knots"][0] + rng.u01() * (step["knots"][-1] - step["knots"][0])
    if op == "date_part":
        yield 2e9 * rng.u01()
    if op == "recode" and step["keys"]:
        yield step["keys"][rng.below(len(step["keys"]))]
    if op == "compress":
        yield copysign(runtime.expm1(abs(y)), y)
    yield INVERSES.get(op, float)(y)
