"""Finding the columns that hold numbers or dates, and reading them."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf, nan

from ..runtime import NUMBER_GAPS, Record, date_readings, number_readings, readings, split_number
from ..spec.bits import Buffer
from ..spec.classifier import add_up
from .habits import date_habits, other_scales
from .store import Cells, Store
from .ways import Evidence, conflict, evidence_of, order_notes, way_of

DISTINCT = 300  # of a column's texts are enough to tell its type
CURRENCY = (
    r"[a-z]{0,2}[$€£¥₹₩₽₺₪฿¢]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|fr\.?|kr\.?|rs\.?"
)
PREFIXED = re.compile(rf"[-+−( ]*({CURRENCY})?[-+−( ]*[.,]?[0-9０-９]", re.IGNORECASE)
UNIT = re.compile(rf"|{CURRENCY}|(?!st$|nd$|rd$|th$)[^-+0-9:,.<>][^-+0-9:,]{{0,11}}[23]?")
GRADE = re.compile("[1-6][+-]?")  # Here 2- is no negative number.
PACKED_DATE = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])")
# A point that cannot be between thousands.
SURE_POINT = re.compile(r"\.(?![0-9]{3}(?:\0|$))|(?:^|\0)[-+]?(?:0|[0-9]{4,})?\.[0-9]")


@dataclass
class Quantity:
    """A column most of whose filled cells are numbers, or dates."""

    record: Record
    values: Buffer = field(default_factory=lambda: array("d"))  # NaN for a gap or an odd cell
    odd: dict[int, str] = field(default_factory=dict)  # by row: why its cell cannot be read


def find_quantities(store: Store, positions: Collection[int]) -> dict[int, Quantity]:
    """Only these columns have a say in the decimal mark and the order of dates."""
    records = {k: _record(store.cells[k]) for k in positions}
    found = {k: Quantity({"name": store.table.names[k], **r}) for k, r in records.items() if r}
    for k, way in read_quantities(store, found, False).items():
        record, cells = found[k].record, store.cells[k]
        record["reading"]["way"] = way
        is_date = record["type"] == "date"
        if is_date and (habits := date_habits(cells.sample(), found[k].values, way)):
            record["reading"].update(habits)
            found[k] = Quantity(record)
            _read(found[k], cells, way)
    return found


def read_quantities(
    store: Store, quantities: Mapping[int, Quantity], is_alike: bool
) -> dict[int, str | None]:
    """Fill in their values, and give each one's way. A record's own way counts if the table
    `is_alike` and does not gainsay it."""
    evidence = {k: _evidence(q.record, store.cells[k]) for k, q in quantities.items()}
    shown = {(quantities[k].record["type"], e.shown): e for k, e in evidence.items()}
    ways = {}
    for k, quantity in quantities.items():
        record, cells = quantity.record, store.cells[k]
        others = [e for (kind, _), e in shown.items() if kind == record["type"]]
        try:
            exact = cells.exact and record["type"] == "number"
            ways[k] = "." if exact else way_of(store.table, record, evidence[k], others, is_alike)
        except ValueError as problem:
            raise store.error(
                str(problem), list(cells).index(evidence[k].doubtful[0][0]), k
            ) from None
        store.table.notes += [] if store.table.spelling.dates else order_notes(record, ways[k])
        _read(quantity, cells, ways[k])
        unit = (record["reading"] or {}).get("unit", "")
        for row, why in other_scales(unit, cells, quantity.values):
            raise store.error(why, row, k)
    return ways


def _record(cells: Cells) -> dict[str, object] | None:
    """The type and the reading, or None for text."""
    counts = Counter(cells.sample())
    texts = [text for text in counts if text.lower() not in NUMBER_GAPS]
    texts = texts or list(dict.fromkeys(t for t in cells if t.lower() not in NUMBER_GAPS))
    texts = texts[:: 1 + len(texts) // DISTINCT]
    if not texts or (all(map(GRADE.fullmatch, texts)) and any("-" in text for text in texts)):
        return None

    def is_most(some: Sequence[str]) -> bool:
        """By rows, or else by kinds, for a column whose one word outnumbers its numbers."""
        rows, total = (add_up([counts[t] or 1 for t in group], float) for group in (some, texts))
        return 2 * rows > total or (2 * len(some) > len(texts) and len(some) > 2)

    if all(map(PACKED_DATE.fullmatch, texts)):
        return {"type": "date", "reading": {"way": None}}
    units = {text: unit for text in texts if (unit := unit_of(text)) is not None}
    if is_most(list(units)):
        named = Counter(unit for unit in units.values() if unit)
        usual = max(named, key=named.__getitem__, default="")
        # One cell such as 3o is a slip, and no unit. Accountants do mark only some cells.
        is_unit = 2 * named[usual] >= len(units) or re.fullmatch(f"%|{CURRENCY}", usual)
        return {"type": "number", "reading": {"unit": usual if is_unit else ""}}
    if is_most([text for text in texts if not text.isdigit() and date_readings(text)]):
        return {"type": "date", "reading": {"way": None}}
    return None


def unit_of(text: str) -> str | None:
    """What stands beside the number, if this is one."""
    if text.lower() in ("true", "false") or re.fullmatch(r"-?[0-9]+\.?[0-9]*", text):
        return ""
    if not PREFIXED.match(text):
        return None
    digits, unit = split_number(text)
    is_quantity = (
        UNIT.fullmatch(unit) and number_readings(digits) and not (unit and date_readings(text))
    )
    return unit if is_quantity else None


def _evidence(record: Record, cells: Cells) -> Evidence:
    if record["type"] == "number" and not any("," in block for block in cells.blocks):
        if any(_is_plain(block) and SURE_POINT.search(block) for block in _without_gaps(cells)):
            return Evidence(Counter("."))
        if not any("." in block for block in cells.blocks):
            return Evidence()
    return evidence_of(record, _distinct(cells))


def _without_gaps(cells: Cells) -> Iterator[str]:
    return (re.sub(r"(?<![^\0])(NA|\.)(?![^\0])", "", block) for block in cells.blocks)


def _distinct(cells: Cells) -> Iterator[str]:
    return (text for block in cells.blocks for text in dict.fromkeys(block.split("\0")))


def _is_plain(block: str) -> bool:
    """Whether Python's float reads these cells as we do, if it reads them at all."""
    return not re.search(r"[^-+0-9.eE\0]", block)


