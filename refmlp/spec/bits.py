"""Floats, their bit patterns, and 64-bit integers.

B1: a float is an IEEE 754 binary64 number. Each + − × / √ rounds once, to nearest with ties to
even, and an overflow gives an infinity. Nothing is fused, reordered or compensated.
B2: subnormal numbers are kept, and no result is held in a wider format.
The pattern of a computed NaN is not specified.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable
from math import isfinite
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    Buffer = array[float]
else:
    Buffer = array

INT64_MIN = -(1 << 63)
INT64_MAX = (1 << 63) - 1
MASK64 = (1 << 64) - 1


def zeros(count: int) -> Buffer:
    """B1, B2: a buffer of C doubles, all +0."""
    return array("d", [0.0]) * count


def all_finite(values: Iterable[float]) -> bool:
    return all(map(isfinite, values))


def wrap_int64(value: int) -> int:
    """The signed integer with the same low 64 bits."""
    return ((value - INT64_MIN) & MASK64) + INT64_MIN


def signed_patterns(values: Iterable[float]) -> list[int]:
    """B3: each float's 64 bits, read as a two's complement integer."""
    return array("q", array("d", values).tobytes()).tolist()


def floats_of(patterns: Iterable[int]) -> Buffer:
    """The way back. Through bytes, since passing a signalling NaN as a float may quieten it."""
    return array("d", array("q", patterns).tobytes())


def round_half_up(x: float) -> int:
    """The integer nearest to x ≥ 0, halves away from zero: C's round, not Python's."""
    whole = int(x)
    return whole + 1 if x - whole >= 0.5 else whole
