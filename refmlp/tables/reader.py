"""Reading a delimited text file as a stream of rows."""

from __future__ import annotations

import codecs
import csv
import os
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import TextIO

from .. import checks
from ..errors import TableError
from ..files import Path
from ..runtime import NumberStyle, readings
from .header import find_header, is_data, mostly_numbers, trimmed
from .table import Row, Table

MARKS = {"point": ".", "comma": ","}
SAMPLE_LINES = 1_000  # The header and the decimal mark are found within these,
SAMPLE_CHARACTERS = 1 << 20  # or within this much text if lines are long.
MAX_LINE = 1 << 24
MAX_COLUMNS = 100_000


@contextmanager
def open_table(
    path: Path, expected: Collection[str] = (), encoding: str = "utf-8", decimal: str | None = None
) -> Iterator[Table]:
    """The table in a file, or on standard input if `path` is "-".

    `expected` lists names that the header should hold, which tells it from a title.
    """
    try:
        codecs.decode(b"", encoding).encode()
    except (LookupError, TypeError, AttributeError):
        raise ValueError(f"{checks.show(encoding)} is not a known text encoding") from None
    mark = None if decimal is None else MARKS[checks.choice("decimal", decimal, MARKS)]
    piped = path == "-"
    source = "standard input" if piped else os.fspath(path)
    with open(0 if piped else path, encoding=encoding, newline="", closefd=not piped) as file:
        yield _read(source, _lines(file, source), expected, mark)


def table_in(text: str, source: str) -> Table:
    return _read(source, iter(text.splitlines(keepends=True)), (), None)


def _read(source: str, lines: Iterator[str], expected: Collection[str], mark: str | None) -> Table:
    sample = _sample(lines)
    header = find_header(sample, expected)
    if header is None:
        raise TableError(f"{source}: no header row; the file is empty or starts with no table")
    names = [name or f"column {k + 1}" for k, name in enumerate(header.cells)]
    rows = _rows(source, chain(sample, lines), header.separator)
    table = Table(source, names, rows)
    if len(names) > MAX_COLUMNS:
        raise table.error(f"more than {MAX_COLUMNS:,} columns", header.index + 1)
    if is_data(header):
        raise table.error("numbers where the header should be; add column names", header.index + 1)

    for row, cells in islice(rows, header.index):
        if len(cells) >= len(names) and mostly_numbers(cells):
            raise table.error(f"data above the header in row {header.index + 1}; move it", row)
    next(rows)
    body = _body(table, rows)
    first = list(islice(body, len(sample)))
    table.rows = chain(first, body)
    if mark:
        table.style = NumberStyle(mark, stated=True)
    else:
        # Semicolons go with either mark, so only the cells can tell.
        usual = None if header.separator == ";" else "."
        table.style = NumberStyle(_evident_mark(c for _, cells in first for c in cells) or usual)
    return table


def _evident_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells of only one reading show: 0,5 is such a cell, and 1,234 is not."""
    options = (readings(cell) for cell in cells if "." in cell or "," in cell)
    votes = Counter(mark for option in options if len(option) == 1 for mark in option)
    if votes["."] == votes[","]:
        return None
    return "." if votes["."] > votes[","] else ","


def _sample(lines: Iterator[str]) -> list[str]:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) == SAMPLE_LINES or (size > SAMPLE_CHARACTERS and len(sample) > 20):
            break
    return sample


def _lines(file: TextIO, source: str) -> Iterator[str]:
    problem = f"not {file.encoding} text; save it as CSV in UTF-8, or name its --encoding"
    count = 0
    try:
        while line := file.readline(MAX_LINE + 1):
            count += 1
            if len(line) > MAX_LINE:
                raise TableError(f"{source}, row {count}: longer than {MAX_LINE:,} characters")
            if "\0" in line:
                raise TableError(f"{source}, row {count}: {problem}")
            yield line.lstrip("\ufeff") if count == 1 else line
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):  # It was decoding a block of lines ahead.
            count += error.object[: error.start].count(b"\n")
        raise TableError(f"{source}, row {count + 1}: {problem}") from None


def _rows(source: str, lines: Iterator[str], separator: str) -> Iterator[Row]:
    """Every row, blank ones too."""
    spanned: list[str] = []

    def noting() -> Iterator[str]:
        for line in chain(lines, ["\n"]):  # An open quote in the last row then spans lines too.
            spanned.append(line)
            yield line

    row = 1
    try:
        for cells in csv.reader(noting(), delimiter=separator, skipinitialspace=True):
            if len(spanned) > 1:
                # A stray quote would swallow the rows below it, so such a row must be flawless.
                list(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            spanned.clear()
            yield row, cells
            row += 1
    except csv.Error as error:
        raise TableError(f"{source}, row {row}: {error}; look for an unclosed quote") from None


def _body(table: Table, rows: Iterator[Row]) -> Iterator[Row]:
    """The rows that are not blank, each exactly as wide as the header."""
    width = len(table.names)
    for row, raw in rows:
        cells = trimmed(list(raw))
        if not cells:
            continue
        if len(raw) < width:
            problem = f"the row ends after {len(raw)} of {width} cells; add the missing ones"
            raise table.error(problem, row, len(raw))
        if len(cells) > width:
            raise table.error(
                f"the row goes on past this last column, to {len(cells)} cells; name every "
                "column, and quote any cell that holds the separator",
                row,
                width - 1,
            )
        yield row, cells + [""] * (width - len(cells))
