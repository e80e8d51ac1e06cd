"""Operations on bit patterns and the generator."""

from __future__ import annotations

from array import array
from math import sqrt

from ...documents import Field
from ...floats import hex_list
from ...spec.bits import signed_patterns, wrap_int64
from ...spec.rng import Rng
from ..cases import Json
from .fields import MAX_COUNT, Operation


def _bits(given: Field, _: str) -> Json:
    patterns = array("q", [item.int64() for item in given["integers"].items()])
    return {
        "integers": [str(pattern) for pattern in signed_patterns(given["floats"].buffer())],
        "floats": hex_list(array("d", patterns.tobytes())),
    }


def _arithmetic(given: Field, _: str) -> Json:
    xs = given["x"].finite_buffer()
    pairs = list(zip(xs, given["y"].finite_buffer(len(xs))))
    if any(y == 0.0 for _x, y in pairs):
        raise given["y"].error("must not hold a zero")
    return {
        "sum": hex_list(x + y for x, y in pairs),
        "product": hex_list(x * y for x, y in pairs),
        "quotient": hex_list(x / y for x, y in pairs),
        "root": hex_list(sqrt(abs(x)) for x in xs),
    }


def _next(given: Field, _: str) -> Json:
    rng, count = Rng(given["seed"].int64()), given["count"].integer(0, MAX_COUNT)
    return {"integers": [str(wrap_int64(rng.next())) for _k in range(count)]}


def _u01(given: Field, _: str) -> Json:
    rng, count = Rng(given["seed"].int64()), given["count"].integer(0, MAX_COUNT)
    return {"floats": hex_list(rng.u01() for _k in range(count))}


def _below(given: Field, _: str) -> Json:
    rng = Rng(given["seed"].int64())
    return {"draws": [rng.below(bound) for bound in given["bounds"].integers(1, 1 << 53)]}


def _shuffle(given: Field, _: str) -> Json:
    rng, order = Rng(given["seed"].int64()), list(range(given["n"].integer(0, MAX_COUNT)))
    for count in given["counts"].integers(0, len(order)):
        rng.shuffle(order, count)
    return {"order": order}


OPERATIONS: dict[str, Operation] = {
    "bits": _bits,
    "arithmetic": _arithmetic,
    "next": _next,
    "u01": _u01,
    "below": _below,
    "shuffle": _shuffle,
}
