"""From raw rows to predictions, with the standard library alone.

An exported model is this file, whole, followed by the model's record. refmlp predicts with it
too, so the two read every cell alike and give the same bits. The order of each operation matters.

A model's record has `columns`, `layers` and an `output` rule. A column has a `name`, a `type`,
and `encodings`. Each encoding is a list of steps that turns the cell's value into some inputs.
"""

from __future__ import annotations

import re
import reprlib
import unicodedata
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from math import copysign, floor, inf, isfinite, isnan, ldexp
from typing import Any, NamedTuple

Record = Mapping[str, Any]
Floats = Sequence[float]


class Overflow(ValueError):
    """Finite input led to a result that is not finite."""


def show(value: object) -> str:
    """A value as a message quotes it: short, and on one line."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge integer"
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else value[:57] + "...")
    return reprlib.repr(value)


def show_all(values: Collection[object], most: int = 12) -> str:
    shown = [show(value) for value, _ in zip(values, range(most))]
    return ", ".join(shown) + (", ..." if len(values) > most else "")


# Rows


def name_key(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def positions(wanted: Iterable[str], names: Sequence[Any]) -> list[int]:
    """Where each wanted column is among `names`. The other names can be anything."""
    exact: dict[str, list[int]] = {}
    loose: dict[str, list[int]] = {}
    for k, name in enumerate(names):
        if isinstance(name, str):
            exact.setdefault(name, []).append(k)
            loose.setdefault(name_key(name), []).append(k)
    found = []
    for name in wanted:
        places = exact.get(name) or loose.get(name_key(name))
        if not places:
            raise ValueError(f"no column {show(name)}; it has {show_all(names)}")
        if len(places) > 1:
            first, second = places[0] + 1, places[1] + 1
            raise ValueError(
                f"the name {show(name)} is repeated, in columns {first} and {second}; rename one"
            )
        found.append(places[0])
    return found


def split_row(row: Any) -> tuple[list[Any] | None, list[Any]]:
    """A row's names, or None, and its cells.

    Dicts, named tuples, sqlite3's rows and pandas' series have names, and never go by position.
    """
    if isinstance(row, Mapping):
        return list(row), list(row.values())
    if isinstance(row, (str, bytes, bytearray, Set)) or not isinstance(row, Iterable):
        raise TypeError(f"a row must be a dict or a list, not {show(row)}")
    names = list(row.keys() if hasattr(row, "keys") else getattr(row, "_fields", ()))
    return (names if any(isinstance(name, str) for name in names) else None), list(row)


def listed_rows(rows: Any) -> list[Any]:
    if isinstance(rows, (Mapping, str, bytes, Set)) or hasattr(rows, "to_dict"):
        raise TypeError("rows must be a list of rows: give [row], or frame.to_dict('records')")
    return list(rows)


def cells_of(row: Any, wanted: Sequence[str]) -> list[Any]:
    """A row's cells in the order of `wanted`."""
    if isinstance(row, dict) and all(name in row for name in wanted):
        return [row[name] for name in wanted]
    names, cells = split_row(row)
    if names is not None:
        return [cells[k] for k in positions(wanted, names)]
    if len(cells) != len(wanted):
        raise ValueError(f"{len(cells)} values for {len(wanted)} columns")
    return cells


# Cells

