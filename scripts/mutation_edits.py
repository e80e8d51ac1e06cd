"""A mutant, how it is named, and the changes that are the same in both languages."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOP_LEVEL = "(top)"

OPERATORS = {
    "+": ["-"], "-": ["+"], "*": ["/"], "/": ["*"], "//": ["*"], "%": ["*"],
    "<<": [">>"], ">>": ["<<"], "&": ["|"], "|": ["&"], "^": ["|"],
    "+=": ["-=", "="], "-=": ["+="], "*=": ["/="], "/=": ["*="], "^=": ["|="], ">>=": ["<<="],
    "<": ["<=", ">"], "<=": ["<", ">="], ">": [">=", "<"], ">=": [">", "<="],
    "==": ["!="], "!=": ["=="],
}  # fmt: skip
INVERSE = {"+": "-", "-": "+", "*": "/", "/": "*"}

# A function's name, where the old text starts and ends, and the new text.
Edit = tuple[str, int, int, str]


@dataclass(frozen=True)
class Mutant:
    path: str  # from the root
    function: str
    change: str  # the old and the new text, among their neighbours
    start: int
    end: int
    new: str

    @property
    def name(self) -> str:
        """It has no line number, so it outlasts edits elsewhere in the file."""
        return f"{self.path.rpartition('/')[2]} {self.function}: {self.change}"

    def applied(self, source: str, start: int = 0, end: int | None = None) -> str:
        return source[start : self.start] + self.new + source[self.end : end]


def source_of(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def named(path: str, edits: Iterable[Edit]) -> Iterator[Mutant]:
    source, seen = source_of(path), Counter[tuple[str, str]]()
    for function, start, end, new in sorted(set(edits), key=lambda edit: edit[1:]):
        before = source[source.rfind("\n", 0, start) + 1 : start]
        after = re.split(r"\n|  # | /\*", source[end:], maxsplit=1)[0]
        before, after = " ".join(before.split(" ")[-4:]), " ".join(after.split(" ")[:3])
        change = " ".join(f"{before}«{source[start:end]} → {new}»{after}".split())
        seen[function, change] += 1
        count = seen[function, change]
        yield Mutant(path, function, change + f" #{count}" * (count > 1), start, end, new)


def other_numbers(text: str, compared: bool) -> list[str]:
    """A constant's neighbours. A comparison cannot see the sign of a zero."""
    if text.startswith("0x"):
        return [hex(int(text, 16) ^ 1)]
    value = float(text) if re.search("[.e]", text) else int(text)
    if value > 1_000_000:  # In 1/13!, a change by one would show in few inputs out of 10¹⁰.
        return [repr(value * 2), repr(value // 2)]
    if isinstance(value, int):
        return [str(value + 1), str(value - 1) if value else "(-1)"]
    if value == 0.0:
        return ["1e-6", "(-1e-6)"] + ["(-0.0)"] * (not compared)
    return [f"{value * factor:#.7g}" for factor in (1.000001, 0.999999)]


def regrouped(a: str, first: str, b: str, second: str, c: str, from_left: bool) -> list[str]:
    """(a ∘ b) ∘ c as a ∘ (b ∘ c), or the reverse: the same number but for rounding."""
    if first not in INVERSE or second not in (first, INVERSE[first]):
        return []
    second = INVERSE[second] if first in "-/" else second
    left, right = f"({a} {first} {b}) {second} {c}", f"{a} {first} ({b} {second} {c})"
    return [f"({right if from_left else left})"]
