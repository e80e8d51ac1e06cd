"""Rounding to an integer or to binary32, and a probe of how this process rounds."""

from __future__ import annotations

from math import copysign, inf
from struct import pack, unpack

from ..errors import FloatEnvironmentError
from .bits import from_hex, to_hex


def round_half_up(x: float) -> int:
    """The integer nearest to x ≥ 0, halves away from zero. Python's `round` goes to even."""
    whole = int(x)
    return whole + 1 if x - whole >= 0.5 else whole


def f32(x: float) -> float:
    """The nearest binary32 number, as a Python float.

    A double has more than twice the bits, so + − × ÷ or √ on binary32 operands, rounded by this,
    gives exactly what binary32 hardware would.
    """
    try:
        rounded: float = unpack("<f", pack("<f", x))[0]
    except OverflowError:
        return copysign(inf, x)
    return rounded


def _add(x: str, y: str) -> str:
    # Operands arrive as patterns, so that no compiler can do the sum ahead of time.
    return to_hex(from_hex(x) + from_hex(y))


def check_float_environment() -> None:
    """Refuse to go on where a library or the hardware has changed the arithmetic (SPEC B2)."""
    one, after_one = "3ff0000000000000", "3ff0000000000001"
    quarter_ulp, over_half_ulp = "3c90000000000000", "3ca0000000000001"
    three_quarter_ulp, tiniest = "3ca8000000000000", "0000000000000001"
    if _add(tiniest, tiniest) != "0000000000000002":
        cause = "flush-to-zero is on, as after loading a library built with -ffast-math"
    elif _add(one, quarter_ulp) != one or _add(one, three_quarter_ulp) != after_one:
        cause = "the rounding mode is not round-to-nearest"
    elif _add(one, over_half_ulp) != after_one:
        cause = "results are rounded twice, as on the x87 unit; use a Python built for SSE2"
    else:
        return
    raise FloatEnvironmentError(f"this process cannot give refmlp's exact results: {cause}")
