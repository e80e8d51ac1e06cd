"""A few lines on what was done with each unusual column."""

from __future__ import annotations

from collections.abc import Iterator

from ...runtime import Record, is_gap, show, show_all
from ...tables.columns import Column
from ...tables.examples import Examples
from ...tables.habits import habit_notes
from ...tables.kinds import counts_rows
from ..model import Model
from .recipe import CONSTANT

SHOWN = 6


def column_notes(examples: Examples, model: Model) -> Iterator[str]:
    """Columns of which the same is to be said share a line."""
    records = {record["name"]: record for record in model.columns}
    groups: dict[str, list[str]] = {}
    for column in (*examples.inputs, *examples.targets):
        if column.name in records or any(column is target for target in examples.targets):
            encodings = records[column.name]["encodings"] if column.name in records else []
            facts = list(_facts(column, encodings[0][0] if encodings else {}))
            if not (encodings or column.categories) and len(set(column.values[:10_000])) == 2:
                facts.append(
                    "Taken as a number; for its two values as classes, give --task classify"
                )
        else:
            facts = [f"Left out, since {examples.unused.get(column.name, CONSTANT)}"]
        for fact in facts:
            groups.setdefault(fact, []).append(column.name)
    for fact, names in groups.items():
        more = f" ({len(names)} columns)" if len(names) > SHOWN else ""
        yield f"{fact}: {show_all(names, SHOWN)}{more}."


def _facts(column: Column, first_step: Record) -> Iterator[str]:
    reading = column.reading or {}
    if any(map(is_gap, column.categories or column.values)):
        yield "Gaps are a category" if column.categories else "Gaps are filled in and marked"
    if column.is_date:
        yield "Read as dates or times"
        yield from habit_notes(reading)
    if first_step and counts_rows(column):
        yield "Counts the rows; if that is all it does, give --ignore"
    if reading.get("unit"):
        yield f"Read as numbers in {show(reading['unit'])}"
    for word in reading.get("words", ()):
        yield f"{show(word.upper())} is a category, and not a gap"
    if len(first_step.get("zeros", ())) > (len(first_step.get("categories", ())) == 1):
        yield "Rare categories are pooled"
