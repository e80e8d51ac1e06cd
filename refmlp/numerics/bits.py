"""Floats as 64-bit patterns, and the buffers that hold them."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterable, Sequence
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
    return array("d", [0.0]) * count


def buffer_of(values: Sequence[float]) -> Buffer:
    """The same as array("d", values), in a quarter of the time."""
    return array("d", struct.pack(f"{len(values)}d", *values))


def wrap_int64(value: int) -> int:
    """The signed integer with the same low 64 bits."""
    return ((value - INT64_MIN) & MASK64) + INT64_MIN


def to_hex(x: float) -> str:
    """The pattern as 16 hex digits, most significant first."""
    return struct.pack(">d", x).hex()


def from_hex(digits: str) -> float:
    x: float = struct.unpack(">d", bytes.fromhex(digits))[0]
    return x


def hex_list(values: Iterable[float]) -> list[str]:
    return [to_hex(x) for x in values]


def signed_patterns(values: Iterable[float]) -> list[int]:
    """Each pattern as a signed integer, which is how NURL's files hold floats."""
    return array("q", array("d", values).tobytes()).tolist()


def ulps_apart(x: float, y: float) -> int | None:
    """How many steps between neighbouring doubles lead from x to y. Both zeros are one place.

    None unless both are finite.
    """
    if not (isfinite(x) and isfinite(y)):
        return None
    a, b = (p if p >= 0 else INT64_MIN - p for p in signed_patterns([x, y]))
    return abs(a - b)
