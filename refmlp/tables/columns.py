"""A model's input columns. A number is one input, and a category is one-hot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..checks import show, show_all
from ..documents import Field
from .table import Record, Table


@dataclass(frozen=True)
class Column:
    name: str
    categories: tuple[str, ...] = ()  # none for a numeric column

    @property
    def width(self) -> int:
        return len(self.categories) or 1

    def one_hot(self, cell: Any) -> list[float]:
        text = category_text(cell)
        found = [text] if text in self.categories else self._in_another_case(text)
        if len(found) != 1:
            raise ValueError(
                f"the category {show(text)} was not in the training data, which had "
                f"{show_all(self.categories)}; correct it, or train again with it"
            )
        return [1.0 if category == found[0] else 0.0 for category in self.categories]

    def _in_another_case(self, text: str) -> list[str]:
        return [category for category in self.categories if category.casefold() == text.casefold()]


def category_text(cell: Any) -> str:
    """A cell as a category, so that 3, 3.0 and "3" from Python are one."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def input_owners(columns: Sequence[Column]) -> list[str]:
    """For each input of the network, the name of the column that it comes from."""
    return [column.name for column in columns for _ in range(column.width)]


def encode(
    table: Table, record: Record, columns: Sequence[Column], positions: Sequence[int]
) -> list[float]:
    inputs = []
    for column, position in zip(columns, positions):
        if not column.categories:
            inputs.append(table.number(record, position))
            continue
        cell = table.cell(record, position)
        try:
            inputs += column.one_hot(cell)
        except ValueError as problem:
            raise table.error(str(problem), record[0], position) from None
    return inputs


def columns_document(columns: Sequence[Column]) -> list[dict[str, Any]]:
    return [{"name": column.name, "categories": list(column.categories)} for column in columns]


def read_columns(field: Field) -> list[Column]:
    columns = [Column(item["name"].text(), item["categories"].texts()) for item in field.items()]
    for texts in ([column.name for column in columns], *(column.categories for column in columns)):
        if len(set(texts)) != len(texts):
            raise field.error("holds a name or a category twice")
    return columns
