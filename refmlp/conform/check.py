"""Checking a Python backend in this process."""

from __future__ import annotations

from collections.abc import Sequence

from .. import checks
from ..floats import check_float_environment
from .cases import PROFILES, Case, select, vectors
from .compare import TOLERANCES
from .protocol import Backend
from .report import Report, make_report
from .runner import check_known_failures, in_process, run_cases


def check(
    backend: Backend,
    *,
    profile: str = "exact",
    precision: str = "double",
    groups: Sequence[str] = (),
    without: Sequence[str] = (),
    names: Sequence[str] = (),
    known_failures: Sequence[str] = (),
    cases: Sequence[Case] | None = None,
) -> Report:
    """Run `backend(op, input) -> output` on the vectors, or on `cases`.

    Use it as `assert report.passed, report.text()`.
    """
    tolerance = tolerance_of(profile, precision)
    check_float_environment()
    every = vectors() if cases is None else cases
    known = checks.names("known_failures", known_failures)
    check_known_failures(known, every)
    filters = {"groups": groups, "without": without, "names": names}
    chosen = select(every, profile, *(checks.names(*item) for item in filters.items()))
    results = run_cases(in_process(backend), chosen, tolerance, known)
    options = "" if tolerance is None else f", profile={profile!r}, precision={precision!r}"
    options += "" if cases is None else ", cases=cases"
    return make_report(
        results, profile, tolerance, lambda case: f"check(backend, names=[{case.name!r}]{options})"
    )


def tolerance_of(profile: str, precision: str) -> float | None:
    checks.choice("precision", precision, TOLERANCES)
    if checks.choice("profile", profile, PROFILES) == "close":
        return TOLERANCES[precision]
    if precision != "double":
        raise ValueError("a precision goes with the profile close; exact has no tolerance")
    return None
