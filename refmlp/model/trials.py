"""A model's predictions beside the truth, and their scores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..runtime import Record, cell_text, class_probabilities, prediction
from ..spec.mlp import Floats
from ..tables.examples import Examples
from ..tables.table import Row
from .model import Model
from .scores import classification_scores, mean, regression_scores


@dataclass
class Trial:
    actual: list[Any]  # for each row: its targets, or the number of its class
    predicted: list[Any]  # the same, or a verdict
    probabilities: list[Floats]


def trial_of(model: Model, rows: Iterator[Row], actual: list[Any], source: str) -> Trial:
    """By the very path that later predictions take."""
    if model.task == "multilabel":
        shares: list[Floats] = list(model.results(rows, class_probabilities, source))
        return Trial(actual, [prediction(model.record, (), row) for row in shares], shares)
    if model.task != "classify":
        return Trial(actual, list(model.results(rows, prediction, source)), [])
    numbers = {cell_text(label): k for k, label in enumerate(model.classes)}

    def both(record: Record, values: Sequence[Any], outputs: Floats) -> tuple[int, Floats]:
        label = prediction(record, values, outputs)
        return numbers[cell_text(label)], class_probabilities(record, values, outputs)

    results = list(model.results(rows, both, source))
    return Trial(actual, [number for number, _ in results], [shares for _, shares in results])


def trial_on(model: Model, examples: Examples, rows: Sequence[int]) -> Trial:
    actual: list[Any] = [[target.values[k] for target in examples.targets] for k in rows]
    if model.task == "classify":
        numbers = {cell_text(label): k for k, label in enumerate(model.classes)}
        actual = [numbers[cell_text(label)] for (label,) in actual]
    if model.output.get("window", 1) > 1:  # Each row is seen after those before it.
        whole = trial_of(
            model, examples.rows(range(len(examples)), model.names), [], examples.source
        )
        return Trial(actual, [whole.predicted[k] for k in rows], [])
    return trial_of(model, examples.rows(rows, model.names), actual, examples.source)


def scores_of(model: Model, trial: Trial) -> dict[str, Any] | None:
    """The baseline is that of the training rows, or of these rows if the model has no record."""
    if not trial.predicted:
        return None
    if model.task == "anomaly":
        return {"flagged_rows": [verdict.flag for verdict in trial.predicted].count(1)}
    baseline = model.training.get("baseline")
    if model.task == "classify":
        return _class_scores(model.classes, trial, baseline)
    if model.task == "multilabel":
        names = enumerate(model.classes)
        return {name: _class_scores([0, 1], one_label(trial, k), None) for k, name in names}
    actual, predicted = list(zip(*trial.actual)), zip(*trial.predicted)
    means = baseline or (
        model.output["center"] if "report" in model.training else map(mean, actual)
    )
    return dict(zip(model.output["names"], map(regression_scores, actual, predicted, means)))


def _class_scores(classes: Sequence[Any], trial: Trial, shares: Floats | None) -> dict[str, Any]:
    counts = Counter(trial.actual)
    shares = shares or [counts[k] / len(trial.actual) for k in range(len(classes))]
    return classification_scores(
        classes, trial.actual, trial.predicted, trial.probabilities, shares
    )


def one_label(trial: Trial, k: int) -> Trial:
    """One label of a multi-label classifier, as the classes 0 and 1."""
    return Trial(
        [int(row[k]) for row in trial.actual],
        [row[k] for row in trial.predicted],
        [[1.0 - row[k], row[k]] for row in trial.probabilities],
    )
