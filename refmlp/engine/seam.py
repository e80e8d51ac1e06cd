"""The seam between a training loop and its arithmetic.

An engine is bound to one job's data, and turns weights and row numbers into outputs or sums.
All engines give the same bits. The one freedom is in a run that has overflowed: where one
engine's sums hold an infinity or NaN, so do another's, but not always in the same places.
Either way the epoch ends in the same divergence error.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..numerics.bits import Buffer
from .network import Mlp, Sums

Row = Sequence[float]


@dataclass(frozen=True)
class Job:
    """Row-major inputs and targets. Y may be empty if only outputs are wanted."""

    X: Buffer
    Y: Buffer


class Engine(Protocol):
    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        """The network's outputs for each of these rows."""

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums) -> None:
        """Add these rows' losses and gradients to the running sums, in order."""
