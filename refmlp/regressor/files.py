"""NURL's two file formats, byte for byte (SPEC P1, P2)."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TypeVar

from .. import checks
from ..documents import Field, parse_json
from ..engine.network import Mlp, checked_sizes, network, parameter_counts
from ..numerics.bits import signed_patterns
from .api import check_network
from .scaler import MinMax

T = TypeVar("T")


def mlp_save(m: Mlp) -> str:
    """The sizes, weights and biases as JSON. The optimiser's state is not saved."""
    check_network(m)
    return _compact(sizes=m.sizes, w=signed_patterns(m.w), b=signed_patterns(m.b))


def mlp_load(src: str) -> Mlp | None:
    """The network in mlp_save's text, with a fresh optimiser, or None if it is malformed."""
    return _or_none(read_mlp, src)


def minmax_save(mm: MinMax) -> str:
    checks.instance("mm", mm, MinMax)
    return _compact(n_cols=mm.n_cols, lo=signed_patterns(mm.lo), hi=signed_patterns(mm.hi))


def minmax_load(src: str) -> MinMax | None:
    """The scaler in minmax_save's text, or None if it is malformed."""
    return _or_none(read_minmax, src)


def read_mlp(document: Field) -> Mlp:
    sizes = checked_sizes(document["sizes"].integers(1))
    n_w, n_b = parameter_counts(sizes)
    return network(sizes, document["w"].signed_buffer(n_w), document["b"].signed_buffer(n_b))


def read_minmax(document: Field) -> MinMax:
    d = document["n_cols"].integer(1)
    return MinMax(d, document["lo"].signed_buffer(d), document["hi"].signed_buffer(d))


def _compact(**fields: object) -> str:
    return json.dumps(fields, separators=(",", ":"))


def _or_none(read: Callable[[Field], T], src: str) -> T | None:
    checks.instance("src", src, str)
    try:
        return read(Field(parse_json(src)))
    except ValueError:
        return None
