"""Finding the first place where an answer departs from the right one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

from ..checks import show
from ..documents import HEX_FLOAT
from ..engine.layout import locate
from ..floats import from_hex, ulps_apart
from ..spec.shapes import parameter_counts
from .cases import Json

# Under the profile "close", a float may be off by this share of the largest magnitude in its
# buffer. SPEC.md gives the reasons.
TOLERANCES = {"double": 1e-10, "single": 1e-4}

WEIGHT_BUFFERS = ("w", "gw", "mw", "vw")
BIAS_BUFFERS = ("b", "gb", "mb", "vb")
BY_ROW = ("outputs", "logits", "probabilities")
NOT_FLOATS = ("integers", "text")  # strings that could pass for 16 hex digits


@dataclass(frozen=True)
class Difference:
    place: str
    expected: str
    got: str
    ulps: int | None = None  # between two finite floats
    allowed: float | None = None  # under a tolerance


def first_difference(
    given: Json, expected: Json, got: Json, tolerance: float | None = None
) -> Difference | None:
    """None if `got` is right. Keys that `expected` lacks are ignored."""
    if _ending(expected) != _ending(got):
        return Difference("the outcome", _ending(expected), _ending(got))
    return next(_Walk(given, tolerance).fields(expected, got), None)


def float_difference(place: str, x: str, y: str, allowed: float | None = None) -> Difference:
    """Between two floats in hex."""
    a, b = from_hex(x), from_hex(y)
    return Difference(place, f"{a!r:24} {x}", f"{b!r:24} {y}", ulps_apart(a, b), allowed)


def _ending(output: Json) -> str:
    if output.get("refused") is True:
        return "a refusal"
    if output.get("diverged") is not None:
        return f"divergence in epoch {show(output['diverged'])}"
    return "a result"


def _is_float(value: Any, key: str) -> bool:
    return key not in NOT_FLOATS and isinstance(value, str) and bool(HEX_FLOAT.fullmatch(value))


def _largest(values: Sequence[Any], key: str) -> float:
    magnitudes = (abs(from_hex(value)) for value in values if _is_float(value, key))
    return max(filter(isfinite, magnitudes), default=0.0)


class _Walk:
    def __init__(self, given: Json, tolerance: float | None) -> None:
        self.tolerance = tolerance
        sizes = given.get("sizes")
        usable = isinstance(sizes, list) and all(type(n) is int and n > 0 for n in sizes)
        self.sizes: list[int] = list(sizes or []) if usable else []

    def fields(self, expected: Json, got: Json, within: str = "") -> Iterator[Difference]:
        """In the order of the expected output, which is the order of computation."""
        for key, value in expected.items():
            if isinstance(value, list) and isinstance(got.get(key), list):
                yield from self._list(value, got[key], within, key)
            elif difference := self._value(value, got.get(key), key, self._allowed([value], key)):
                yield replace(difference, place=within + key)

    def _list(
        self, expected: list[Any], got: list[Any], within: str, key: str
    ) -> Iterator[Difference]:
        allowed = self._allowed(expected, key)
        for k, (ours, theirs) in enumerate(zip(expected, got)):
            if isinstance(ours, dict) and isinstance(theirs, dict):
                # A record of one moment, which its first field names: "epoch 3" or "step 12".
                moment = "".join(f"{name} {ours[name]}, " for name in list(ours)[:1])
                yield from self.fields(ours, theirs, within + moment)
            elif difference := self._value(ours, theirs, key, allowed):
                meaning = self._meaning(key, k, len(expected))
                yield replace(difference, place=f"{within}{key}[{k}]{meaning}")
        if len(expected) != len(got):
            yield Difference(f"{within}the length of {key}", str(len(expected)), str(len(got)))

    def _allowed(self, buffer: Sequence[Any], key: str) -> float | None:
        return None if self.tolerance is None else self.tolerance * _largest(buffer, key)

    def _value(self, expected: Any, got: Any, key: str, allowed: float | None) -> Difference | None:
        if type(expected) is type(got) and expected == got:
            return None
        if _is_float(expected, key) and _is_float(got, key):
            near = allowed is not None and abs(from_hex(expected) - from_hex(got)) <= allowed
            return None if near else float_difference("", expected, got, allowed)
        if key == "text" and isinstance(expected, str) and isinstance(got, str):
            same = next((k for k, c in enumerate(expected) if got[k : k + 1] != c), len(expected))
            at = max(same - 10, 0)
            return Difference("", f"{show(expected[at:])} at {at}", f"{show(got[at:])} at {at}")
        form = " (a float is 16 lower-case hex digits)" if _is_float(expected, key) else ""
        return Difference("", show(expected), "nothing" if got is None else show(got) + form)

    def _meaning(self, key: str, index: int, length: int) -> str:
        try:
            n_w, n_b = parameter_counts(self.sizes)
        except ValueError:
            return ""
        if (key in WEIGHT_BUFFERS and length == n_w) or (key in BIAS_BUFFERS and length == n_b):
            return f" ({locate(self.sizes, index, key in WEIGHT_BUFFERS)})"
        if key in BY_ROW:
            return " (row {}, unit {})".format(*divmod(index, self.sizes[-1]))
        return ""
