"""Reading another data set in a fitted model's order of features and classes."""

from __future__ import annotations

from collections.abc import Sequence

from ..checks import show, show_all
from ..tables.columns import Column, input_owners
from ..tables.table import name_key
from .data import Dataset, Schema


def aligned_rows(data: Dataset, fitted: Schema) -> list[Sequence[float]]:
    theirs, rows = data.source.schema, [data.source.rows[row] for row in data.ids]
    if theirs.columns == fitted.columns:
        return rows
    if not (theirs.named and fitted.named):
        found, wanted = (len(input_owners(schema.columns)) for schema in (theirs, fitted))
        if found != wanted:
            raise ValueError(f"the data has {found} features, but the model has {wanted}")
        return rows
    if _kinds(theirs.columns) != _kinds(fitted.columns):
        raise ValueError(
            f"the data's features ({show_all(theirs.feature_names())}) are not "
            f"the model's ({show_all(fitted.feature_names())})"
        )
    places, wanted_keys = _places(theirs.columns), _places(fitted.columns)
    for (name, category), place in places.items():
        if (name, category) not in wanted_keys and any(row[place] for row in rows):
            raise ValueError(
                f"the model has never seen the category {show(category)} of {show(name)}"
            )
    order = [places.get(key) for key in wanted_keys]
    return [[0.0 if place is None else row[place] for place in order] for row in rows]


def _kinds(columns: Sequence[Column]) -> dict[str, bool]:
    return {name_key(column.name): bool(column.categories) for column in columns}


def _places(columns: Sequence[Column]) -> dict[tuple[str, str], int]:
    keys = ((name_key(c.name), category) for c in columns for category in c.categories or [""])
    return {key: place for place, key in enumerate(keys)}


def aligned_classes(data: Dataset, fitted: Schema) -> list[int]:
    """The data may lack classes that the model has, but not the other way round."""
    ids = {str(label): k for k, label in enumerate(fitted.classes)}
    labels = data.labels()
    for label in labels:
        if str(label) not in ids:
            raise ValueError(
                f"the model has no class {show(label)}, only {show_all(fitted.classes)}"
            )
    return [ids[str(label)] for label in labels]
