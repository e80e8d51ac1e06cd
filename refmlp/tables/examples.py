"""A whole table as training examples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .. import checks
from ..runtime import is_missing
from .columns import Column, input_names
from .kinds import input_column, target_column
from .table import Row, Table

MAX_VALUES = 100_000_000  # rows × inputs, after one-hot encoding


@dataclass(frozen=True)
class Selection:
    """Which columns play which part. Every column that is not named is an input."""

    target: Sequence[str] = ()
    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    drop_incomplete: bool = False

    def __post_init__(self) -> None:
        for part in ("target", "ignore", "categorical"):
            object.__setattr__(self, part, checks.names(part, getattr(self, part)))
        checks.flag("drop_incomplete", self.drop_incomplete)

    def names(self) -> list[str]:
        return [*self.target, *self.ignore, *self.categorical]


@dataclass
class Examples:
    source: str
    row_numbers: list[int]
    inputs: list[Column]
    targets: list[Column]
    dropped: int

    def rows(self, picked: Sequence[int]) -> Iterator[Row]:
        """These examples' input values, each with its row's number."""
        return ((self.row_numbers[k], values_at(self.inputs, k)) for k in picked)


def values_at(columns: Sequence[Column], row: int) -> list[Any]:
    return [column.values[row] for column in columns]


def read_examples(table: Table, selection: Selection, classes: bool) -> Examples:
    """`classes` says whether the targets are classes or numbers."""
    excluded = table.find([*selection.target, *selection.ignore])
    targets = excluded[: len(selection.target)]
    categorical = table.find(selection.categorical)
    features = sorted(set(range(len(table.names))).difference(excluded))
    if not features:
        raise table.error("no column is left as an input")
    table.find(table.names[k] for k in features)  # It refuses a repeated name.

    rows = every = list(table.rows)
    if selection.drop_incomplete:
        rows = [row for row in every if not any(is_missing(row[1][k]) for k in features + targets)]
    if not rows:
        raise table.error("every row is incomplete" if every else "no rows of data")
    inputs = [input_column(table, rows, k, k in categorical) for k in features]
    if len(input_names(inputs)) * len(rows) > MAX_VALUES:
        raise table.error(f"more than {MAX_VALUES:,} input values; use fewer rows or columns")
    outputs = [target_column(table, rows, k, classes, k in categorical) for k in targets]
    return Examples(table.source, [row[0] for row in rows], inputs, outputs, len(every) - len(rows))
