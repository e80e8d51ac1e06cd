"""Several files with the same columns, as one table."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import compress

from ..errors import TableError
from ..runtime import DATE_ORDERS, show
from .examples import kept_rows
from .habits import year_first
from .quantities import Quantity, find_quantities
from .reader import open_table
from .store import Blocks, Store, store_of
from .table import FILE_STRIDE, Row, Spelling, Table

SWAPPED_MARKS = str.maketrans(",.", ".,")


@contextmanager
def open_tables(
    paths: Sequence[str], expected: Collection[str], spelling: Spelling
) -> Iterator[Table]:
    """Each file may have its own order of columns, separator, totals and way of writing."""
    with open_table(paths[0], expected, spelling) as first:
        if not paths[1:]:
            yield first
            return
        pointed = replace(spelling, decimal=spelling.decimal and "point")
        whole = Table(" and ".join(paths), first.names, iter(()), pointed, first.separator)

        def rows() -> Iterator[Row]:
            parts = [_part(first, whole)]
            for path in paths[1:]:
                with open_table(path, first.names, spelling) as table:
                    parts.append(_part(table, whole))
            for place in range(len(whole.names)):
                _agree_on_dates([(part, part.order[place]) for part in parts])
            for number in range(1, len(paths) + 1):
                yield from parts.pop(0).examples(number)

        whole.unread = rows()
        yield whole


@dataclass
class Part:
    """One file, with decimal points."""

    store: Store
    order: list[int]  # the position of each column of the whole
    kept: bytearray
    dates: dict[int, Quantity]  # whose order is known

    def examples(self, number: int) -> Iterator[Row]:
        numbers = (number * FILE_STRIDE + row for row in self.store.row_numbers)
        return compress(zip(numbers, zip(*(self.store.cells[k] for k in self.order))), self.kept)


def _part(table: Table, whole: Table) -> Part:
    order = list(range(len(table.names))) if table.names == whole.names else table.find(whole.names)
    for extra in (name for k, name in enumerate(table.names) if k not in order):
        raise table.error(f"the first file has no column {show(extra)}")
    store = store_of(table, order)
    quantities: dict[int, Quantity] = {}
    try:
        quantities = find_quantities(store, order)
    except TableError:  # A doubt matters only in a column that is used, and comes up again there.
        for k in order:
            with suppress(TableError):
                quantities.update(find_quantities(store, [k]))
    kept = kept_rows(store, quantities)
    ways = {k: q.record["reading"]["way"] for k, q in quantities.items()}
    for k in (k for k in ways if ways[k] == ","):
        cells = store.cells[k]
        cells.blocks = Blocks(block.translate(SWAPPED_MARKS) for block in cells.blocks)
    whole.notes += [f"{table.source}: {note}" for note in table.notes]
    return Part(store, order, kept, {k: quantities[k] for k in ways if ways[k] in DATE_ORDERS})


def _agree_on_dates(column: Sequence[tuple[Part, int]]) -> None:
    """Where the files differ in the order of day and month, their dates are spelled year first."""
    dated = [(part.store.cells[k], part.dates[k]) for part, k in column if k in part.dates]
    readings = [quantity.record["reading"] for _, quantity in dated]
    # Beside dots with the month first, other dotted dates may only seem to have the day first.
    if len({r["way"] for r in readings}) > 1 and not any(r.get("dotted") for r in readings):
        for cells, quantity in dated:
            texts = (year_first(x) if x == x else text for text, x in zip(cells, quantity.values))
            cells.blocks = Blocks(["\0".join(texts)])
