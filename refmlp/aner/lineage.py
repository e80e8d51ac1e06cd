"""The training state of a fitted classifier: where it came from, and what it has seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..spec.classifier_fit import Outcome, Schedule
from .membership import Membership
from .profile import Profile
from .topology import NeuralNetwork


@dataclass(frozen=True)
class DropoutSeed:
    value: int
    source: str  # "explicit", or "os"


@dataclass(frozen=True)
class PastFit:
    """One call of fit."""

    schedule: Schedule
    optimizer: str
    loss: str
    fingerprint: str  # of its training rows' source
    rows: int
    kept_epoch: int


@dataclass(frozen=True)
class Lineage:
    topology: NeuralNetwork
    profile: Profile
    named: bool  # False if the features are only x0, x1, …, and go by position
    standardize: bool
    dropout_seed: DropoutSeed | None
    fits: Sequence[PastFit]
    trained_on: Membership  # The scaling came from the first fit's rows, so they are among these.
    validated_on: Membership
    outcome: Outcome  # of the last fit
