"""What a network does besides its dense layers: the stages between them, and the loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Stage:
    kind: str  # an activation's name, or "dropout"
    probability: float = 0.0  # of dropping a unit
    position: int = 0  # among all of the network's stages, the dense ones included


@dataclass(frozen=True)
class Design:
    stages: Sequence[Sequence[Stage]]  # for each dense layer, those that follow it
    precision: str = "Float64"
    loss: str = "cross_entropy"
    dropout_seed: int = 0
    row_ids: Sequence[int] = ()  # of the job's training rows


def design_of(activations: Sequence[Sequence[str]], precision: str = "Float64") -> Design:
    """For a network without dropout, from the names of what follows each layer."""
    return Design([list(map(Stage, names)) for names in activations], precision)


def relu_layers(n_layers: int) -> list[list[str]]:
    """The regressor's: a ReLU after every layer but the last."""
    return [["relu"] for _ in range(n_layers - 1)] + [[]]
