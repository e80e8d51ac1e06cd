"""Several files with the same columns, as one table."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import compress

from ..errors import TableError
from ..runtime import show
from .examples import kept_rows
from .quantities import Quantity, find_quantities
from .reader import open_table
from .store import Blocks, store_of
from .table import FILE_STRIDE, Row, Spelling, Table

SWAPPED_MARKS = str.maketrans(",.", ".,")


@contextmanager
def open_tables(
    paths: Sequence[str], expected: Collection[str], spelling: Spelling
) -> Iterator[Table]:
    """Each file may have its own order of columns, separator, decimal mark and totals."""
    with open_table(paths[0], expected, spelling) as first:
        if not paths[1:]:
            yield first
            return
        whole = Table(
            " and ".join(paths),
            first.names,
            iter(()),
            replace(spelling, decimal=spelling.decimal and "point"),
        )

        def rows() -> Iterator[Row]:
            yield from _tidied(first, whole, 1)
            for number, path in enumerate(paths[1:], 2):
                with open_table(path, first.names, spelling) as table:
                    yield from _tidied(table, whole, number)

        whole.unread, whole.separator = rows(), first.separator
        yield whole


def _tidied(table: Table, whole: Table, number: int) -> Iterator[Row]:
    """Its examples in the columns of the whole, with decimal points."""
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
    commas = {k for k, q in quantities.items() if q.record["reading"]["way"] == ","}
    for k in commas:
        store.cells[k].blocks = Blocks(
            block.translate(SWAPPED_MARKS) for block in store.cells[k].blocks
        )
    numbers = (number * FILE_STRIDE + row for row in store.row_numbers)
    whole.notes += [f"{table.source}: {note}" for note in table.notes]
    return compress(zip(numbers, zip(*(store.cells[k] for k in order))), kept)
