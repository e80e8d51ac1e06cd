"""Opening a table: its header, and then its rows as a stream."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice

from ..errors import TableError
from ..files import Path
from ..runtime import cell_text, name_key
from .delimited import delimited_rows
from .header import Header, find_header, header_among, is_data, mostly_numbers, trimmed
from .sources import ZIP, check_encoding, is_regular, text_lines
from .table import Row, Spelling, Table

SAMPLE_LINES = 200  # The header is found within these,
SAMPLE_CHARACTERS = 1 << 18  # or within this much text if lines are long.
MAX_COLUMNS = 100_000


@contextmanager
def open_table(
    path: Path,
    expected: Collection[str] = (),
    spelling: Spelling = Spelling(),  # noqa: B008
    live: bool = False,
) -> Iterator[Table]:
    """The table in a file, or on standard input if `path` is "-".

    `expected` lists names that the header should hold, which tells it from a title. With `live`, a
    pipe is read no further ahead than it must be.
    """
    check_encoding(spelling.encoding)
    piped = path == "-"
    source = "standard input" if piped else os.fspath(path)
    with open(0 if piped else path, "rb", closefd=not piped) as file:
        table = Table(source, [], iter(()), spelling, live=live and not is_regular(file))
        if file.peek(4).startswith(ZIP):
            from .workbook import sheet_rows

            seekable = file if file.seekable() else io.BytesIO(file.read())
            rows = sheet_rows(seekable, source, spelling.sheet, expected, table.notes)
            first = list(islice(rows, SAMPLE_LINES))
            header = header_among((cells for _, cells in first), expected, ",")
            yield _begun(table, header, chain(first, rows), ragged=True)
        elif spelling.sheet is not None:
            raise table.error("--sheet is for a workbook, and this is not one")
        else:
            yield _of_lines(table, text_lines(file, source, spelling.encoding), expected)


def table_in(text: str, source: str) -> Table:
    return _of_lines(Table(source, [], iter(())), iter(text.splitlines(keepends=True)), ())


def _of_lines(table: Table, lines: Iterator[str], expected: Collection[str]) -> Table:
    sample, size = [], 0
    for line in lines:
        sample.append(line)
        size += len(line)
        if len(sample) == SAMPLE_LINES or (size > SAMPLE_CHARACTERS and len(sample) > 20):
            break
        if table.live and line.strip() and _is_enough(line, expected, table.spelling):
            break
    header = find_header(sample, expected)
    table.separator = header.separator if header and header.cells[1:] else ","
    rows = delimited_rows(table.source, chain(sample, lines), header.separator if header else ",")
    return _begun(table, header, rows, ragged=False)


def _is_enough(line: str, expected: Collection[str], spelling: Spelling) -> bool:
    header = find_header([line], expected)
    return not spelling.header or bool(
        header and header.matches == len(set(map(name_key, expected)))
    )


def _begun(table: Table, header: Header | None, rows: Iterator[Row], ragged: bool) -> Table:
    """`ragged` rows leave out the empty cells at their ends."""
    if header is None:
        raise TableError(
            f"{table.source}: no header row; the file is empty or starts with no table"
        )
    named = table.spelling.header
    titles = list(islice(rows, header.index * named))  # With no header, every row is data.
    first = next(rows)
    table.names = [name * named or f"column {k + 1}" for k, name in enumerate(header.cells)]
    if len(table.names) > MAX_COLUMNS:
        raise table.error(f"more than {MAX_COLUMNS:,} columns", first[0])
    if named and is_data(header):
        problem = "data where the header should be; add column names, or give --no-header"
        raise table.error(problem, first[0])
    for row, cells in titles:
        texts = list(map(cell_text, cells))
        if len(texts) >= len(table.names) and mostly_numbers(texts):
            raise table.error(f"data above the header in row {first[0]}; move it", row)
    table.unread = _body(
        table, rows if named else chain([first], rows), header.cells * named, ragged
    )
    return table


def _body(table: Table, rows: Iterator[Row], header: list[str], ragged: bool) -> Iterator[Row]:
    """The rows of data, each exactly as wide as the header. Notes may follow them."""
    width = len(table.names)
    held: list[Row] = []  # rows that are notes if nothing follows

    def checked(row: int, cells: list[object]) -> Row:
        if len(cells) < width and not ragged:
            problem = f"the row ends after {len(cells)} of {width} cells; add the missing ones"
            raise table.error(problem, row, len(cells))
        if len(kept := trimmed(cells)) > width:
            raise table.error(
                f"the row goes on past this last column, to {len(kept)} cells; name every "
                "column, and quote any cell that holds the separator",
                row,
                width - 1,
            )
        return row, kept + [""] * (width - len(kept))

    for row, raw in rows:
        cells = (
            [c.strip() if type(c) is str else c for c in raw]
            if ragged
            else list(map(str.strip, raw))
        )
        if len(cells) == width and cells[-1] != "" and cells != header and not held:
            yield row, cells
        elif (header and cells == header) or not (trimmed(cells) or (width == 1 and raw == [""])):
            continue  # Joined files repeat their header.
        elif _is_note(cells, width, ragged):
            held.append((row, cells))
        else:
            yield from (checked(number, list(earlier)) for number, earlier in (*held, (row, cells)))
            held.clear()
    if held:
        table.notes.append(f"Left out the notes below the table, from row {held[0][0]}.")


def _is_note(cells: Sequence[object], width: int, ragged: bool) -> bool:
    """Words that stand alone in a row that is cut short, or a sentence in one that is not."""
    first, *others = map(cell_text, trimmed(cells) or [""])
    if (
        width == 1
        or not first
        or (any(map(str.isdigit, first)) and not any(map(str.isalpha, first)))
    ):
        return False
    is_sentence = ": " in first or len(first.split()) > 3 or first[0] in "#*"
    if len(cells) < width and not ragged:
        return is_sentence or not others
    return is_sentence and not others
