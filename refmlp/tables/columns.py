"""Typed columns, which is all that the code behind the door sees of a table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..runtime import category_text
from ..spec.classifier_data import class_order


@dataclass(frozen=True)
class Column:
    name: str
    values: Sequence[Any]  # floats, or else each is one of the categories
    categories: tuple[Any, ...] = ()

    def inputs(self) -> list[Sequence[float]]:
        """Itself if it holds numbers, and otherwise a column of 1 and 0 for each category."""
        marks = [[float(value == kind) for value in self.values] for kind in self.categories]
        return list(marks) or [self.values]


def input_names(columns: Sequence[Column]) -> list[str]:
    return [
        name
        for column in columns
        for name in [f"{column.name}={kind}" for kind in column.categories] or [column.name]
    ]


def class_column(name: str, labels: Sequence[Any]) -> Column:
    """A class is known by its text, so that 7 from Python is the "7" of a file."""
    by_text = {category_text(label): label for label in labels}
    values = [by_text[category_text(label)] for label in labels]
    return Column(name, values, tuple(by_text[text] for text in class_order(by_text)))


def labels_of(cells: Sequence[Any]) -> list[Any]:
    """7 becomes an integer, but 007 keeps its spelling. Python's booleans and floats stay."""
    texts = list(map(category_text, cells))
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in set(texts)):
        return list(map(int, texts))
    # NumPy's scalars give up the plain value through item().
    plain = (cell.item() if hasattr(cell, "item") else cell for cell in cells)
    return [cell if type(cell) in (bool, float) else text for cell, text in zip(plain, texts)]
