"""The task "anomaly": what an autoencoder rebuilds, how its errors are weighed, and the
threshold."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from math import sqrt
from typing import Any

from ...runtime import Record, category_key, encode, is_gap, verdict
from ...spec.classifier import add_up
from ...spec.elementary import log
from ...spec.mlp import Floats
from ...tables.columns import Column
from .encodings import Encoding, quantile, robust_scaling
from .members import Member

REACH = 4.0  # deviations. The network is shown nothing further out.
MAX_CATEGORIES = 20  # that are rebuilt
L2 = 0.05  # The network then rebuilds only what varies more than this, and cannot copy noise.
PERCENTILE = 95.0
FAR = 1e100  # A square of this is still finite.


def detector_columns(column: Column, values: Sequence[Any], width: int) -> tuple[Record, Record]:
    """The record of a column's inputs, and that of what the score makes of it."""
    if column.categories:
        inputs, extremes = _category(values, width)
        rebuilt = inputs
    else:
        rebuilt, extremes = _number(values)
        inputs = [[*steps[:-1], _clip(REACH)] for steps in rebuilt]
    return {**column.record, "encodings": inputs}, {
        "name": column.name,
        "encodings": rebuilt,
        "extremes": extremes,
    }


def _clip(reach: float) -> Record:
    return {"op": "clip", "lo": -reach, "hi": reach}


def _standard(center: float, scale: float) -> Record:
    return {"op": "standard", "center": [center], "scale": [scale]}


def _number(values: Floats) -> tuple[list[Encoding], list[Encoding]]:
    ranked = sorted(x + 0.0 for x in values if x == x) or [0.0]
    steps: Encoding = [{"op": "fill", "value": quantile(ranked, 0.5)}]
    if ranked[0] == ranked[-1]:  # It has no spread, so a thousandth of its value stands in for one.
        return [], [[*steps, _standard(ranked[0], abs(ranked[0]) / 1000.0 or 0.001), _clip(FAR)]]
    if tamed := _tamed(ranked):
        steps += tamed
        ranked = [encode({"encodings": [tamed]}, x)[0] for x in ranked[:: 1 + len(ranked) // 5_000]]
    steps += [_standard(*robust_scaling(ranked)), _clip(FAR)]
    return [steps], [steps]


def _tamed(ranked: Floats) -> list[Record]:
    """A long tail is measured on a logarithmic scale, or it would hide everything else."""
    cut = max(0.02, 2.0 / len(ranked)) if len(ranked) >= 20 else 0.5
    low, lower, median, upper, high = (
        quantile(ranked, q) for q in (cut, 0.25, 0.5, 0.75, 1.0 - cut)
    )
    if ranked[0] >= 0.0 and high - median > 4.0 * (median - low) and high > median:
        unit = next(x for x in ranked[len(ranked) // 10 :] if x > 0.0)
        return [_standard(0.0, unit), {"op": "compress"}]
    if high - low > 8.0 * (upper - lower) > 0.0:
        return [_standard(median, upper - lower), {"op": "compress"}]
    return []


def _category(texts: Sequence[str], width: int) -> tuple[list[Encoding], list[Encoding]]:
    """A category is as extreme as a normal value that is as unlikely."""
    counts = Counter(map(category_key, texts))
    ranked, n = sorted(counts, key=lambda text: (-counts[text], text)), len(texts)
    own = [text for text in ranked[:MAX_CATEGORIES] if counts[text] >= 3][len(ranked) <= 2 :]
    values = [sqrt(2.0 * log(counts[ranked[0]] / counts[text])) for text in ranked]
    # Categories that came once tell how often a new one is to be expected.
    expected = 100 * list(counts.values()).count(1) > n
    other = values[-1] if expected else 5.0 * sqrt(width)
    lookup = {
        "op": "lookup",
        "categories": ranked,
        "values": values,
        "other": other,
        "folded": True,
    }
    marks = {
        "op": "one_hot",
        "categories": own,
        "zeros": [t for t in ranked if t not in own],
        "other": [0.0] * len(own),
        "folded": True,
    }
    return [[marks]] if own else [], [[lookup]]


def held_out(members: Sequence[Member], outputs: int) -> Iterator[tuple[int, Floats]]:
    """Each validation row, with the outputs of a member that did not learn from it."""
    for member in members:
        for k, row in enumerate(member.validation):
            yield row, member.held_outputs[k * outputs : (k + 1) * outputs]


def weighed_rule(
    columns: Sequence[Record], rebuilt: Sequence[tuple[Sequence[Any], Floats]]
) -> Record:
    """Each column's errors count against their usual size, in these rows' values and outputs."""
    weighed, start = [], 0
    for c, column in enumerate(columns):
        squares, count = [], 0
        for values, outputs in rebuilt:
            targets = encode(column, values[c])
            count = len(targets)
            if not is_gap(values[c]):
                squares.append(
                    add_up(
                        [
                            (y - t) * (y - t)
                            for t, y in zip(targets, outputs[start : start + count])
                        ],
                        float,
                    )
                )
        start += count
        # The largest are cut down, so that one glitch does not make every error look small.
        most = 10.0 * quantile(sorted(squares), 0.9) if squares else 0.0
        usual = add_up([min(square, most) for square in squares], float) / max(len(squares), 1)
        floor = 0.1 if column["extremes"][0][0]["op"] == "lookup" else 0.001
        weighed.append({**column, "weight": 1.0 / (usual + floor)})
    return {"rule": "anomaly", "threshold": 0.0, "columns": weighed}


def threshold_of(
    rule: Record, rebuilt: Sequence[tuple[Sequence[Any], Floats]], percent: float
) -> float:
    """At the rank that a fresh row passes with the stated chance, between the two nearest
    scores."""
    ranked = sorted(verdict(rule, *row).score for row in rebuilt)
    place = min(max((len(ranked) + 1) * percent / 100.0 - 1.0, 0.0), len(ranked) - 1.0)
    below, above = ranked[int(place)], ranked[min(int(place) + 1, len(ranked) - 1)]
    return below + (above - below) * (place - int(place))
