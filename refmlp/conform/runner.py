"""Putting cases to a backend, and judging the run as a whole."""

from __future__ import annotations

import json
import traceback
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from ..checks import show
from .cases import Case, Json
from .compare import Difference, first_difference
from .protocol import Backend, BackendFault, Unsupported

MAX_FAULTS_IN_A_ROW = 3

PASSED, WRONG, UNSUPPORTED, FAULT, NOT_RUN = "passed", "wrong", "unsupported", "fault", "not run"


@dataclass
class Result:
    case: Case
    status: str
    got: Json = field(default_factory=dict, repr=False)
    difference: Difference | None = None
    message: str = ""
    stderr: str = ""
    hung: bool = False
    known: bool = False  # listed as a known failure

    @property
    def answered(self) -> bool:
        return self.status in (PASSED, WRONG)

    @property
    def acceptable(self) -> bool:
        """A known failure must really fail, so that the list cannot go stale."""
        return self.status != NOT_RUN and (self.status == PASSED) != self.known


def run_case(backend: Backend, case: Case, tolerance: float | None) -> Result:
    try:
        got = backend(case.op, case.input)
    except Unsupported as reason:
        return Result(case, UNSUPPORTED, message=str(reason))
    except BackendFault as fault:
        return Result(case, FAULT, message=str(fault), stderr=fault.stderr, hung=fault.hung)
    difference = first_difference(case.input, case.output, got, tolerance)
    if difference is None:
        return Result(case, PASSED)
    return Result(case, WRONG, got, difference)


def run_cases(
    backend: Backend, cases: Iterable[Case], tolerance: float | None, known: Collection[str] = ()
) -> list[Result]:
    """Every case's result. A backend that hangs, or keeps failing to answer, is given up on."""
    results, faults = [], 0
    for case in cases:
        if faults >= MAX_FAULTS_IN_A_ROW:
            results.append(Result(case, NOT_RUN))
            continue
        result = run_case(backend, case, tolerance)
        result.known = case.name in known
        results.append(result)
        if result.status != FAULT:
            faults = 0
        elif not result.known:
            faults += MAX_FAULTS_IN_A_ROW if result.hung else 1
    return results


def check_known_failures(names: Collection[str], cases: Sequence[Case]) -> None:
    for name in sorted(set(names).difference(case.name for case in cases)):
        raise ValueError(f"the known failures list {show(name)}, but no case has that name")


def in_process(function: Backend) -> Backend:
    """A Python function, given only what the protocol would give it, and held to the same."""

    def backend(op: str, given: Json) -> Json:
        try:
            output = json.loads(json.dumps(function(op, json.loads(json.dumps(given)))))
        except Unsupported:
            raise
        except Exception as error:
            raise BackendFault(f"the backend raised {error!r}", traceback.format_exc()) from None
        if not isinstance(output, dict):
            raise BackendFault(f"the backend returned {show(output)}, which is not a dict")
        return output

    return backend
