"""What a diagnosis is made of."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..runner import Result
from ..seeded import AnyCase


@dataclass(frozen=True)
class Finding:
    """Something that the backend was seen to do."""

    kind: str
    title: str
    numbers: dict[str, Any] = field(default_factory=dict)
    evidence: str = ""
    remedy: str = ""
    mistake: str | None = None  # its name in the catalogue
    form: str = ""  # which variant of that mistake


@dataclass
class Diagnosis:
    """Of one failure, which leads its rung."""

    failure: Result
    # What must be sent first for it to fail again. None if that is not known.
    after: list[AnyCase] | None = None
    small: Result | None = None  # the smallest request found that fails too
    findings: list[Finding] = field(default_factory=list)


def spans(numbers: Iterable[int], most: int = 5) -> str:
    """As in "0, 4 to 7, 9"."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and number == runs[-1][1] + 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    words = [str(a) if a == b else f"{a} to {b}" for a, b in runs]
    return ", ".join(words if len(words) <= most else [*words[: most - 1], "…", words[-1]])
