"""exp and log with the bits of spec/elementary.py, and their series written out for speed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from math import floor, frexp, ldexp

from ..spec import elementary
from ..spec.elementary import INVERSE_LN2, LN2_HIGH, LN2_LOW, ROOT_HALF


def _written_out(series: Sequence[float]) -> Callable[[float], float]:
    expression = reduce(lambda inner, c: f"({inner} * x + {c!r})", series[1:], repr(series[0]))
    function: Callable[[float], float] = eval(f"lambda x: {expression}")
    return function


_exp_series, _log_series = map(_written_out, (elementary.EXP_SERIES, elementary.LOG_SERIES))


def quick_exp(x: float) -> float:
    if not -700.0 < x < 700.0:
        return elementary.exp(x)
    k = floor((x * INVERSE_LN2) + 0.5)
    r = (x - (k * LN2_HIGH)) - (k * LN2_LOW)
    return ldexp(1.0 + (r + ((r * r) * _exp_series(r))), k)


def quick_log(x: float) -> float:
    if not 0.0 < x < 1e300:
        return elementary.log(x)
    m, k = frexp(x)
    if m < ROOT_HALF:
        m, k = 2.0 * m, k - 1
    f = m - 1.0
    s = f / (2.0 + f)
    return (k * LN2_HIGH) + (f - ((s * (f - (s * s) * _log_series(s * s))) - (k * LN2_LOW)))
