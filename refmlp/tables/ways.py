"""Which decimal mark, or which order of day and month, a column is written in."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from typing import Any

from ..runtime import Record, ambiguity, readings, show
from .table import Table

ENOUGH = 200  # cells that show their way


@dataclass
class Evidence:
    """What the cells of one column show."""

    votes: Counter[str] = field(default_factory=Counter)  # for each way, the cells that allow it
    doubtful: list[tuple[str, Record]] = field(default_factory=list)  # cells of several meanings
    largest_bare: float = 0.0  # among numbers with no mark at all

    @property
    def shown(self) -> str | None:
        """The one way that most cells allow. A year of two digits is taken to come last."""
        most = max(self.votes.values(), default=0)
        best = [way for way, count in self.votes.items() if count == most]
        if "ymd" in best and best[1:]:
            spans = {way: self._span(way) for way in best}
            narrow = 2.0 * spans.pop("ymd") < min(spans.values())
            best = ["ymd"] if narrow and len(self.doubtful) > 10 else list(spans)
        return best[0] if len(best) == 1 else None

    def _span(self, way: str) -> float:
        values: list[float] = [found[way] for _, found in self.doubtful if way in found]
        return max(values, default=0.0) - min(values, default=0.0)


def evidence_of(column: Record, cells: Iterable[Any]) -> Evidence:
    evidence, telling = Evidence(), 0
    for cell in cells:
        with suppress(TypeError, ValueError):  # It is reported when its turn comes.
            found = readings(column, cell)
            if "" in found:
                bare = isinstance(cell, str) and found[""] == found[""]
                evidence.largest_bare = max(evidence.largest_bare, abs(found[""]) if bare else 0.0)
                continue
            evidence.votes.update(list(found))
            if len(set(found.values())) > 1 and len(evidence.doubtful) < 10 * ENOUGH:
                evidence.doubtful.append((cell, found))
            if (telling := telling + (len(found) == 1)) >= ENOUGH:
                break
    return evidence


def way_of(
    table: Table, column: Record, own: Evidence, others: Sequence[Evidence], is_alike: bool
) -> str | None:
    """None if no cell depends on it. `others` are of the other columns in use, of this type.

    The way in the column's record counts unless the cells gainsay it.
    """
    stored = stored_way(column, own.doubtful[0][0] if own.doubtful else "", is_alike)
    if own.votes[stored or ""] < max(own.votes.values(), default=0):
        stored = None
    if way := table.spelling.way(column["type"]) or stored or own.shown:
        return way
    if not own.doubtful:
        return None
    shown = {evidence.shown for evidence in others} - {None}
    beside = shown.pop() if len(shown) == 1 else None
    text, found = own.doubtful[0]
    if column["type"] == "date":
        way = beside or ("dmy" if is_dotted(text) else None)
    else:
        way = _likely_mark(table, column, own, beside)
    if way is None:
        raise ambiguity(text, {k: v for k, v in found.items() if k != "ymd" or len(found) == 2})
    return way


def stored_way(column: Record, cell: Any, is_alike: bool) -> str | None:
    """The way of the training table, if it bears on this cell. A decimal mark does if the table
    `is_alike` that one. The order of 3/11/23 says nothing of 3.11.23."""
    reading = column.get("reading") or {}
    if column["type"] != "date":
        return reading.get("way") if is_alike else None
    is_foreign = reading["way"] == "mdy" and is_dotted(cell) and not reading.get("dotted")
    return None if is_foreign else reading.get("way")


def is_dotted(cell: Any) -> bool:
    return bool(re.match(r"[0-9]{1,2}\. ?[0-9]+\.", str(cell)))


def _likely_mark(table: Table, column: Record, own: Evidence, beside: str | None) -> str | None:
    """Every marked cell is like 1.234, with three digits after its one sign."""
    texts = [text for text, _ in own.doubtful]
    sign, other = ".," if "." in texts[0] else ",."
    if beside == other:
        return other
    padded = [bool(re.search("[.,][0-9]{2}0", text)) for text in texts]
    # Whoever writes a decimal as 1.030 would write 950 as 950.000.
    least = 1.0 if any(padded) else inf if beside else 100.0
    thousands = least <= own.largest_bare < 10_000.0
    if sign == "," and table.separator == "," and len(table.names) > 1 and not beside:
        dollars = (column.get("reading") or {}).get("unit") in ("$", "£")
        return "." if thousands or dollars or all(padded) else None
    usual = beside or (None if table.separator == ";" else ".")
    return sign if usual == sign and not thousands else None


def order_notes(column: Record, way: str | None) -> list[str]:
    """For a table whose own dates gainsay the order that the model learned from."""
    stored = (column.get("reading") or {}).get("way")
    if column["type"] != "date" or None in (way, stored) or way == stored:
        return []
    return [
        f"Read {show(column['name'])} as {way}, as its cells show; in training it was {stored}."
    ]


def conflict(kind: str, cell: Any, way: str) -> ValueError:
    what = (
        f"order, {way}; set it with --dates"
        if kind == "date"
        else f"decimal mark, {way!r}; set it with --decimal"
    )
    return ValueError(f"{cell!r:.60} does not use the column's {what}, or correct the cell")
