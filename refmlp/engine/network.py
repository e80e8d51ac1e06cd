"""A network's numbers, in NURL's flat layout (SPEC L1)."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from .. import checks
from ..numerics.bits import Buffer, zeros

MAX_LAYERS = 1_000
MAX_PARAMETERS = 10_000_000


@dataclass
class Mlp:
    """Layer l maps sizes[l] inputs to sizes[l + 1] outputs.

    Its weight from input i to output j is w[w_off[l] + j * sizes[l] + i], and that output's
    bias is b[b_off[l] + j]. One row's activations fill a scratch of n_a values, in which
    a_off[l] is where the inputs of layer l start.
    """

    n_layers: int
    sizes: list[int]
    w_off: list[int]
    b_off: list[int]
    a_off: list[int]
    n_w: int
    n_b: int
    n_a: int
    w: Buffer = field(repr=False)
    b: Buffer = field(repr=False)
    # Adam's first and second moments, shaped like w and b, and its count of steps.
    mw: Buffer = field(repr=False)
    vw: Buffer = field(repr=False)
    mb: Buffer = field(repr=False)
    vb: Buffer = field(repr=False)
    t: int


BUFFERS = ("w", "b", "mw", "vw", "mb", "vb")


@dataclass
class Sums:
    """Running totals over rows: a gradient sum for each parameter, and the loss."""

    w: Buffer
    b: Buffer
    loss: float


def zero_sums(m: Mlp, loss: float = 0.0) -> Sums:
    return Sums(zeros(m.n_w), zeros(m.n_b), loss)


def offsets(counts: Sequence[int]) -> list[int]:
    """Where each block starts when blocks of these sizes lie end to end, and then the total."""
    return [0, *accumulate(counts)]


def weight_counts(sizes: Sequence[int]) -> list[int]:
    return [n_in * n_out for n_in, n_out in zip(sizes, sizes[1:])]


def parameter_counts(sizes: Sequence[int]) -> tuple[int, int]:
    """How many weights, and how many biases."""
    return offsets(weight_counts(sizes))[-1], offsets(sizes[1:])[-1]


def checked_sizes(sizes: Any) -> list[int]:
    widths = checks.sequence("sizes", sizes)
    if not 2 <= len(widths) <= MAX_LAYERS + 1:
        raise ValueError(f"sizes must list from 2 to {MAX_LAYERS + 1} widths, not {len(widths)}")
    widths = [checks.integer(f"sizes[{k}]", width, 1) for k, width in enumerate(widths)]
    n_w, n_b = parameter_counts(widths)
    if n_w + n_b > MAX_PARAMETERS:
        raise ValueError(f"sizes need {n_w + n_b:,} parameters; the limit is {MAX_PARAMETERS:,}")
    return widths


def network(sizes: Sequence[int], w: Buffer, b: Buffer) -> Mlp:
    """A network around these parameters, with a fresh optimiser."""
    *w_off, n_w = offsets(weight_counts(sizes))
    *b_off, n_b = offsets(sizes[1:])
    *a_off, n_a = offsets(sizes)
    moments = zeros(n_w), zeros(n_w), zeros(n_b), zeros(n_b)
    return Mlp(len(sizes) - 1, list(sizes), w_off, b_off, a_off, n_w, n_b, n_a, w, b, *moments, 0)


def copy_of(m: Mlp) -> Mlp:
    buffers: dict[str, Any] = {name: array("d", getattr(m, name)) for name in BUFFERS}
    return replace(m, **buffers)


def is_finite(m: Mlp) -> bool:
    return all(checks.all_finite(getattr(m, name)) for name in BUFFERS)


def layer_spans(m: Mlp, layer: int) -> tuple[slice, slice]:
    """Where a layer's weights lie in w, and its biases in b."""
    w0, b0, n_out = m.w_off[layer], m.b_off[layer], m.sizes[layer + 1]
    return slice(w0, w0 + n_out * m.sizes[layer]), slice(b0, b0 + n_out)


def locate(sizes: Sequence[int], index: int, is_weight: bool) -> str:
    """An index into w or b, in words. Everything counts from 0."""
    starts = offsets(weight_counts(sizes) if is_weight else sizes[1:])
    layer = max(k for k, start in enumerate(starts[:-1]) if start <= index)
    if not is_weight:
        return f"layer {layer}, unit {index - starts[layer]}"
    unit, source = divmod(index - starts[layer], sizes[layer])
    return f"layer {layer}, unit {unit}, input {source}"
