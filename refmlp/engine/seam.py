"""The seam between a training loop and its arithmetic.

An engine is bound to one job's data, and turns weights and row numbers into outputs or sums.
All engines give the same bits. The one freedom is in a run that has overflowed: where one
engine's sums hold an infinity or NaN, so do another's, but not always in the same places.
Either way the epoch ends in the same divergence error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..numerics.bits import Buffer
from .design import Design
from .network import Mlp, Sums

Row = Sequence[float]


@dataclass(frozen=True)
class Job:
    """Row-major inputs and targets. Y may be empty if only outputs are wanted.

    Without a design the network is the regressor. With one, Y holds each row's class.
    """

    X: Buffer
    Y: Buffer
    design: Design | None = None


class Engine(Protocol):
    def outputs(self, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
        """The network's outputs for each of these rows."""

    def add_batch(self, m: Mlp, rows: Sequence[int], sums: Sums, update: int = 0) -> None:
        """Add these rows' losses and gradients to the running sums, in order.

        `update` numbers the batch, for dropout.
        """


@dataclass
class Passes:
    """The forward and backward passes of a run of rows, not yet added to any sum.

    Passes depend on no other row, so they can be made anywhere. Only the adding has an order.
    """

    add_losses: Callable[[float], float]  # from the running total to the new one
    # Last layer first: each function adds that layer's gradients to the sums.
    layers: Iterator[Callable[[Sums], None]]


class LocalEngine(Engine, Protocol):
    """An engine that does the arithmetic itself."""

    def passes(self, m: Mlp, rows: Sequence[int], update: int) -> Passes: ...


def run_length(m: Mlp) -> int:
    """How many rows to pass at once, so that memory does not grow with the batch."""
    return max(1, min(256, 1_000_000 // m.n_a))


def runs(rows: Sequence[int], length: int) -> Iterator[Sequence[int]]:
    return (rows[start : start + length] for start in range(0, len(rows), length))
