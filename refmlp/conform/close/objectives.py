"""The softmax and the classifier's two objectives, with bounds."""

from __future__ import annotations

from collections.abc import Sequence

from ...spec import classifier
from ...spec.elementary import exp, log
from ...spec.mlp import Floats
from .passes import FUNCTION_UNITS
from .ranged import Arithmetic, Ranged, each, ones

UNDERFLOW = 750.0  # exp of minus this is 0 in every format.


def softmax(x: Arithmetic, logits: Ranged) -> tuple[Ranged, Ranged]:
    """The probabilities, and minus their logarithms."""
    p, surprise, doubt = zip(*(_row(x, *pair) for pair in zip(logits.values, logits.errors)))
    if not logits.bounds and all(map(_is_decided, logits.values)):
        return Ranged(p, None, 1.0), x.given(surprise)

    def bound(value: float, minus_log: float, error: float) -> float:
        return 1.1 * value * error if error < 0.1 else max(exp(min(error - minus_log, 0.0)), value)

    return x.inexact(p, each(bound, p, surprise, doubt)), x.seen(Ranged(surprise, doubt))


def _row(x: Arithmetic, z: Floats, errors: Floats) -> tuple[Floats, Floats, Floats]:
    """A backend may go by way of the log-sum-exp, so the logits' sizes count too."""
    p, top, denominator = classifier.softmax(z, float)
    spread = log(denominator)
    shared = max(errors) + len(z) * x.precision.sum_unit
    shared += x.unit * (abs(top) + spread + FUNCTION_UNITS)
    doubts = [shared + error + x.unit * abs(v) for v, error in zip(z, errors)]
    return p, [spread - (v - top) for v in z], doubts


def _is_decided(z: Floats) -> bool:
    *others, top = sorted(z)
    return all(top - other > UNDERFLOW for other in others[-1:])


def objective(
    x: Arithmetic, name: str, logits: Ranged, labels: Sequence[int]
) -> tuple[Ranged, Ranged]:
    """The rows' losses added up, and the deltas of the logits."""
    (p, surprise), classes = softmax(x, logits), len(logits.values[0])
    marks = x.given([[float(k == label) for k in range(classes)] for label in labels])
    errors = x.difference(p, marks)
    if name == "cross_entropy":
        values, bounds = (
            [[row[label] for row, label in zip(rows, labels)]]
            for rows in (surprise.values, surprise.errors)
        )
        return x.total(Ranged(values, surprise.bounds and bounds, surprise.grid)), errors
    slopes = x.scaled(errors, 2.0 / classes)
    means = x.product(x.row_sums(x.times(slopes, p)), ones(1, classes))
    loss = x.scaled(x.total(x.times(errors, errors)), 1.0 / classes)
    return loss, x.difference(x.times(p, slopes), x.times(p, means))


def plausible_classes(logits: Ranged) -> list[set[int]]:
    """For each row, the classes that no other is sure to beat. Of exact equals, the first wins."""
    found = []
    for z, errors in zip(logits.values, logits.errors):
        floor, first = max((v - error, -k) for k, (v, error) in enumerate(zip(z, errors)))
        tops = enumerate(v + error for v, error in zip(z, errors))
        found.append({k for k, top in tops if (top, -k) >= (floor, first)})
    return found
