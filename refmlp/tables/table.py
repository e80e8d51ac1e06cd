"""A table as it is read: named columns and numbered rows, from a file or from Python values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..errors import TableError
from ..runtime import NumberStyle, positions, read_cell, show

# A row's number and its cells. In a file, rows count from 1 as a spreadsheet shows them.
Row = tuple[int, Sequence[Any]]


@dataclass
class Table:
    source: str  # what messages call it
    names: list[str]
    rows: Iterator[Row]  # can be read once
    style: NumberStyle = field(default_factory=NumberStyle)

    def error(self, problem: str, row: int | None = None, column: int | None = None) -> TableError:
        place = self.source
        if row is not None:
            place += f", row {row}"
        if column is not None:
            place += f", column {show(self.names[column])}"
        return TableError(f"{place}: {problem}")

    def find(self, names: Iterable[str]) -> list[int]:
        """The position of each named column."""
        try:
            found = positions(names, self.names)
        except ValueError as problem:
            raise self.error(str(problem)) from None
        seen = set()
        for position in found:
            if position in seen:
                raise self.error("this column is asked for twice", column=position)
            seen.add(position)
        return found

    def value(self, row: Row, column: int, kind: str = "number") -> Any:
        try:
            return read_cell(kind, row[1][column], self.style)
        except (TypeError, ValueError) as problem:
            raise self.error(str(problem), row[0], column) from None
