"""Finding the separator and the header row in the first lines of a file."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from ..runtime import is_number, name_key

# Commas come last, as they also turn up inside numbers and text.
SEPARATORS = ("\t", ";", "|", ",")


@dataclass(frozen=True)
class Header:
    separator: str
    index: int  # among the file's rows, from 0
    cells: list[str]
    matches: int  # how many of the expected names it holds
    fitting: int  # how many rows from it on are as wide


def find_header(lines: Sequence[str], expected: Collection[str]) -> Header | None:
    """The best reading under any separator, or None if every line is blank."""
    keys = {name_key(name) for name in expected}
    options = (_header_under(separator, lines, keys) for separator in SEPARATORS)
    return max(
        filter(None, options),
        key=lambda h: (h.matches, not mostly_numbers(h.cells), len(h.cells) > 1, h.fitting),
        default=None,
    )


def _header_under(separator: str, lines: Sequence[str], keys: set[str]) -> Header | None:
    rows: dict[int, list[str]] = {}
    with suppress(csv.Error):  # The reader reports it, if this separator wins.
        for index, row in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True)):
            if cells := trimmed(row):
                rows[index] = cells
    if not rows:
        return None
    matches = {k: len(keys.intersection(map(name_key, cells))) for k, cells in rows.items()}
    if most := max(matches.values()):
        # A title may hold a wanted name too, but the header holds more names beside it.
        named = (k for k in rows if matches[k] == most)
        index = max(named, key=lambda k: len([c for c in rows[k] if c and not is_number(c)]))
    else:
        # A title fills few cells, even where a spreadsheet has padded it with separators.
        widths = Counter(map(len, rows.values()))
        usual = max(widths, key=lambda width: (widths[width], width))
        wide = (k for k, cells in rows.items() if _is_wide(cells, usual))
        index = next(wide, min(rows))
    fitting = [k for k, cells in rows.items() if k >= index and len(cells) == len(rows[index])]
    return Header(separator, index, rows[index], most, len(fitting))


def _is_wide(cells: list[str], usual: int) -> bool:
    return len(cells) >= usual and 2 * len([cell for cell in cells if cell]) >= usual


def trimmed(row: list[str]) -> list[str]:
    """The cells without surrounding space, and without empty ones at the end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def mostly_numbers(cells: Sequence[str]) -> bool:
    return 2 * len([cell for cell in cells if is_number(cell)]) > len(cells)


def is_data(header: Header) -> bool:
    """Whether the best header is really the first row of a file that has none."""
    pieces = [piece.strip() for cell in header.cells for piece in re.split("[,;|\t]", cell)]
    return not header.matches and mostly_numbers(pieces)
