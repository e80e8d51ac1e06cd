"""Finding, in a longer table, the tables that a model was trained on.

A model keeps no trace of any one row. So such a table is found only whole: as one or more of the
files, or as the first or the last rows of a file that has grown.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..documents import Field
from ..runtime import Record
from ..tables.columns import Column
from ..tables.table import FILE_STRIDE
from .digests import unordered_digest

REMEMBERED = 30  # tables


def lineage(training: Record) -> list[Record]:
    """The size and digest of each table that a model has learned from, the latest last."""
    record = Field(training, "training")
    tables = record["earlier"].items() if "earlier" in record else []
    tables = [*tables, record["data"]] if "data" in record else []
    return [
        {"rows": table["rows"].integer(1), "unordered": table["unordered"].text()}
        for table in tables[-REMEMBERED:]
    ]


def seen_rows(
    tables: Sequence[Record], columns: Sequence[Column], numbers: Sequence[int]
) -> set[int]:
    """The numbers of those rows that make up any of the `tables`."""
    n, seen = len(numbers), set[int]()
    files = (k for k in range(1, n) if numbers[k] // FILE_STRIDE != numbers[k - 1] // FILE_STRIDE)
    edges = {0, *files, n} if tables else ()
    for table in tables:
        size = table["rows"]
        for start in {0, n - size, *(k for k in edges if k + size in edges)} if size <= n else ():
            part = [replace(c, values=c.values[start : start + size]) for c in columns]
            if unordered_digest(part) == table["unordered"]:
                seen.update(numbers[start : start + size])
    return seen
