"""Arithmetic that refmlp must not do, for the edits to call."""

from __future__ import annotations

import json
import math
import pkgutil
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cache

from ...floats import from_hex
from ...spec.bits import INT64_MAX, all_finite, wrap_int64
from ...spec.classifier import add_up
from ...spec.float32 import f32
from ...spec.mlp import Mlp
from ...spec.powers import SETTLED, power


def total(start: float, terms: Sequence[float]) -> float:
    return add_up(terms, float, start)


def fma(x: float, y: float, z: float) -> float:
    """x × y + z, rounded once."""
    plain = x * y + z
    if x == 0.0 or y == 0.0 or not all_finite([x, y, z, plain]):
        return plain
    return float(Fraction(x) * Fraction(y) + Fraction(z))


def neumaier(terms: Sequence[float]) -> float:
    """The compensated sum of Python 3.12."""
    running, lost = 0.0, 0.0
    for term in terms:
        new = running + term
        lost += (running - new) + term if abs(running) >= abs(term) else (term - new) + running
        running = new
    return running + lost if all_finite([lost]) else running


def kahan(terms: Sequence[float]) -> float:
    running, lost = 0.0, 0.0
    for term in terms:
        new = running + (term - lost)
        lost, running = (new - running) - (term - lost), new
    return running


def lanes(terms: Sequence[float], count: int) -> float:
    """Interleaved partial sums, as in a vectorised loop."""
    return total(0.0, [total(0.0, terms[lane::count]) for lane in range(count)])


def unit_sum(m: Mlp, layer: int, unit: int, a: Sequence[float]) -> float:
    """A unit's sum before its ReLU, found again from the layer's inputs."""
    n_in = m.sizes[layer]
    weights, inputs = m.w[m.w_off[layer] + unit * n_in :][:n_in], a[m.a_off[layer] :]
    return total(m.b[m.b_off[layer] + unit], [w * x for w, x in zip(weights, inputs)])


def single(x: float) -> float:
    return f32(x)


def platform_function(name: str) -> Callable[[float], float]:
    """This machine's own exp, log or tanh, which a backend beside it is likely to have called."""

    def function(x: float) -> float:
        try:
            return float(getattr(math, name)(x))
        except OverflowError:
            return math.inf
        except ValueError:
            return -math.inf if x == 0.0 else math.nan

    return function


def flushed(x: float) -> float:
    return math.copysign(0.0, x) if abs(x) < 2.2250738585072014e-308 else x


def signed(word: int) -> int:
    return wrap_int64(word)


def through_double(value: int) -> int:
    return min(int(float(value)), INT64_MAX)


def as_javascript_prints(value: int) -> int:
    """The shortest digits that identify the double, padded with zeros."""
    return int(Decimal(repr(float(value))))


def nearest_even(x: float) -> int:
    whole = int(x)
    return whole + (x - whole > 0.5 or (x - whole == 0.5 and whole % 2 == 1))


def running_product(beta: float, t: int) -> float:
    return _running_products(beta)[min(t, SETTLED)]


@cache
def _running_products(beta: float) -> list[float]:
    products = [1.0]
    for _ in range(SETTLED):
        products.append(products[-1] * beta)
    return products


def recorded_pow(runtime: str, beta: float, t: int) -> float:
    recorded = _recorded()[runtime].get(repr(beta), {}).get(str(t))
    return from_hex(recorded) if recorded else power(beta, t)


@cache
def _recorded() -> dict[str, dict[str, dict[str, str]]]:
    """By runtime, β and t: each power that changes 1 − βᵗ. See scripts/record_pow.py."""
    return dict(json.loads(pkgutil.get_data(__package__, "recorded_pow.json") or b""))
