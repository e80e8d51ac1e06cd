"""Making a data set from Python rows, a CSV file or the bundled iris."""

from __future__ import annotations

import hashlib
import json
import pkgutil
import struct
from collections.abc import Iterable, Sequence
from typing import Any

from .. import checks
from ..files import Path
from ..runtime import MISSING, split_row
from ..tables.columns import Column, class_column
from ..tables.examples import Selection
from ..tables.reader import open_table, table_in
from ..tables.rows import table_of
from ..tables.table import Spelling
from .data import Dataset, Label, Source
from .plain_columns import plain_columns


def iris() -> Dataset:
    """Fisher's (1936) 150 irises, measured by Edgar Anderson, as corrected in scikit-learn."""
    text = (pkgutil.get_data("refmlp", "data/iris.csv") or b"").decode()
    columns, target = plain_columns(table_in(text, "iris"), Selection("species"))
    return _dataset(columns, True, target)


def from_rows(
    features: Iterable[Sequence[float]],
    labels: Iterable[Label],
    feature_names: Sequence[str] | None = None,
) -> Dataset:
    """Rows of numbers, and a text or integer label for each."""
    listed, given = checks.sequence("features", features), checks.sequence("labels", labels)
    names = None if feature_names is None else checks.names("feature_names", feature_names)
    table = table_of(listed, names)
    if not (listed and table.names):
        raise ValueError("features must have at least one row and one column")
    if len(given) != len(listed):
        raise ValueError(f"there are {len(given)} labels for {len(listed)} rows of features")
    width = len(table.find(table.names))
    flat = checks.matrix("features", [x for _, row in table.rows for x in row], len(listed), width)
    columns = [Column(name, flat[k::width]) for k, name in enumerate(table.names)]
    target = class_column("label", [_label(k, label) for k, label in enumerate(given)])
    return _dataset(columns, names is not None or split_row(listed[0])[0] is not None, target)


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
    """A table of numbers and categories, in any file that the commands read. The column `target`
    holds the labels."""
    selection = Selection(
        checks.instance("target", target, str), ignore, categorical, drop_incomplete
    )
    with open_table(path, selection.names(), Spelling(encoding, decimal)) as table:
        columns, labels = plain_columns(table, selection)
    return _dataset(columns, True, labels)


def _label(row: int, label: Any) -> Label:
    if (
        label is None
        or label == ""
        or (not isinstance(label, str) and str(label).lower() in MISSING)
    ):
        raise ValueError(f"labels[{row}] is missing")
    if isinstance(label, str):
        return str(label)
    if isinstance(label, bool) or not hasattr(label, "__index__"):
        raise TypeError(f"labels[{row}] must be text or an integer, not {checks.show(label)}")
    return checks.integer(f"labels[{row}]", label)


def _dataset(columns: Sequence[Column], named: bool, target: Column) -> Dataset:
    """The fingerprint is of the parsed values alone, whatever the columns' names and order."""
    n = len(target.values)
    inputs = (values for column in columns for values in column.inputs())
    packed = (struct.pack(f">{n}d", *(x + 0.0 for x in values)) for values in inputs)
    digests = sorted(hashlib.sha256(values).hexdigest() for values in packed)
    text = json.dumps([digests, list(map(str, target.values))])
    source = Source(columns, named, target, hashlib.sha256(text.encode()).hexdigest())
    return Dataset(source, tuple(range(n)))
