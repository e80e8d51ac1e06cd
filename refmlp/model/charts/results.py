"""Predicted against actual, precision against recall, and bars for the columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain, compress, count, groupby

from ...checks import figure
from ...spec.mlp import Floats
from ..model import Model
from ..trials import Trial
from .svg import (
    BLUE,
    COLOURS,
    INK,
    ORANGE,
    captions,
    curve,
    line,
    page,
    shortened,
    square_axes,
    text,
)

MAX_POINTS = 2_000
MAX_BARS = 30


def trial_plot(model: Model, trial: Trial) -> str:
    """Of a regressor, the first target is drawn."""
    if model.task == "anomaly":
        raise ValueError("a detector has no labels to plot against; try `explain --plot`")
    if model.task != "regress":
        return _precision_and_recall(model, trial)
    points = [(a[0], p[0]) for a, p in zip(trial.actual, trial.predicted)]
    low, high = min(map(min, points)), max(map(max, points))
    x, y, shapes = square_axes(low, high)
    shapes.append(line(x(low), y(low), x(high), y(high), INK, ' stroke-dasharray="4 4"'))
    for actual, predicted in points[:: 1 + len(points) // MAX_POINTS]:
        dot = f'cx="{x(actual):.1f}" cy="{y(predicted):.1f}" r="2.5"'
        shapes.append(f'<circle {dot} fill="{BLUE}" fill-opacity="0.5"/>')
    title = f"{model.output['names'][0]}: predicted against actual"
    return page(title, shapes + captions("actual", "predicted"))


def _precision_and_recall(model: Model, trial: Trial) -> str:
    """A curve for each class, or for the rarest few."""
    x, y, shapes = square_axes(0.0, 1.0)
    marked = [[a] if model.task == "classify" else list(compress(count(), a)) for a in trial.actual]
    counts = Counter(chain.from_iterable(marked))
    for k, label in enumerate(sorted(counts, key=counts.__getitem__)[: len(COLOURS)]):
        points = precision_recall(
            [p[label] for p in trial.probabilities], [label in own for own in marked]
        )
        drawn = [*points[:: 1 + len(points) // MAX_POINTS], points[-1]]
        shapes += curve(
            [(x(recall), y(precision)) for recall, precision in drawn], k, str(model.classes[label])
        )
    return page(
        f"{model.output.get('name', 'Labels')}: precision against recall",
        shapes + captions("recall", "precision"),
    )


def precision_recall(scores: Floats, positive: Sequence[bool]) -> list[tuple[float, float]]:
    """The recall and the precision at each threshold, from the highest down."""
    points, flagged, right, wanted = [], 0, 0, positive.count(True)
    for _, tied in groupby(sorted(zip(scores, positive), reverse=True), lambda pair: pair[0]):
        marks = [mark for _, mark in tied]
        flagged, right = flagged + len(marks), right + marks.count(True)
        points.append((right / wanted, right / flagged))
    return points


def bar_plot(title: str, bars: Sequence[tuple[str, float]]) -> str:
    bars, shapes = bars[:MAX_BARS], []
    low, high = min(0.0, *(size for _, size in bars)), max(0.0, *(size for _, size in bars))

    def x(size: float) -> float:
        return 270.0 + 350.0 * (size - low) / (high - low or 1.0)

    for k, (name, size) in enumerate(bars):
        (left, right), top = sorted([x(0.0), x(size)]), 48 + 24 * k
        box = f'x="{left:.1f}" y="{top}" width="{right - left:.1f}" height="16"'
        shapes.append(f'<rect {box} fill="{ORANGE if size < 0.0 else BLUE}"/>')
        shapes += [
            text(260, top + 13, shortened(name, 36), "end"),
            text(right + 6, top + 13, figure(size), "start"),
        ]
    return page(title, shapes, 64 + 24 * len(bars))
