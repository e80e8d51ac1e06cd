"""How well predictions match the truth."""

from __future__ import annotations

from collections.abc import Sequence


def confusion_matrix(
    actual: Sequence[int], predicted: Sequence[int], classes: int
) -> list[list[int]]:
    """Row i, column j counts the rows of class i that were predicted as class j."""
    matrix = [[0] * classes for _ in range(classes)]
    for truth, guess in zip(actual, predicted):
        matrix[truth][guess] += 1
    return matrix
