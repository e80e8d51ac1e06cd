"""What an answer is held to: a profile, and under `close` a precision."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .. import checks
from .cases import PROFILES, Json
from .compare import Mismatch, ending, mismatches, relative_bounds
from .seeded import AnyCase, SeededCase

# Under the profile "close", a float may be off by this share of the largest magnitude in its
# buffer. SPEC.md gives the reasons.
TOLERANCES = {"double": 1e-10, "single": 1e-4}


@dataclass(frozen=True)
class Standard:
    profile: str = "exact"
    precision: str = "double"

    def __post_init__(self) -> None:
        checks.choice("precision", self.precision, TOLERANCES)
        if (
            checks.choice("profile", self.profile, PROFILES) == "exact"
            and self.precision != "double"
        ):
            raise ValueError("a precision goes with the profile close; exact has no tolerance")

    @property
    def exact(self) -> bool:
        return self.profile == "exact"

    @property
    def bits(self) -> int:
        return 53 if self.precision == "double" else 24

    def options(self) -> dict[str, str]:
        """Those that ask for this standard."""
        return {} if self.exact else {"profile": self.profile, "precision": self.precision}

    def __str__(self) -> str:
        return ", ".join(self.options().values()) or self.profile

    def can_judge(self, case: AnyCase) -> bool:
        return True

    def alike(self, one: Json, other: Json) -> bool:
        """Whether two answers differ by no more than rounding may make them."""
        bounds = relative_bounds(one, self.tolerance) if self.tolerance else None
        return next(mismatches(one, other, bounds), None) is None

    @property
    def tolerance(self) -> float | None:
        return None if self.exact else TOLERANCES[self.precision]

    def accepts(self, case: AnyCase, got: Json) -> bool:
        if isinstance(case, SeededCase) and self.exact:
            says_result = ending(got) == "a result" or {"refused", "diverged"} & set(case.keys)
            return bool(says_result) and case.has_output(got)
        return next(self.mismatches(case, got), None) is None

    def mismatches(self, case: AnyCase, got: Json) -> Iterator[Mismatch]:
        expected, tolerance = case.output, self.tolerance
        return mismatches(
            expected, got, relative_bounds(expected, tolerance) if tolerance else None
        )
