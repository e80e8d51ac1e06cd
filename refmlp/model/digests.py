"""Digests of a table's parsed values, which no separator, spelling or letter case changes."""

from __future__ import annotations

import hashlib
import json
import struct
from array import array
from collections.abc import Iterable, Sequence
from math import inf
from typing import Any

from ..runtime import category_key, cell_text
from ..tables.columns import Column

BLOCK = 50_000


def data_record(columns: Sequence[Column]) -> dict[str, Any]:
    """`sha256` goes by the order of the rows. `unordered` is of each column's sorted values."""
    digests = {column.name: _digest(column, False) for column in columns}
    return {
        "rows": len(columns[0].values),
        "sha256": _of_parts(digests.values()),
        "unordered": unordered_digest(columns),
        "columns": {name: digest[:12] for name, digest in digests.items()},
    }


def unordered_digest(columns: Sequence[Column]) -> str:
    return _of_parts(_digest(column, True) for column in columns)


def _of_parts(digests: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()


def _digest(column: Column, sort: bool) -> str:
    digest, values = hashlib.sha256(), column.values
    if column.categories:
        keys = {value: category_key(cell_text(value)) for value in set(values)}
        values = list(map(keys.__getitem__, values))
    else:  # A NaN has no one pattern, and no place in an order.
        values = array("d", [x + 0.0 if x == x else inf for x in values])
    values = sorted(values) if sort else values
    for block in (values[start : start + BLOCK] for start in range(0, len(values), BLOCK)):
        digest.update(
            json.dumps(block).encode()
            if column.categories
            else struct.pack(f">{len(block)}d", *block)
        )
    return digest.hexdigest()
