"""NURL's min-max scaler (SPEC S1, S2)."""

from __future__ import annotations

from array import array
from collections.abc import MutableSequence, Sequence
from dataclasses import dataclass
from math import isfinite

from .. import checks
from ..errors import NotFiniteError
from ..numerics.bits import Buffer


@dataclass
class MinMax:
    n_cols: int
    lo: Buffer
    hi: Buffer


def minmax_fit(X: Sequence[float], n: int, d: int) -> MinMax:
    """Each column's least and greatest value. Of −0 and +0, the first one seen stays."""
    n, d = checks.integer("n", n, 1), checks.integer("d", d, 1)
    values = checks.matrix("X", X, n, d)
    lo, hi = values[:d], values[:d]
    for row in range(1, n):
        for c in range(d):
            x = values[row * d + c]
            if x < lo[c]:
                lo[c] = x
            if x > hi[c]:
                hi[c] = x
    return MinMax(d, lo, hi)


def minmax_apply(mm: MinMax, X: MutableSequence[float], n: int) -> None:
    """Scale n rows in place. After an error, X is unchanged."""
    d = checks.instance("mm", mm, MinMax).n_cols
    lo, hi = checks.matrix("mm.lo", mm.lo, 1, d), checks.matrix("mm.hi", mm.hi, 1, d)
    if not (isinstance(X, list) or (isinstance(X, array) and X.typecode == "d")):
        raise TypeError("X must be a list or an array('d'): anything else might round the results")
    values = checks.matrix("X", X, checks.integer("n", n, 0), d)
    for k, x in enumerate(values):
        row, c = divmod(k, d)
        values[k] = scale_value(x, lo[c], hi[c])
        if not isfinite(values[k]):
            raise NotFiniteError(
                f"X row {row}, column {c}: {x} scales to a value that is not finite"
            )
    X[:] = values


def scale_value(x: float, lo: float, hi: float) -> float:
    """Where x lies between lo and hi, unclamped. A constant column gives +0."""
    span = hi - lo
    return 0.0 if span == 0.0 else (x - lo) / span
