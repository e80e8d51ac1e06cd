"""The words that mark a row as a summary of others."""

from __future__ import annotations

import re
from collections.abc import Iterable

LABELS = "((sub|grand)[- ]?)?(totals?|totale|sum|summe|gesamt|average|avg|mean|all)"
SUMMARY = re.compile(rf"(?<![^\0 ]){LABELS}(?![^\0 :])")
STATISTIC = re.compile(
    rf"({LABELS}|median|m(in|ax)(imum)?|std\.? ?(dev)?|st\.? ?dev|sd|count)[.:]?", re.IGNORECASE
)


def is_labelled(cells: Iterable[object]) -> bool:
    """Whether a word such as "Total" stands among cells that should be numbers or dates. That is
    all that can be told of a row in a stream."""
    return any(isinstance(c, str) and c[:1].isalpha() and STATISTIC.fullmatch(c) for c in cells)
