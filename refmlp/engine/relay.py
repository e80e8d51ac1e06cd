"""Sharing a batch among processes without changing a bit.

Adding up per-worker partial sums would round differently. So each process makes the passes for
its own run of rows, all at the same time, and then the running sums travel through the processes
in row order, a layer at a time. The caller takes the last run, so the sums end where Adam is:

    worker 2  ──sums──▶  worker 1  ──sums──▶  caller
    first rows                                last rows
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..numerics.bits import Buffer
from ..numerics.standardize import total
from .network import Mlp, Sums, layer_spans, network, zero_sums
from .seam import LocalEngine

Receive = Callable[[], Any]
Send = Callable[[Any], None]


@dataclass
class Share(ABC):
    """A worker's part of a call: some rows, and the current parameters."""

    sizes: Sequence[int]
    w: Buffer
    b: Buffer
    rows: Sequence[int]

    def network(self) -> Mlp:
        return network(self.sizes, self.w, self.b)

    @abstractmethod
    def work(self, engine: LocalEngine, receive: Receive, send: Send, reply: Send) -> None:
        """`receive` and `send` reach the neighbours in the relay, and `reply` the caller."""


@dataclass
class OutputShare(Share):
    def work(self, engine: LocalEngine, receive: Receive, send: Send, reply: Send) -> None:
        reply(list(engine.outputs(self.network(), self.rows)))


@dataclass
class BatchShare(Share):
    start: Sums | None  # The worker with the first rows starts from the caller's sums.

    def work(self, engine: LocalEngine, receive: Receive, send: Send, reply: Send) -> None:
        m = self.network()
        if self.start is None:
            take_turn(engine, m, self.rows, zero_sums(m), receive, send)
        else:
            take_turn(engine, m, self.rows, self.start, None, send)


def take_turn(
    engine: LocalEngine,
    m: Mlp,
    rows: Sequence[int],
    sums: Sums,
    receive: Receive | None,
    send: Send | None,
) -> None:
    """Add these rows to the sums as they come by. The two ends of the relay lack a neighbour."""
    passes = engine.passes(m, rows)
    # The first process sends each layer as early as it can. The others would only wait for
    # that, so they finish their whole backward pass first.
    layers = list(passes.layers) if receive else passes.layers
    if receive:
        sums.loss = receive()
    sums.loss = total(sums.loss, passes.loss_terms)
    if send:
        send(sums.loss)
    for layer, add_layer in zip(reversed(range(m.n_layers)), layers):
        weights, biases = layer_spans(m, layer)
        if receive:
            sums.w[weights], sums.b[biases] = receive()
        add_layer(sums)
        if send:
            send((sums.w[weights], sums.b[biases]))


def divide(rows: Sequence[int], parts: int) -> list[Sequence[int]]:
    """Consecutive runs of nearly equal length."""
    return [rows[len(rows) * k // parts : len(rows) * (k + 1) // parts] for k in range(parts)]
