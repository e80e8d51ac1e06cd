"""Deciding whether a column holds numbers or categories, and refusing what is neither."""

from __future__ import annotations

import re
from array import array
from collections.abc import Sequence
from typing import Any

from ..runtime import category_text, is_number, show
from .columns import Column, class_column, labels_of
from .table import Row, Table

MAX_FOUND_CATEGORIES = 100  # unless the user says that the column is categorical
MAX_CATEGORIES = 10_000

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"\b\d{1,4}([-/.]) ?\d{1,2}\1 ?\d{1,4}|^\d{4}[-/]\d\d$|^\d\d?/\d{4}$|\b\d\d?:\d\d\b"
    rf"|\d[-/., ]*{_MONTH}\b|\b{_MONTH}[-/., ]*\d",
    re.IGNORECASE,
)
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|index|row|#|column 1|unnamed: 0)|.*[a-z](Id|ID)")
_WITH_UNIT = re.compile(r"[-+(]?[$€£¥]? ?[-+]?\d[\d.,' ]*([$€£¥%)]|°[CF]?| [A-Za-z/]{1,4})?")

_IGNORE = "leave it out with --ignore"
_OR_FORCE = "or give --categorical if these are categories"


def input_column(table: Table, rows: Sequence[Row], position: int, categorical: bool) -> Column:
    texts = [table.value(row, position, "category") for row in rows]
    if not categorical:
        numeric = [is_numeric(cells[position]) for _, cells in rows]
        if all(numeric):
            _check_measurements(table, position, texts)
            return _number_column(table, rows, position)
        _check_categories(table, rows, position, numeric)
        _check_spelling(table, rows, position)
    if len(set(texts)) > MAX_CATEGORIES:
        raise table.error(f"more than {MAX_CATEGORIES:,} categories; {_IGNORE}", column=position)
    return Column(table.names[position], texts, tuple(sorted(set(texts))))


def target_column(
    table: Table, rows: Sequence[Row], position: int, classes: bool, categorical: bool
) -> Column:
    texts = [table.value(row, position, "category") for row in rows]
    cells = [cells[position] for _, cells in rows]
    if classes:
        if not categorical:
            _check_spelling(table, rows, position)
        return class_column(table.names[position], labels_of(cells))
    numeric = list(map(is_numeric, cells))
    if not _most(numeric):
        first = numeric.index(False)
        remedy = "remove the signs or units" if has_units(texts) else "try --task classify"
        problem = f"the target is text, such as {show(texts[first])}; {remedy}"
        raise table.error(problem, rows[first][0], position)
    return _number_column(table, rows, position)


def _number_column(table: Table, rows: Sequence[Row], position: int) -> Column:
    return Column(table.names[position], array("d", [table.value(row, position) for row in rows]))


def is_numeric(cell: Any) -> bool:
    return is_number(cell.strip()) if isinstance(cell, str) else hasattr(cell, "__float__")


def has_units(texts: Sequence[str]) -> bool:
    """Such as $5, 5% or 5 kg."""
    return _most([_WITH_UNIT.fullmatch(text) for text in texts])


def _most(found: Sequence[object]) -> bool:
    return 2 * len([item for item in found if item]) >= len(found)


def _check_measurements(table: Table, position: int, texts: Sequence[str]) -> None:
    """Row numbers and dates can be written in digits alone, and a model must not learn them."""
    named_as_id = _ID_NAME.fullmatch(table.names[position])
    if named_as_id and len(set(texts)) == len(texts) > 1:
        problem = f"this looks like an ID; {_IGNORE}, or rename it if it is a measurement"
        raise table.error(problem, column=position)
    if all(_PACKED_DATE.fullmatch(text) for text in texts):
        raise table.error(f"these look like dates; {_IGNORE}", column=position)


def _check_categories(
    table: Table, rows: Sequence[Row], position: int, numeric: Sequence[bool]
) -> None:
    first = numeric.index(False)
    texts = [category_text(cells[position]) for _, cells in rows]
    distinct = len(set(texts))
    example = show(texts[first])

    # By kinds too, for a column that holds "?" more often than it holds a number.
    if _most(numeric) or _most([is_number(text) for text in set(texts)]):
        problem = f"{example} is not a number, unlike the others; correct it, {_OR_FORCE}"
    elif _most([_DATE.search(text[:60]) for text in texts]):
        problem = f"{example} looks like a date or time; {_IGNORE}, or turn it into numbers"
    elif has_units(texts):
        problem = f"{example} is not a plain number; remove the signs or units, {_OR_FORCE}"
    elif distinct > MAX_FOUND_CATEGORIES or (distinct >= 5 and 2 * distinct > len(texts)):
        problem = (
            f"{distinct} different values in {len(texts)} rows, such as {example}, "
            f"look like IDs or free text; {_IGNORE}, {_OR_FORCE}"
        )
    else:
        return
    raise table.error(problem, rows[first][0], position)


def _check_spelling(table: Table, rows: Sequence[Row], position: int) -> None:
    """Red and red may be one category or two, so the user must say."""
    spellings: dict[str, str] = {}
    for row, cells in rows:
        text = category_text(cells[position])
        other = spellings.setdefault(text.casefold(), text)
        if other != text:
            raise table.error(
                f"{show(text)} differs from {show(other)} only in letter case; "
                "spell them alike, or give --categorical to keep them apart",
                row,
                position,
            )
