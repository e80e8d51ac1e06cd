"""Reading a data set, or rows, in a model's order of features and classes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from ..aner.data import Dataset
from ..model.features import is_plain, scaled_columns, unscaled_columns
from ..model.model import Model
from ..runtime import cell_text, cells_of, name_key, positions, show, show_all, split_row
from ..tables.columns import Column, input_names
from ..tables.table import Row


def feature_names(model: Model) -> list[str]:
    """For a model that `train` made, these are its columns."""
    return (
        input_names(unscaled_columns(model.columns)[0]) if is_plain(model.columns) else model.names
    )


def by_feature(model: Model) -> Model:
    """The same model, for rows in which each category is already a feature of 1 or 0."""
    columns, steps = unscaled_columns(model.columns)
    features = [Column(name, ()) for name in input_names(columns)]
    return model.replaced(columns=scaled_columns(features, *steps))


def holds_features(model: Model, row: Any) -> bool:
    """Whether this row is for by_feature(model). A row may also be as a table has it."""
    (names, cells), features = split_row(row), feature_names(model)
    if features == model.names:
        return False
    if names is not None:
        return {name_key(str(name)) for name in names}.issuperset(map(name_key, features))
    return len(cells) == len(features) and not any(isinstance(cell, str) for cell in cells)


def aligned_rows(data: Dataset, model: Model, named: bool) -> tuple[Model, Iterator[Row]]:
    """The data's values, and the form of the model that takes them."""
    columns = data.source.columns
    if not (named and data.source.named) and not is_plain(model.columns):
        return model, (
            (k, cells_of(row, model.names, model.layout.unused))
            for k, row in enumerate(data.features())
        )
    if not (named and data.source.named):
        found, wanted = len(data.feature_names()), model.network.sizes[0]
        if found != wanted:
            raise ValueError(f"the data has {found} features, but the model has {wanted}")
        return by_feature(model), enumerate(data.features())
    theirs = {name_key(c.name): "category" if c.categories else "number" for c in columns}
    ours = {name_key(column["name"]): column["type"] for column in model.columns}
    if theirs != ours and not (model.layout.unused and ours.items() <= theirs.items()):
        raise ValueError(
            f"the data's features ({show_all(data.feature_names())}) are not "
            f"the model's ({show_all(model.names)})"
        )
    ordered = [columns[k] for k in positions(model.names, [column.name for column in columns])]
    return model, enumerate([column.values[row] for column in ordered] for row in data.ids)


def aligned_classes(data: Dataset, classes: Sequence[Any]) -> list[int]:
    """The data may lack classes that the model has, but not the other way round."""
    ids = {cell_text(label): k for k, label in enumerate(classes)}
    for label in data.labels():
        if cell_text(label) not in ids:
            raise ValueError(f"the model has no class {show(label)}, only {show_all(classes)}")
    return [ids[cell_text(label)] for label in data.labels()]
