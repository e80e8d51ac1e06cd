"""The sizes that an input has, and the same input with one of them changed.

A size shrinks by dropping values, and grows by repeating them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..cases import Json
from ..compare import BIAS_BUFFERS, WEIGHT_BUFFERS

# Lists that run in step, and what their entries are called.
LISTS = {
    ("x", "y"): "values",
    ("floats",): "floats",
    ("integers",): "integers",
    ("bounds",): "bounds",
    ("t",): "values of t",
    ("criteria",): "epochs",
    ("lo", "hi"): "columns",
    ("counts",): "shuffles",
    ("orders",): "epochs",
    ("fits",): "fits",
}
# Integers by their path, with their least value.
COUNTERS: dict[tuple[Any, ...], int] = {
    **{
        (key,): 1
        for key in ("count", "width", "update", "position", "batch", "restarts", "n_no_change")
    },
    **{("cfg", key): 1 for key in ("max_iter", "batch", "n_no_change")},
    **{("fits", k, key): 1 for k in range(3) for key in ("epochs", "batch")},
    ("row_id",): 0,
    ("adam", "t"): 0,
}


@dataclass(frozen=True)
class Dimension:
    name: str  # a plural, such as "rows"; or a key's name, if `is_value`
    size: int
    resize: Callable[[int], Json]
    keep_last: Callable[[int], Json] | None = None  # the same, dropping from the front
    least: int = 1
    is_value: bool = False

    def in_words(self, size: int) -> str:
        if self.is_value:
            return f"{self.name} = {size:,}"
        return f"{size:,} " + (
            re.sub(r"(?<=ss)es\b|s\b", "", self.name, count=1) if size == 1 else self.name
        )


def dimensions(op: str, given: Json) -> list[Dimension]:
    found = [*_network(given), *_rows(op, given), *_lists(given), *_counters(given)]
    return [dimension for dimension in found if dimension.size > dimension.least]


def with_value(given: Any, path: Sequence[Any], value: Any) -> Any:
    if not path:
        return value
    copy = given.copy()
    copy[path[0]] = with_value(given[path[0]], path[1:], value)
    return copy


def value_at(given: Any, path: Sequence[Any]) -> Any:
    try:
        return value_at(given[path[0]], path[1:]) if path else given
    except (LookupError, TypeError):
        return None


def _picked(
    values: Sequence[Any], width: int, rows: Sequence[int], columns: Sequence[int]
) -> list[Any]:
    """Some rows and columns of a flat matrix. Those past its edges start over."""
    height = len(values) // width
    return [values[row % height * width + column % width] for row in rows for column in columns]


def _both(name: str, size: int, keep: Callable[[range], Json]) -> Dimension:
    return Dimension(name, size, lambda k: keep(range(k)), lambda k: keep(range(size - k, size)))


def _network(given: Json) -> Iterator[Dimension]:
    sizes = given.get("sizes", [])
    everything = [range(width) for width in sizes]

    def with_units(place: int, units: range) -> Json:
        return with_layers(given, 0, [*everything[:place], units, *everything[place + 1 :]])

    last = "classes" if "precision" in given else "outputs"
    for place, width in enumerate(sizes):
        name = (
            "inputs"
            if place == 0
            else last
            if place == len(sizes) - 1
            else f"units in layer {place - 1}"
        )
        yield _both(name, width, partial(with_units, place))
    if sizes:
        yield _both(
            "layers",
            len(sizes) - 1,
            lambda kept: with_layers(given, kept[0], everything[kept[0] : kept[-1] + 2]),
        )


def with_layers(given: Json, first: int, units: Sequence[range]) -> Json:
    """Layers from number `first` on, with these units in each width."""
    sizes, count = given["sizes"], len(units) - 1

    def cut(record: Json) -> Json:
        new: Json = {key: [] for key in (*WEIGHT_BUFFERS, *BIAS_BUFFERS) if key in record}
        w0 = b0 = 0
        for layer, (n_in, n_out) in enumerate(zip(sizes, sizes[1 : first + count + 1])):
            for key in new if layer >= first else ():
                sources, targets = units[layer - first : layer - first + 2]
                if key in WEIGHT_BUFFERS:
                    new[key] += _picked(record[key][w0 : w0 + n_in * n_out], n_in, targets, sources)
                else:
                    new[key] += _picked(record[key][b0 : b0 + n_out], 1, targets, [0])
            w0, b0 = w0 + n_in * n_out, b0 + n_out
        for key, width, kept in (("X", sizes[0], units[0]), ("Y", sizes[-1], units[-1])):
            if key in record:
                new[key] = _picked(record[key], width, range(record["n"]), kept)
        if "labels" in record:
            new["labels"] = [min(label, len(units[-1]) - 1) for label in record["labels"]]
        return {**record, **new}

    new = {**cut(given), "sizes": list(map(len, units))}
    new.update({key: cut(given[key]) for key in ("adam", "validation") if given.get(key)})
    if "initializations" in given:
        new["initializations"] = given["initializations"][first : first + count]
    if "stages" in given:
        dense = [k for k, stage in enumerate(given["stages"]) if stage["kind"] == "dense"]
        new["stages"] = given["stages"][dense[first] : dense[first + count - 1] + 1]
    return new


def _with_rows(
    record: Json, rows: range, count: str = "n", keys: str = "X Y labels row_ids"
) -> Json:
    n = record[count] if count in record else len(record["labels"])
    new = {**record, count: len(rows)} if count in record else dict(record)
    for key in filter(record.__contains__, keys.split()):
        width = len(record[key]) // n
        new[key] = _picked(record[key], width, rows, range(width))
    if "orders" in record:
        added = range(n, len(rows))
        new["orders"] = [
            [*(r - rows[0] for r in order if r in rows), *added] for order in record["orders"]
        ]
    if "counts" in record:
        new["counts"] = [
            len(rows) if size == n else min(size, len(rows)) for size in record["counts"]
        ]
    return new


def _with_columns(given: Json, columns: range) -> Json:
    d = given["d"]
    tables: Json = {
        k: _picked(given[k], d, range(len(given[k]) // d), columns)
        for k in ("X", "X_new")
        if k in given
    }
    return {**given, **tables, "d": len(columns)}


def _rows(op: str, given: Json) -> Iterator[Dimension]:
    if op == "split":
        yield Dimension("rows", given["n"], partial(with_value, given, ["n"]))
    elif "n" in given or op == "partition":
        yield _both(
            "rows", given.get("n", len(given.get("labels", ()))), partial(_with_rows, given)
        )
    if "n_new" in given:
        yield _both(
            "new rows", given["n_new"], lambda rows: _with_rows(given, rows, "n_new", "X_new")
        )
    if held := given.get("validation"):
        yield _both(
            "validation rows",
            held["n"],
            lambda rows: {**given, "validation": _with_rows(held, rows)},
        )
    if "d" in given:
        yield _both("columns", given["d"], partial(_with_columns, given))


def _lists(given: Json) -> Iterator[Dimension]:
    def keep(keys: Sequence[str], kept: range) -> Json:
        return {**given, **{key: _picked(given[key], 1, kept, [0]) for key in keys if key in given}}

    for keys, name in LISTS.items():
        if isinstance(given.get(keys[0]), list):
            yield _both(name, len(given[keys[0]]), partial(keep, keys))


def _counters(given: Json) -> Iterator[Dimension]:
    for path, least in COUNTERS.items():
        if type(value := value_at(given, path)) is int:
            name = f"{path[2]} of fit {path[1] + 1}" if path[0] == "fits" else path[-1]
            yield Dimension(name, value, partial(with_value, given, path), None, least, True)

    def capped(key: str, most: int) -> Json:
        return {**given, key: [min(value, most) for value in given[key]]}

    for key, name, least in (
        ("row_ids", "row ID", 0),
        ("labels", "label", 0),
        ("bounds", "bound", 1),
        ("t", "t", 1),
    ):
        if given.get(key) and (key != "labels" or "sizes" not in given):
            yield Dimension(
                f"the largest {name}", max(given[key]), partial(capped, key), None, least, True
            )
