"""Rows from Python: plain ones are read by position, and those that name their cells by name."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from .. import checks
from ..checks import show_all
from .table import Table, name_key


def table_of(
    rows: Iterable[Any], names: Sequence[str] | None, expected: Collection[str] = ()
) -> Table:
    """Python rows as a table: dicts, or lists whose columns are `names`. Rows count from 0."""
    rows = _listed(rows)
    mappings = [row for row in rows if isinstance(row, Mapping)]
    if mappings and len(mappings) == len(rows):
        names = list(dict.fromkeys(key for row in rows for key in row))
    if mappings and names is not None:
        rows = [cells_by_name(row, names) if isinstance(row, Mapping) else row for row in rows]
    rows = [checks.sequence(f"row {k}", row) for k, row in enumerate(rows)]
    if names is None:
        names = numbered("x", len(rows[0]) if rows else 0)
    names = checks.names("columns", names)
    records = (
        (k, [cell.strip() if isinstance(cell, str) else cell for cell in row])
        for k, row in enumerate(rows)
    )
    table = Table("the data", names, records)
    table.check_names(None, expected)
    for k, row in enumerate(rows):
        if len(row) != len(names):
            raise table.error(f"{len(row)} values for {len(names)} columns", k)
    return table


def numbered(prefix: str, count: int) -> Sequence[str]:
    """Names for columns that have none."""
    return [f"{prefix}{k}" for k in range(count)]


def in_order(rows: Iterable[Any], names: Sequence[str]) -> list[Any]:
    """Rows that name their cells, as lists in the order of `names`. Plain rows are that already."""
    rows = _listed(rows)
    if not any(isinstance(row, Mapping) for row in rows):
        return rows
    table = table_of(rows, names, names)
    positions = table.find(names)
    return [[cells[k] for k in positions] for _, cells in table.records]


def _listed(rows: Iterable[Any]) -> list[Any]:
    if isinstance(rows, Mapping) or hasattr(rows, "to_dict"):
        raise TypeError("rows must be a list of rows: give [row], or frame.to_dict('records')")
    return [with_names(row) for row in checks.sequence("rows", rows)]


def with_names(row: Any) -> Any:
    """A dict for a row that names its cells, which must never be read by position.

    Named tuples, sqlite3's rows and pandas' series do. Any other row is returned as it is.
    """
    names = row.keys() if hasattr(row, "keys") else getattr(row, "_fields", None)
    if isinstance(row, Mapping) or names is None or not all(isinstance(n, str) for n in names):
        return row
    if len(set(names)) != len(names):
        raise ValueError(f"a column name is repeated in {show_all(list(names))}; rename one")
    return dict(zip(names, row))


def cells_by_name(row: Mapping[Any, Any], names: Sequence[Any]) -> list[Any]:
    """A dict's cells in the order of `names`, with None for any that it lacks."""
    if all(name in row for name in names):
        return [row[name] for name in names]
    loose = {name_key(str(name)): cell for name, cell in row.items()}
    return [row[name] if name in row else loose.get(name_key(str(name))) for name in names]
