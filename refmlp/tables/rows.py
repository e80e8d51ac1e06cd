"""Rows from Python, as a table. They count from 0."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..runtime import cells_of, listed_rows, split_row
from .table import Row, Table


def table_of(
    rows: Iterable[Any], names: Sequence[str] | None = None, unused: Sequence[int] = ()
) -> Table:
    """Plain rows are in the order of `names`, which also picks the cells of rows that have names.

    Without it, the table has every name that a row has, or else x0, x1, …
    """
    listed = listed_rows(rows)
    if names is None:
        names, listed = _all_columns(listed)

    def numbered_rows(wanted: Sequence[str]) -> Iterator[Row]:
        for k, row in enumerate(listed):
            try:
                yield k, cells_of(row, wanted, unused)
            except ValueError as problem:
                raise table.error(str(problem), k) from None

    table = Table("the data", list(names), numbered_rows(names))
    return table


def _all_columns(rows: list[Any]) -> tuple[list[str], list[Any]]:
    first, cells = split_row(rows[0]) if rows else (None, [])
    if first is None:
        return numbered("x", len(cells)), rows
    if not all(isinstance(row, dict) for row in rows):
        return list(map(str, first)), rows
    keys = list(dict.fromkeys(key for row in rows for key in row))
    names = [str(key) or f"column {k + 1}" for k, key in enumerate(keys)]
    return names, [[row.get(key) for key in keys] for row in rows]


def numbered(prefix: str, count: int) -> list[str]:
    """Names for columns that have none."""
    return [f"{prefix}{k}" for k in range(count)]
