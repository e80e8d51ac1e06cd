"""How much each column tells about the targets by itself.

A column that tells little is scaled down in training. It then learns more slowly and is penalised
more, as a tree would seldom split on it, and yet it can still join in an interaction.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from math import sqrt
from typing import Any

from ...runtime import Record, date_part
from ...spec.classifier import add_up
from ...spec.mlp import Floats

FLOOR = 0.01
CATEGORY_SCALE = 1.5  # of inputs that are 0 or 1, beside those of deviation 1


def input_scales(
    records: Sequence[Record],
    values: Sequence[Sequence[Any]],
    answers: Sequence[Any],
    classify: bool,
) -> list[float]:
    """For each column. `answers` holds each row's class, or its scaled targets."""
    targets = [] if classify else list(zip(*answers))
    weights = []
    for record, column in zip(records, values):
        found = (
            _explained(bins, answers if classify else (), targets) for bins in _bins(record, column)
        )
        root = sqrt(sqrt(max([0.0, *found]) + 2.0 / len(answers) + FLOOR))
        weights.append(root * sqrt(root))  # to the power 3/8
    norm = sqrt(add_up([weight * weight for weight in weights], float) / len(weights))
    kinds = (CATEGORY_SCALE if record["type"] == "category" else 1.0 for record in records)
    return [kind * weight / norm for kind, weight in zip(kinds, weights)]


def _bins(record: Record, values: Sequence[Any]) -> list[Sequence[Hashable]]:
    """Ways of grouping the rows: by category, or by the nearest knot of each set of hats."""
    if record["type"] == "category":
        return [values]
    found: list[Sequence[Hashable]] = []
    for *before, step in record["encodings"]:
        if step["op"] == "hats":
            middles = [a / 2.0 + b / 2.0 for a, b in zip(step["knots"], step["knots"][1:])]
            xs = [date_part(before[0]["part"], x) for x in values] if before else values
            found.append([bisect_right(middles, x) if x == x else -1 for x in xs])
    median = record["encodings"][0][0].get("value", 0.0)
    return found or [[(x > median) - (x < median) if x == x else 2 for x in values]]


def _explained(
    bins: Sequence[Hashable], classes: Sequence[int], targets: Sequence[Floats]
) -> float:
    """The share of the variance that lies between the groups, less what chance would put there."""
    sizes, n = Counter(bins), len(bins)
    between = total = 0.0
    if classes:
        overall = add_up([count * count / n for count in Counter(classes).values()], float)
        cells = Counter(zip(bins, classes)).items()
        between = add_up([count * count / sizes[key] for (key, _), count in cells], float) - overall
        total = n - overall
    for ys in targets:
        sums = dict.fromkeys(sizes, 0.0)
        for key, y in zip(bins, ys):
            sums[key] += y
        overall = add_up(list(sums.values()), float)
        between += (
            add_up([s * s / sizes[key] for key, s in sums.items()], float) - overall * overall / n
        )
        total += n  # They have a deviation of 1.
    return min(between / total, 1.0) - (len(sizes) - 1) / n if total else 0.0
