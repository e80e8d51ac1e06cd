"""Numbers as people write them: with either decimal mark, and perhaps in groups of three."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ..checks import show

MARKS = {"point": ".", "comma": ","}

_PLAIN = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_SPELLINGS = {
    mark: re.compile(
        rf"([+-]?)(?=[{mark}]?[0-9])"
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '’\u00a0\u202f][0-9]{{3}})+)"
        rf"(?:[{mark}]([0-9]*))?([eE][+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}


def readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes sense of it."""
    found = {}
    for mark, spelling in _SPELLINGS.items():
        if match := spelling.fullmatch(text.replace("\u2212", "-")):
            sign, whole, fraction, exponent = match.groups("")
            found[mark] = float(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    return found


def is_number(text: str) -> bool:
    return bool(_PLAIN.fullmatch(text) or readings(text))


def evident_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells of only one reading show: 0,5 is such a cell, and 1,234 is not."""
    options = (readings(cell) for cell in cells if "." in cell or "," in cell)
    votes = Counter(mark for option in options if len(option) == 1 for mark in option)
    if votes["."] == votes[","]:
        return None
    return "." if votes["."] > votes[","] else ","


@dataclass(frozen=True)
class NumberStyle:
    mark: str | None = "."  # None if the table gives no clue
    stated: bool = False  # by the user, which makes the other mark a thousands separator

    def parse(self, text: str) -> float:
        """The one thing that `text` can mean, or a ValueError that says why there is none."""
        if self.mark == "." and _PLAIN.fullmatch(text):
            return float(text)
        options = readings(text)
        if not options:
            raise ValueError(f"{show(text)} is not a number; correct it")
        if len(options) == 2 and options["."] != options[","]:
            if self.mark is None or not (self.stated or self.mark in text):
                raise ValueError(
                    f"{show(text)} is ambiguous: it is {options['.']:g} with --decimal point "
                    f"and {options[',']:g} with --decimal comma; say which"
                )
        elif self.mark is None:
            return options.popitem()[1]
        elif self.mark not in options:
            raise ValueError(
                f"{show(text)} does not use the table's decimal mark, {self.mark!r}; "
                "correct it, or set the mark with --decimal"
            )
        return options[self.mark]
