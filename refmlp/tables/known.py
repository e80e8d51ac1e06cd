"""A whole table as examples for a model, which already knows the type of each column."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import compress
from typing import Any

from ..runtime import Record, readings
from .columns import Column
from .examples import Examples, kept_rows, leave_out
from .quantities import Quantity, read_quantities
from .store import Store, store_of
from .table import Table


def read_known(
    table: Table, inputs: Sequence[Record], targets: Sequence[Record], separator: str
) -> Examples:
    """The columns take the records' names. `separator` is that of the model's training table."""
    records = [*inputs, *targets]
    positions = table.find(record["name"] for record in records)
    store = store_of(table, positions)
    quantities = {k: Quantity(r) for k, r in zip(positions, records) if r["type"] != "category"}
    read_quantities(store, quantities, separator == table.separator or len(table.names) == 1)
    kept = kept_rows(store, quantities)
    before = kept.count(1)
    read = [_values(store, k, record, quantities.get(k)) for k, record in zip(positions, records)]
    # A slip in a target reads as a gap, but is no reason to leave its row out.
    gaps = [
        [0.0 if row in odd else x for row, x in enumerate(xs)] for xs, odd in read[len(inputs) :]
    ]
    leave_out(store, kept, gaps, "no target", table.notes)
    columns = []
    for k, record, (values, odd) in zip(positions, records, read):
        for row in filter(kept.__getitem__, odd):
            raise store.error(odd[row], row, k)
        is_text, chosen = record["type"] == "category", compress(values, kept)
        values = list(chosen) if is_text else array("d", chosen)
        categories = tuple(sorted(set(values))) if is_text else ()
        columns.append(
            Column(record["name"], values, categories, record["reading"], record["type"] == "date")
        )
    numbers = array("q", compress(store.row_numbers, kept))
    parts = columns[: len(inputs)], columns[len(inputs) :]
    return Examples(table.source, numbers, *parts, before - len(numbers), {}, table.notes)


def _values(
    store: Store, k: int, record: Record, quantity: Quantity | None
) -> tuple[Sequence[Any], dict[int, str]]:
    """Every row's value, and by row, why any cannot be read."""
    if quantity:
        return quantity.values, quantity.odd
    known, problems = {}, {}
    for text in set(store.cells[k]):
        try:
            known[text] = readings(record, text)[""]
        except ValueError as problem:
            known[text], problems[text] = "", str(problem)
    odd = {row: problems[text] for row, text in enumerate(store.cells[k]) if text in problems}
    return list(map(known.__getitem__, store.cells[k])), odd
