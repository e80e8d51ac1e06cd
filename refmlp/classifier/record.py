"""Everything that a fitted classifier retains, which is also what its checkpoint holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..engine.design import Design
from .data import Schema
from .fitting import Outcome, Schedule
from .membership import Membership
from .profile import Profile
from .scaling import Scaling
from .topology import NeuralNetwork


@dataclass(frozen=True)
class DropoutSeed:
    value: int
    source: str  # "explicit", or "os"


@dataclass(frozen=True)
class PastFit:
    """One call of fit in a model's lineage."""

    schedule: Schedule
    optimizer: str
    loss: str
    fingerprint: str  # of its training rows' source
    rows: int
    kept_epoch: int


@dataclass(frozen=True)
class Record:
    topology: NeuralNetwork
    profile: Profile
    schema: Schema
    standardize: bool
    scaling: Scaling
    dropout_seed: DropoutSeed | None
    fits: Sequence[PastFit]
    trained_on: Membership  # The scaling came from the first fit's rows, so they are among these.
    validated_on: Membership
    outcome: Outcome  # of the last fit

    def design(self) -> Design:
        return Design(self.topology.stages_by_layer(), self.scaling.precision, self.fits[-1].loss)