MISSING = frozenset(["", "na", "n/a", "#n/a", "nan", "null", "<na>"])
PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
SPELLINGS = {
    mark: re.compile(
        rf"([+-]?)(?=[{mark}]?[0-9])"
        rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '’\u00a0\u202f][0-9]{{3}})+)"
        rf"(?:[{mark}]([0-9]*))?([eE][+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}


class NumberStyle(NamedTuple):
    mark: str | None = "."  # the decimal mark, or None if the table gives no clue
    stated: bool = False  # by the user, which makes the other mark a thousands separator


def is_missing(cell: Any) -> bool:
    return cell is None or str(cell).strip().lower() in MISSING


def readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that makes sense of it."""
    found = {}
    for mark, spelling in SPELLINGS.items():
        if match := spelling.fullmatch(text.replace("\u2212", "-")):
            sign, whole, fraction, exponent = match.groups("")
            found[mark] = float(f"{sign}0{re.sub('[^0-9]', '', whole)}.{fraction}{exponent}")
    return found


def is_number(text: str) -> bool:
    return bool(PLAIN_NUMBER.fullmatch(text) or readings(text))


def parse_number(text: str, style: NumberStyle) -> float:
    """The one thing that `text` can mean, or a ValueError that says why there is none."""
    if style.mark == "." and PLAIN_NUMBER.fullmatch(text):
        return float(text)
    options = readings(text)
    if not options:
        raise ValueError(f"{show(text)} is not a number; correct it")
    if len(options) == 2 and options["."] != options[","]:
        if style.mark is None or not (style.stated or style.mark in text):
            raise ValueError(
                f"{show(text)} is ambiguous: it is {options['.']:g} with --decimal point "
                f"and {options[',']:g} with --decimal comma; say which"
            )
    elif style.mark is None:
        return options.popitem()[1]
    elif style.mark not in options:
        raise ValueError(
            f"{show(text)} does not use the table's decimal mark, {style.mark!r}; "
            "correct it, or set the mark with --decimal"
        )
    return options[style.mark]


def number(name: str, value: Any) -> float:
    """Any real number, Decimal and NumPy's included, as a finite float. Text is not a number."""
    try:
        result: float = array("d", [value])[0]
    except TypeError:
        raise TypeError(f"{name} must be a number, not {show(value)}") from None
    except (OverflowError, ValueError):
        result = inf
    if not isfinite(result):
        raise ValueError(f"{name} must be finite, not {show(value)}")
    return result


def category_text(cell: Any) -> str:
    """A cell as a category, so that 3, 3.0 and "3" from Python are one."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def read_cell(kind: str, cell: Any, style: NumberStyle) -> Any:
    """A cell as the value of a column whose type is "number" or "category"."""
    if is_missing(cell):
        raise ValueError(
            f"the value is missing ({show(cell)}); fill it in or remove the row "
            "(when training, --drop-incomplete leaves such rows out)"
        )
    if kind == "category":
        return category_text(cell)
    return number("the value", parse_number(cell.strip(), style) if isinstance(cell, str) else cell)


# Functions that give the same bits on every platform, unlike a C library's


def f32(x: float) -> float:
    """The nearest binary32 number."""
    return array("f", [x])[0]


def reduced_exp(x: float) -> tuple[int, float]:
    """The integer k and the small p for which eˣ = 2ᵏ × (1 + p)."""
    k = floor((x * 1.4426950408889634) + 0.5)
    r = (x - (k * 0.6931471803691238)) - (k * 1.9082149292705877e-10)
    q, factorial = 0.0, 6227020800
    for n in range(13, 1, -1):
        q, factorial = (q * r) + (1.0 / factorial), factorial // n
    return k, r + ((r * r) * q)


def exp(x: float) -> float:
    if not -746.0 <= x <= 710.0:
        return x if isnan(x) else 0.0 if x < 0.0 else inf
    k, p = reduced_exp(x)
    return ((1.0 + p) * ldexp(1.0, k // 2)) * ldexp(1.0, k - k // 2)


def tanh(x: float) -> float:
    if not abs(x) <= 20.0:
        return x if isnan(x) else copysign(1.0, x)
    k, p = reduced_exp(2.0 * abs(x))
    scale = ldexp(1.0, k)
    return copysign(((scale - 1.0) + (scale * p)) / ((scale + 1.0) + (scale * p)), x)


# Encodings


def one_hot(step: Record, text: str) -> list[float]:
    categories = step["categories"]
    found = (
        [text] if text in categories else [c for c in categories if c.casefold() == text.casefold()]
    )
    if len(found) != 1:
        raise ValueError(
            f"the category {show(text)} was not in the training data, which had "
            f"{show_all(categories)}; correct it, or train again with it"
        )
    return [1.0 if category == found[0] else 0.0 for category in categories]


def apply_step(step: Record, xs: Sequence[Any]) -> Floats:
    op = step["op"]
    if op == "standard":
        return [(x - c) / s for x, c, s in zip(xs, step["center"], step["scale"])]
    if op == "standard32":
        return [f32(f32(f32(x) - c) / s) for x, c, s in zip(xs, step["center"], step["scale"])]
    if op == "one_hot":
        return one_hot(step, xs[0])
    if op == "minmax":
        ranges = zip(xs, step["lo"], step["hi"])
        return [0.0 if hi - lo == 0.0 else (x - lo) / (hi - lo) for x, lo, hi in ranges]
    if op == "affine":
        return [(x * s) + o for x, s, o in zip(xs, step["scale"], step["offset"])]
    if op == "clip":
        return [min(max(x, step["lo"]), step["hi"]) for x in xs]
    raise ValueError(f"unknown step {show(op)}")


def encode(column: Record, value: Any) -> list[float]:
    """The inputs that one value of this column gives."""
    inputs: list[float] = []
    for steps in column["encodings"]:
        xs: Sequence[Any] = [value]
        for step in steps:
            xs = apply_step(step, xs)
        inputs += xs
    return finite(inputs)


def by_column(
    function: Callable[[Record, Any], Any], columns: Sequence[Record], items: Sequence[Any]
) -> list[Any]:
    """function(column, item) for each column. An error names its column."""
    results = []
    for column, item in zip(columns, items):
        try:
            results.append(function(column, item))
        except (TypeError, ValueError) as problem:
            kind = Overflow if isinstance(problem, Overflow) else ValueError
            raise kind(f"column {show(column['name'])}: {problem}") from None
    return results


def encode_row(columns: Sequence[Record], values: Sequence[Any]) -> list[float]:
    """The network's inputs."""
    return [x for inputs in by_column(encode, columns, values) for x in inputs]


# The network


def dense(layer: Record, inputs: Floats, r: Callable[[float], float]) -> Floats:
    """Each unit's sum starts at its bias, and adds weight × input in order."""
    sums = []
    for weights, total in zip(layer["weights"], layer["biases"]):
        for weight, x in zip(weights, inputs):
            total = r(total + r(weight * x))
        sums.append(total)
    return sums


def activate(names: Sequence[str], values: Floats, r: Callable[[float], float]) -> Floats:
    for name in names:
        if name == "relu":
            values = [0.0 if x < 0.0 else x for x in values]
        elif name == "sigmoid":
            powers = [r(exp(-abs(x))) for x in values]
            values = [r((e if x < 0.0 else 1.0) / r(1.0 + e)) for x, e in zip(values, powers)]
        else:
            values = [r(tanh(x) if name == "tanh" else exp(x)) for x in values]
    return values


def rounding(model: Record) -> Callable[[float], float]:
    return f32 if model["precision"] == "Float32" else float


# Output rules


class Verdict(NamedTuple):
    score: float
    flag: int  # 1 for an anomaly
    column: str  # the one that added most to the score


def finite(values: Floats) -> list[float]:
    if not all(map(isfinite, values)):
        raise Overflow("a result is not finite: the row's values are too large")
    return list(values)


def prediction(model: Record, values: Sequence[Any], outputs: Floats) -> Any:
    """A list of target values, a label, or a verdict."""
    rule, outputs = model["output"], finite(outputs)
    if rule["rule"] == "values":
        return finite([(y * s) + c for y, c, s in zip(outputs, rule["center"], rule["scale"])])
    if rule["rule"] == "softmax":
        return rule["labels"][outputs.index(max(outputs))]
    if rule["rule"] == "binary":
        return rule["labels"][1 if outputs[0] > 0.5 else 0]
    return verdict(rule, values, outputs)


def class_probabilities(model: Record, values: Sequence[Any], outputs: Floats) -> list[float]:
    if model["output"]["rule"] == "binary":
        return finite([1.0 - outputs[0], outputs[0]])
    r, top, total = rounding(model), max(finite(outputs)), 0.0
    powers = [r(exp(r(z - top))) for z in outputs]
    for power in powers:
        total = r(total + power)
    return [r(power / total) for power in powers]


def verdict(rule: Record, values: Sequence[Any], outputs: Floats) -> Verdict:
    """The mean squared error of the outputs, against the encodings of the rule's own columns."""
    total, shares, rebuilt = 0.0, [], iter(outputs)
    for column, value in zip(rule["columns"], values):
        shares.append(0.0)
        for target, y in zip(encode(column, value), rebuilt):
            total += (y - target) * (y - target)
            shares[-1] += (y - target) * (y - target)
    (score,) = finite([total / len(outputs)])
    worst = rule["columns"][shares.index(max(shares))]["name"]
    return Verdict(score, int(score > rule["threshold"]), worst)


def run(
    model: Record, rows: Any, read: Callable[[Record, Sequence[Any], Floats], Any]
) -> list[Any]:
    """What `read` makes of each row."""
    columns, r, results = model["columns"], rounding(model), []
    for k, row in enumerate(listed_rows(rows)):
        try:
            cells = cells_of(row, [column["name"] for column in columns])
            values = by_column(lambda c, x: read_cell(c["type"], x, NumberStyle()), columns, cells)
            activations: Floats = encode_row(columns, values)
            for layer in model["layers"]:
                activations = activate(layer["activations"], dense(layer, activations, r), r)
            results.append(read(model, values, activations))
        except (TypeError, ValueError) as problem:
            raise type(problem)(f"row {k}: {problem}") from None
    return results