def _read(quantity: Quantity, cells: Cells, way: str | None) -> None:
    known: dict[str, float] = {}
    problems: dict[str, str] = {}
    for block in cells.blocks:
        if quantity.record["type"] == "number" and _is_plain(plain := _pointed(block, way)):
            with suppress(ValueError):
                values = array("d", map(float, plain.split("\0")))
                if inf not in values and -inf not in values:
                    quantity.values += values
                    continue
        texts, known = block.split("\0"), known if len(known) < 100_000 else {}
        for text in set(texts).difference(known):
            try:
                known[text] = _value(quantity.record, text, way)
            except ValueError as problem:
                known[text], problems[text] = nan, str(problem)
        if problems:
            rows = enumerate(texts, len(quantity.values))
            quantity.odd.update((row, problems[text]) for row, text in rows if text in problems)
        quantity.values.extend(map(known.__getitem__, texts))


def _pointed(block: str, way: str | None) -> str:
    return block.replace(".", "?").replace(",", ".") if way == "," else block


def _value(record: Record, text: str, way: str | None) -> float:
    if way != "," and record["type"] == "number" and re.fullmatch(r"-?[0-9]{1,99}\.?[0-9]*", text):
        return float(text)
    found: dict[str, float] = readings(record, text)
    if "" in found or way is None:  # With no way, every reading is the same.
        return next(iter(found.values()))
    if way not in found:
        raise conflict(record["type"], text, way)
    return found[way]
