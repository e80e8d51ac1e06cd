"""The names and labels that a user gives an imported model."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite
from typing import Any

from ... import checks
from ...runtime import Record, name_key
from ...tables.rows import numbered, table_of
from ..model import class_rule


def counted_names(what: str, given: Any, count: int) -> list[str]:
    names = checks.names(what, given)
    if len(names) != count:
        raise ValueError(f"{what} has {len(names)} names, but the model needs {count}")
    table_of([], names).find(names)  # It refuses a repeated name.
    return names


def column_names(given: Any, count: int, seen: Sequence[str] = ()) -> list[str]:
    """The names that the fit has `seen` may be replaced, but not reordered."""
    names = counted_names(
        "columns", (seen or numbered("x", count)) if given is None else given, count
    )
    exact = {name: k for k, name in enumerate(seen)}
    loose = {name_key(name): k for k, name in enumerate(seen)}
    for k, name in enumerate(names):
        if (place := exact.get(name, loose.get(name_key(name), k))) != k:
            raise ValueError(
                f"columns has {checks.show(name)} at {k}, but the fit had it at {place}; "
                "keep the fit's order, or leave columns out"
            )
    return names


def target_names(given: Any, count: int) -> list[str]:
    unnamed = ["y"] if count == 1 else numbered("y", count)
    return counted_names("target", unnamed if given is None else given, count)


def label_rule(target: Any, labels: Sequence[Any], outputs: int) -> Record:
    """One output is the probability of the second of two labels."""
    (name,) = counted_names("target", "label" if target is None else target, 1)
    labels = [label.item() if hasattr(label, "item") else label for label in labels]
    is_plain = (isinstance(x, (str, int)) or (isinstance(x, float) and isfinite(x)) for x in labels)
    if not all(is_plain) or len(set(labels)) != len(labels) or len(labels) != max(outputs, 2):
        raise ValueError(
            f"cannot import the classes {checks.show_all(labels)}: "
            f"{max(outputs, 2)} different texts or numbers are needed"
        )
    return class_rule(name, labels, "binary" if outputs == 1 else "softmax")
