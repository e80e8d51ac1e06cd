"""A table: named columns and numbered rows, from a file or from Python values."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import checks
from ..checks import show, show_all
from ..errors import TableError
from .numbers import NumberStyle

# A row's number and its cells. In a file, rows count from 1 as a spreadsheet shows them.
Record = tuple[int, Sequence[Any]]

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>"])


def name_key(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def is_missing(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.lower() in MISSING
    return cell is None or str(cell).lower() in MISSING


@dataclass
class Table:
    source: str  # what messages call it
    names: list[str]
    records: Iterator[Record]  # can be read once
    style: NumberStyle = field(default_factory=NumberStyle)

    def error(self, problem: str, row: int | None = None, column: int | None = None) -> TableError:
        place = self.source
        if row is not None:
            place += f", row {row}"
        if column is not None:
            place += f", column {show(self.names[column])}"
        return TableError(f"{place}: {problem}")

    def check_names(self, row: int | None, expected: Collection[str]) -> None:
        """Refuse a repeated name. Two that differ in letter case pass if both were asked for."""
        seen: dict[str, int] = {}
        for k, name in enumerate(self.names):
            first = seen.setdefault(name_key(name), k)
            twin = self.names[first]
            if first != k and (twin == name or twin not in expected or name not in expected):
                raise self.error(
                    f"the name is repeated, in columns {first + 1} and {k + 1}; rename one", row, k
                )

    def find(self, names: Iterable[str]) -> list[int]:
        """The position of each named column."""
        exact = {name: k for k, name in enumerate(self.names)}
        loose = {name_key(name): k for k, name in enumerate(self.names)}
        found: dict[int, str] = {}
        for name in names:
            position = exact.get(name, loose.get(name_key(name)))
            if position is None:
                raise self.error(f"no column {show(name)}; it has {show_all(self.names)}")
            if position in found:
                raise self.error("this column is asked for twice", column=position)
            found[position] = name
        return list(found)

    def cell(self, record: Record, column: int) -> Any:
        row, cells = record
        if is_missing(cells[column]):
            raise self.error(
                f"the value is missing ({show(cells[column])}); fill it in or remove the row "
                "(when training, --drop-incomplete leaves such rows out)",
                row,
                column,
            )
        return cells[column]

    def number(self, record: Record, column: int) -> float:
        cell = record[1][column]
        try:
            value = self.style.parse(cell) if isinstance(cell, str) else cell
            return checks.number("the value", value)
        except (TypeError, ValueError) as problem:
            self.cell(record, column)  # A missing value has a better message.
            raise self.error(str(problem), record[0], column) from None
