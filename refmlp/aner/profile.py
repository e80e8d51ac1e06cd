"""Execution profiles: device, precision and policy."""

from __future__ import annotations

from dataclasses import dataclass

from .. import checks
from ..spec.classifier import ROUNDING

DEVICES = ("cpu", "auto", "cuda", "mps")
POLICIES = ("preserve", "adapt", "fast")


@dataclass(frozen=True)
class Profile:
    """What was asked for. The two properties say what that comes to here."""

    device: str = "cpu"
    precision: str = "Float64"
    policy: str = "preserve"

    def __post_init__(self) -> None:
        if checks.choice("device", self.device, DEVICES) not in ("cpu", "auto"):
            raise ValueError(
                f"the device {self.device} is unavailable: refmlp runs on the cpu only"
            )
        checks.choice("precision", self.precision, ROUNDING)
        checks.choice("policy", self.policy, POLICIES)

    @property
    def effective_device(self) -> str:
        return "cpu"

    @property
    def effective_precision(self) -> str:
        """The cpu has Float64, so "adapt" never needs to give it up."""
        return "Float32" if self.policy == "fast" else self.precision

    def __str__(self) -> str:
        asked = f"{self.device}, {self.precision}, {self.policy}"
        return f"{self.effective_device}, {self.effective_precision} (asked for {asked})"


_session = Profile()


def configure(device: str = "cpu", precision: str = "Float64", policy: str = "preserve") -> Profile:
    """Set the profile that plans made from now on will capture."""
    global _session
    _session = Profile(device, precision, policy)
    return _session


def execution() -> Profile:
    return _session
