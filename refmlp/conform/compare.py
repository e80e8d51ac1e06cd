"""Finding where an answer departs from the right one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Any

from ..checks import show
from ..documents import HEX_FLOAT
from ..engine.layout import locate
from ..floats import from_hex, ulps_apart
from ..spec.shapes import parameter_counts
from .cases import Json

WEIGHT_BUFFERS = ("w", "gw", "mw", "vw")
BIAS_BUFFERS = ("b", "gb", "mb", "vb")
BY_ROW = ("outputs", "logits", "probabilities")
NOT_FLOATS = ("integers", "text")  # strings that could pass for 16 hex digits
OUTCOME, LENGTH = "the outcome", "the length of "


@dataclass(frozen=True)
class Mismatch:
    """One wrong value."""

    moment: str  # "epoch 3" or "step 12" within a list of records, and otherwise empty
    key: str
    index: int | None  # within a list
    expected: Any
    got: Any
    allowed: float | None = None  # under a tolerance

    @property
    def floats(self) -> tuple[float, float] | None:
        """The expected value and the other, if both are floats."""
        if is_float(self.expected, self.key) and is_float(self.got, self.key):
            return from_hex(self.expected), from_hex(self.got)
        return None


@dataclass(frozen=True)
class Difference:
    """A mismatch in words."""

    place: str
    expected: str
    got: str
    ulps: int | None = None  # between two finite floats
    allowed: float | None = None


def mismatches(expected: Json, got: Json, bounds: Json | None = None) -> Iterator[Mismatch]:
    """In the order of the expected output, which is the order of computation.

    `bounds` is shaped like the output, and says how far each float may be off. Other keys of
    `got` are ignored.
    """
    if ending(expected) != ending(got):
        yield Mismatch("", OUTCOME, None, ending(expected), ending(got))
    else:
        yield from _in_record("", expected, got, bounds or {})


def _in_record(moment: str, expected: Json, got: Json, bounds: Json) -> Iterator[Mismatch]:
    for key, ours in expected.items():
        theirs, bound = got.get(key), bounds.get(key)
        if not (isinstance(ours, list) and isinstance(theirs, list)):
            yield from _in_value(Mismatch(moment, key, None, ours, theirs, bound))
            continue
        if ours == theirs and all(isinstance(item, str) for item in ours[:1]):
            continue
        for k, (x, y) in enumerate(zip(ours, theirs)):
            if isinstance(x, dict) and isinstance(y, dict):
                # A record of one moment, which its first field names.
                name = "".join(f"{field} {x[field]}" for field in list(x)[:1])
                yield from _in_record(name, x, y, bound[k] if bound else {})
            elif type(x) is not type(y) or x != y:
                yield from _in_value(Mismatch(moment, key, k, x, y, bound[k] if bound else None))
        if len(ours) != len(theirs):
            yield Mismatch(moment, LENGTH + key, None, len(ours), len(theirs))


def _in_value(pair: Mismatch) -> Iterator[Mismatch]:
    if type(pair.expected) is type(pair.got) and pair.expected == pair.got:
        return
    floats = pair.floats if pair.allowed is not None else None
    if not (floats and pair.allowed is not None and abs(floats[0] - floats[1]) <= pair.allowed):
        yield pair


def relative_bounds(output: Json, tolerance: float) -> Json:
    """Each float may be off by this share of the largest magnitude in its list."""

    def bound(key: str, value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        if items and all(isinstance(item, dict) for item in items):
            return [relative_bounds(item, tolerance) for item in items]
        magnitudes = (abs(from_hex(item)) for item in items if is_float(item, key))
        allowed = tolerance * max(filter(isfinite, magnitudes), default=0.0)
        return [allowed] * len(items) if isinstance(value, list) else allowed

    return {key: bound(key, value) for key, value in output.items()}


def ending(output: Json) -> str:
    if output.get("refused") is True:
        return "a refusal"
    if output.get("diverged") is not None:
        return f"divergence in epoch {show(output['diverged'])}"
    return "a result"


def is_float(value: Any, key: str = "") -> bool:
    return key not in NOT_FLOATS and isinstance(value, str) and bool(HEX_FLOAT.fullmatch(value))


def in_words(given: Json, wrong: Mismatch, single: bool) -> Difference:
    """`single` measures the distance in steps between binary32 numbers."""
    place = f"{wrong.moment}, {wrong.key}" if wrong.moment else wrong.key
    if wrong.index is not None:
        place += f"[{wrong.index}]{_meaning(given.get('sizes'), wrong.key, wrong.index)}"
    expected, got = wrong.expected, wrong.got
    if pair := wrong.floats:
        shown = f"{pair[0]!r:24} {expected}", f"{pair[1]!r:24} {got}"
        return Difference(place, *shown, ulps_apart(*pair, single), wrong.allowed)
    if wrong.key == OUTCOME:
        return Difference(place, expected, got)
    if wrong.key == "text" and isinstance(expected, str) and isinstance(got, str):
        same = next((k for k, c in enumerate(expected) if got[k : k + 1] != c), len(expected))
        at = max(same - 10, 0)
        return Difference(place, f"{show(expected[at:])} at {at}", f"{show(got[at:])} at {at}")
    form = " (a float is 16 lower-case hex digits)" if is_float(expected, wrong.key) else ""
    return Difference(place, show(expected), "nothing" if got is None else show(got) + form)


def _meaning(sizes: Sequence[int] | None, key: str, index: int) -> str:
    try:
        n_w, n_b = parameter_counts(sizes or [])
    except (TypeError, ValueError):
        return ""
    if sizes and index < (n_w if key in WEIGHT_BUFFERS else n_b if key in BIAS_BUFFERS else 0):
        return f" ({locate(sizes, index, key in WEIGHT_BUFFERS)})"
    return " (row {}, unit {})".format(*divmod(index, sizes[-1])) if sizes and key in BY_ROW else ""
