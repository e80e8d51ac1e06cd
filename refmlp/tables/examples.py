"""A whole table as training examples: encoded inputs, and target cells."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from .. import checks
from ..numerics.bits import Buffer
from .columns import Column, encode
from .kinds import feature_column
from .table import Record, Table, is_missing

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
    table: Table
    columns: list[Column]
    inputs: list[Buffer]
    records: list[Record]
    targets: list[int]  # positions in the records
    categorical: list[int]  # likewise
    dropped: int


def read_examples(table: Table, selection: Selection) -> Examples:
    excluded = table.find([*selection.target, *selection.ignore])
    targets = excluded[: len(selection.target)]
    categorical = table.find(selection.categorical)
    features = sorted(set(range(len(table.names))).difference(excluded))
    if not features:
        raise table.error("no column is left as an input")

    records = every = list(table.records)
    if selection.drop_incomplete:
        used = features + targets
        records = [r for r in every if not any(is_missing(r[1][k]) for k in used)]
    if not records:
        raise table.error("every row is incomplete" if every else "no rows of data")

    columns = [feature_column(table, records, k, k in categorical) for k in features]
    inputs = []
    for record in records:
        inputs.append(array("d", encode(table, record, columns, features)))
        if len(inputs[0]) * len(records) > MAX_VALUES:
            raise table.error(f"more than {MAX_VALUES:,} input values; use fewer rows or columns")
    return Examples(
        table, columns, inputs, records, targets, categorical, len(every) - len(records)
    )
