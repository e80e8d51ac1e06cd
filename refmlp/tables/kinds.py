"""What each column of a table is: numbers, dates, categories, or nothing to learn from."""

from __future__ import annotations

import re
from array import array
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from unicodedata import normalize

from ..runtime import GAPS, NUMBER_GAPS, category_key, folded, show
from .columns import Column
from .quantities import Quantity, unit_of
from .store import Store

FEW = 30  # So many different texts can be categories, however much they look like numbers.
ID_NAME = re.compile(
    r"(.*[ _.-])?(id|uuid|guid|key|nr|no\.?|#)|id[ _.-].*|[cpu]id|idx|index|num|number|observation"
    r"|(row|obs|record|case|serial|line|order|seq)[ _.-]*(names?|id|num|number|no|index|nr)?"
    r"|s[lr]?[ .]*no\.?|column 1|unnamed: ?0(\.1)?|level_0|\.\.\.1|_c0|__index_level_0__"
    r"|s/n|(acct|account|cust|emp|entry|invoice|item|order|policy|product|ref|reference|sample"
    r"|ticket|transaction)[ _.-]*(id|num|number|no|nr|code)"
    r"|(applicant|client|customer|employee|member|participant|passenger|patient|person|respondent"
    r"|student|subject|user)[ _.-]*(id|num|number|no|nr|code)?"
)
BOOLEANS = {"yes", "no", "true", "false", "on", "off"}
OR_CATEGORICAL = "or give --categorical if these are categories"


def quantity_column(store: Store, k: int, quantity: Quantity, kept: bytearray) -> Column | None:
    """None if its odd cells make it a column of text. A few of them are slips, and are refused."""
    odd = [row for row in quantity.odd if kept[row]]
    if odd:
        texts = list(store.cells[k])
        filled = Counter(t for t in compress(texts, kept) if t.lower() not in NUMBER_GAPS)
        odd_texts = Counter(texts[row] for row in odd)
        is_rare = len(odd) <= max(2, 0.05 * len(list(filled.elements())))
        if len(filled) <= FEW:  # as in 0, 1, 2 and 3+
            is_text = not is_rare or min(odd_texts.values()) > 2
        else:  # as in codes, some of which have letters; but not in 5 kg and 300 g
            is_text = not is_rare and len(odd_texts) > 3 and not _all_quantities(odd_texts)
        marks = any("--decimal" in quantity.odd[row] for row in odd)
        orders = all("--dates" in quantity.odd[row] for row in odd)
        if is_text and not (marks or orders):  # Mixed ways of writing are no text.
            return None
        raise store.error(f"{quantity.odd[odd[0]]}, {OR_CATEGORICAL}", odd[0], k)
    return number_column(store, k, quantity, kept)


def _all_quantities(texts: Counter[str]) -> bool:
    units = set(map(unit_of, texts))
    return None not in units and len(units) <= 4


def number_column(store: Store, k: int, quantity: Quantity, kept: bytearray) -> Column:
    values = quantity.values if all(kept) else array("d", compress(quantity.values, kept))
    record = quantity.record
    return Column(store.table.names[k], values, (), record["reading"], record["type"] == "date")


def category_texts(store: Store, k: int, apart: bool) -> tuple[list[str], list[str]]:
    """Each row's category, with "" for a gap; and the spellings of a gap that are words here.

    A category's spellings become the commonest of them, unless they are to be kept `apart`.
    """
    counts = Counter(store.cells[k])
    words = _words([text for text in counts if text.lower() not in GAPS], counts)
    usual: dict[str, str] = {}
    for text in sorted(
        counts, key=lambda text: (len(text) > len(category_key(text)), -counts[text], text)
    ):
        usual.setdefault(_key(text, apart), text)
    spelled = {
        text: "" if text.lower() in GAPS and text.lower() not in words else usual[_key(text, apart)]
        for text in counts
    }
    if merged := [t for t in sorted(counts) if _differs_in_case(t, spelled[t])]:
        store.table.notes.append(
            f"In {show(store.table.names[k])}, {show(merged[0])} is taken as "
            f"{show(spelled[merged[0]])}; --categorical keeps letter cases apart."
        )
    return list(map(spelled.__getitem__, store.cells[k])), words


def _differs_in_case(text: str, usual: str) -> bool:
    """Only in a short code, such as Aa beside aa, may that mean something."""
    return len(text) <= 4 and text != usual and text.lower() == usual.lower() not in BOOLEANS


def _key(text: str, apart: bool) -> str:
    key = category_key(text)
    return normalize("NFC", text) if apart and key == folded(text) else key


def _words(others: Sequence[str], counts: Counter[str]) -> list[str]:
    """NA among EU and APAC is a region, and - beside + is a sign."""
    codes = [text for text in others if re.fullmatch("[A-Z]{2,5}", text)]
    are_codes = 2 * len(codes) > len(others) and not BOOLEANS.intersection(map(str.lower, codes))
    return ["na"] * (are_codes and "NA" in counts) + ["-"] * ("+" in counts and "-" in counts)


def why_unused(column: Column) -> str | None:
    """Why nothing can be learned from it, if so."""
    filled = [value for value in column.values[:50_000] if value == value and value != ""]
    distinct = len(set(filled))
    if not any(value == value and value != "" for value in column.values):
        return "it is empty"
    if column.categories:
        if distinct >= 5 and 2 * distinct > len(filled) and distinct > len(column.values) // 10:
            return "its texts look like IDs or free text"  # A model file must not quote one.
        return None
    is_id = is_id_name(column.name) and all(map(float.is_integer, filled)) and not column.is_date
    return "it looks like an ID" if is_id and distinct > max(0.9 * len(filled), 1) else None


def counts_rows(column: Column) -> bool:
    """Whether nearly every value is one more than the last."""
    values = () if column.categories or column.is_date else column.values[:1_000]
    steps = [b - a for a, b in zip(values, values[1:])]
    return len(steps) >= 10 and steps.count(1.0) >= 0.9 * len(steps)


def is_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(name.lower()) or re.fullmatch(".*[a-z](Id|ID|No)", name))
