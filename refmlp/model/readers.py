"""What `predict` can be asked to give for each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .. import checks
from ..runtime import Floats, Record, class_probabilities, prediction

T = TypeVar("T")
# From the model's record, a row's values and the network's outputs, to what is wanted of the row.
Reader = Callable[[Record, Sequence[Any], Floats], T]


def prediction_reader(
    rule: Record, training: Record, threshold: float | None, interval: float | None
) -> Reader[Any]:
    if interval is not None:
        if threshold is not None:
            raise ValueError(
                "a threshold is for two classes or anomalies, and an interval for numbers"
            )
        from .intervals import with_intervals

        widened = with_intervals(rule, training, interval)
        return lambda *row: widened(prediction(*row))
    if threshold is None:
        return prediction
    cut = checks.not_negative("threshold", threshold)
    if rule["rule"] == "anomaly":
        return lambda *row: (found := prediction(*row))._replace(flag=int(found.score > cut))
    if len(rule.get("labels", ())) != 2:
        raise ValueError("a threshold is for a model of two classes, or of anomalies")
    if cut > 1.0:
        raise ValueError(f"threshold is a probability, so it must be at most 1, not {cut}")
    return lambda *row: rule["labels"][class_probabilities(*row)[1] > cut]
