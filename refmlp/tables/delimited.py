"""Cutting lines of text into rows of cells, without letting a stray quote swallow any."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from itertools import chain

from ..errors import TableError
from .header import is_number
from .table import Row


def delimited_rows(source: str, lines: Iterator[str], separator: str) -> Iterator[Row]:
    """Every row, blank ones too."""
    spanned: list[str] = []

    def noting() -> Iterator[str]:
        for line in chain(lines, ["\n"]):  # An open quote in the last row then spans lines too.
            spanned.append(line)
            yield line

    row, before = 1, [""]
    try:
        for cells in csv.reader(noting(), delimiter=separator, skipinitialspace=True):
            if len(spanned) > 1:  # Such a row must be flawless, and its lines no rows themselves.
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
                if _are_rows(spanned, separator, before):
                    raise csv.Error(f"a quoted cell takes in the next {len(spanned) - 1} rows")
            before = cells or before
            yield row, [] if cells == [""] and '"' not in spanned[0] else cells
            spanned.clear()
            row += 1
    except csv.Error as error:
        raise TableError(f"{source}, row {row}: {error}; look for an unclosed quote") from None


def _are_rows(lines: Sequence[str], separator: str, before: Sequence[str]) -> bool:
    """Whether most of the later lines are shaped like the first, or like the row before it."""

    def shape(cells: Sequence[str]) -> list[bool]:
        return [is_number(cell.strip(' \r\n"')) for cell in cells]

    first, *later = (shape(line.split(separator)) for line in lines if line.strip())
    usual = [found for found in (first, shape(before)) if len(found) == len(before) > 1]
    alike = [found for found in later if any(_is_like(found, other) for other in usual)]
    return 2 * len(alike) > len(later) or (len(alike) > 0 and any(alike[0]))


def _is_like(one: Sequence[bool], other: Sequence[bool]) -> bool:
    return len(one) == len(other) and any(other) == any(a and b for a, b in zip(one, other))
