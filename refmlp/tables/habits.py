"""What only a whole column can show about its cells: the scale of a unit, a clock or a year."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from math import floor
from typing import Any

from ..runtime import Record, show
from ..spec.mlp import Floats
from .store import Cells
from .ways import is_dotted

YEAR = 31_556_952.0  # seconds, on average
CLOCK = re.compile(r"([0-9]+):[0-9]{2}(:[0-9]{2})?")
# Units whose letter case changes their size: mW is not MW, and Mb/s is not MB/s.
CASED = re.compile(r"m(w|wh|pa|j)|[kmgt]b(/s|p)")
CASED_LETTER = re.compile(r"(?i)m(?=w|pa|j)|b(?=/s|ps)")


def other_scales(unit: str, cells: Cells, values: Floats) -> Iterator[tuple[int, str]]:
    """Each row, from 0, whose number may be on another scale than the column's, and why."""
    if unit == "%":
        marked = sorted(abs(x) for text, x in zip(cells, values) if "%" in text and x == x)
        if not marked or _middle(marked) < 5.0:
            return
        for row, (text, x) in enumerate(zip(cells, values)):
            if "%" not in text and 0.0 < abs(x) < 1.0:
                yield row, f"{show(text)} is ambiguous among percentages; write it with its % sign"
    elif CASED.fullmatch(unit):
        letters = [(found := CASED_LETTER.search(text)) and found[0] for text in cells]
        usual = Counter(filter(None, letters)).most_common(1)
        for row, (text, letter) in enumerate(zip(cells, letters)):
            if letter and letter != usual[0][0]:
                problem = f"{show(text)} has {letter} where the column's unit has {usual[0][0]}"
                yield row, f"{problem}, which is another size; use one unit"


def date_habits(texts: Sequence[str], values: Floats, way: str | None) -> dict[str, Any]:
    """The keys of a date's `reading` beside its way, from some of its texts and all its values."""
    habits = {
        "dotted": way == "mdy" and any(map(is_dotted, texts)),
        "minutes": _counts_minutes(texts),
        "first_year": not re.search("[0-9]{4}", " ".join(texts)) and _first_year(values),
    }
    return {key: value for key, value in habits.items() if value}


def year_first(seconds: float) -> str:
    """A date and time in a spelling that no habit or order can change."""
    return str(datetime(1970, 1, 1) + timedelta(seconds=seconds))


def habit_notes(reading: Record) -> Iterator[str]:
    if reading.get("minutes"):
        yield "Times of two parts are minutes and seconds"
    if first := reading.get("first_year"):
        yield f"Years of two digits run from {first} to {first + 99}"


def _counts_minutes(texts: Sequence[str]) -> bool:
    """As race times do, where 59:50 stands beside 1:00:10."""
    clocks = [clock for clock in map(CLOCK.fullmatch, texts) if clock]
    short = sorted(float(clock[1]) for clock in clocks if not clock[2])
    long = sorted(float(clock[1]) for clock in clocks if clock[2])
    return bool(short and long) and short[-1] > 24.0 and _middle(short) > 4.0 * _middle(long)


def _first_year(seconds: Floats) -> int | None:
    """Years that run on from 68 to 69, as births do, break at their widest gap instead."""
    years = sorted({1970 + floor(x / YEAR) for x in seconds if x == x})
    gap, after = max(((b - a, b) for a, b in zip(years, years[1:])), default=(0, 0))
    runs_on = years and years[0] + 100 - years[-1] <= min(10, gap - 1)
    return after - 100 - (gap - 1) // 2 if runs_on else None


def _middle(ranked: Floats) -> float:
    return ranked[len(ranked) // 2]
