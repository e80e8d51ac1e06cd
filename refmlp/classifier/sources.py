"""Making a data set from Python rows, a CSV file or the bundled iris."""

from __future__ import annotations

import hashlib
import json
import pkgutil
import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .. import checks
from ..files import Path
from ..tables.columns import Column, category_text
from ..tables.examples import Examples, Selection, read_examples
from ..tables.kinds import check_spelling
from ..tables.reader import open_table, table_in
from ..tables.rows import in_order, table_of, with_names
from ..tables.table import is_missing
from .data import Dataset, Label, Schema, Source

_INTEGER = re.compile(r"[+-]?[0-9]{1,18}")


def iris() -> Dataset:
    """Fisher's (1936) 150 irises, measured by Edgar Anderson, as corrected in scikit-learn."""
    text = (pkgutil.get_data("refmlp", "data/iris.csv") or b"").decode()
    return from_examples(read_examples(table_in(text, "iris"), Selection("species")))


def from_rows(
    features: Iterable[Sequence[float]],
    labels: Iterable[Label],
    feature_names: Sequence[str] | None = None,
) -> Dataset:
    """Rows of numbers, and a text or integer label for each."""
    listed = [with_names(row) for row in checks.sequence("features", features)]
    if feature_names is None and listed and isinstance(listed[0], Mapping):
        feature_names = list(listed[0])
    if feature_names is not None:
        feature_names = checks.names("feature_names", feature_names)
        listed = in_order(listed, feature_names)
    width = len(checks.sequence("features row 0", listed[0])) if listed else 0
    if width == 0:
        raise ValueError("features must have at least one row and one column")
    names = table_of(listed[:1], feature_names).names
    given = checks.sequence("labels", labels)
    if len(given) != len(listed):
        raise ValueError(f"there are {len(given)} labels for {len(listed)} rows of features")
    columns = tuple(map(Column, names))
    checked = [_label(k, label) for k, label in enumerate(given)]
    rows = checks.rows("features", listed, width)
    return _dataset(columns, feature_names is not None, "label", rows, checked)


def from_csv(
    path: Path,
    target: str,
    *,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    drop_incomplete: bool = False,
    encoding: str = "utf-8",
    decimal: str | None = None,
) -> Dataset:
    """A table, read as the commands read it. The column `target` holds the labels."""
    selection = Selection(
        checks.instance("target", target, str), ignore, categorical, drop_incomplete
    )
    with open_table(path, selection.names(), encoding, decimal) as table:
        return from_examples(read_examples(table, selection))


def from_examples(examples: Examples) -> Dataset:
    table, (target,) = examples.table, examples.targets
    texts = [category_text(table.cell(record, target)) for record in examples.records]
    if target not in examples.categorical:
        check_spelling(table, examples.records, target)
    # 7 becomes an integer, but 007 keeps its spelling.
    whole = all(_INTEGER.fullmatch(text) and str(int(text)) == text for text in set(texts))
    labels: Sequence[Label] = [int(text) for text in texts] if whole else texts
    return _dataset(tuple(examples.columns), True, table.names[target], examples.inputs, labels)


def _label(row: int, label: Any) -> Label:
    if label is None or label == "" or (not isinstance(label, str) and is_missing(label)):
        raise ValueError(f"labels[{row}] is missing")
    if isinstance(label, str):
        return str(label)
    if isinstance(label, bool) or not hasattr(label, "__index__"):
        raise TypeError(f"labels[{row}] must be text or an integer, not {checks.show(label)}")
    return checks.integer(f"labels[{row}]", label)


def _dataset(
    columns: tuple[Column, ...],
    named: bool,
    target: str,
    rows: Sequence[Sequence[float]],
    labels: Sequence[Label],
) -> Dataset:
    """A class is known by its text, so that 7 from Python is the "7" of a file."""
    by_text = {str(label): label for label in labels}
    texts = sorted(by_text)
    if all(isinstance(label, int) or _INTEGER.fullmatch(label) for label in by_text.values()):
        texts.sort(key=int)
    ids = {text: k for k, text in enumerate(texts)}
    schema = Schema(columns, named, target, tuple(by_text[text] for text in texts))
    class_ids = [ids[str(label)] for label in labels]
    source = Source(schema, rows, class_ids, _fingerprint(rows, labels))
    return Dataset(source, tuple(range(len(rows))))


def _fingerprint(rows: Sequence[Sequence[float]], labels: Sequence[Label]) -> str:
    """Of the parsed values alone. Neither the columns' names nor their order can change it."""
    columns = (struct.pack(f">{len(rows)}d", *(x + 0.0 for x in column)) for column in zip(*rows))
    digests = sorted(hashlib.sha256(column).hexdigest() for column in columns)
    return hashlib.sha256(json.dumps([digests, list(map(str, labels))]).encode()).hexdigest()
