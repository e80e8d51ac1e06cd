"""Powers of Adam's β without `pow`, whose last bit differs between platforms.

A number is carried as a pair of doubles, high + low, which keeps about 106 bits. That is
enough for the rounded result to be the exact one at every step, and the tests check each.
"""

from __future__ import annotations

Pair = tuple[float, float]

# From here on, 1 − βᵗ is the constant 1 for both of Adam's β, in both precisions.
SETTLED = 40_000


def power(beta: float, t: int) -> float:
    """A2: βᵗ rounded once, by square and multiply, for as long as it matters to 1 − βᵗ."""
    if t >= SETTLED:
        return 0.0
    result = (1.0, 0.0)
    square = (beta, 0.0)
    while t > 0:
        if t & 1:
            result = _times(result, square)
        square = _times(square, square)
        t >>= 1
    return result[0]


def _times(x: Pair, y: Pair) -> Pair:
    """Dekker's product: halves of 26 bits multiply exactly, which recovers the rounding error."""
    product = x[0] * y[0]
    x_high, x_low = _split(x[0])
    y_high, y_low = _split(y[0])
    error = (((x_high * y_high - product) + x_high * y_low) + x_low * y_high) + x_low * y_low
    error += x[0] * y[1] + x[1] * y[0]
    high = product + error
    return high, error - (high - product)


def _split(x: float) -> Pair:
    scaled = 134217729.0 * x  # 2²⁷ + 1
    high = scaled - (scaled - x)
    return high, x - high
