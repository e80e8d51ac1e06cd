"""The task "regress": standardise both sides, train, and score in the targets' own units."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

from ...spec.classifier_data import center_and_scale, root_mean_square
from ...tables.examples import Examples, values_at
from ..features import encoded_flat, fit_standard, scaled_columns
from ..model import Model, relu_layers, values_rule
from .fitting import Outcome, Runtime, fit_network, predict_examples, split_test
from .settings import RegressSettings


def fit_regressor(examples: Examples, settings: RegressSettings, runtime: Runtime) -> Outcome:
    (rows, test_rows), targets = split_test(examples, settings), examples.targets
    columns = scaled_columns(examples.inputs, fit_standard(examples.inputs, rows))
    scaling, names = fit_standard(targets, rows), [target.name for target in targets]
    answers = ((examples.row_numbers[k], values_at(targets, k)) for k in rows)
    X = encoded_flat(columns, examples.rows(rows), examples.source)
    Y = encoded_flat(scaled_columns(targets, scaling), answers, examples.source)
    fit, report = fit_network(X, Y, len(rows), settings, runtime)

    model = Model(columns, fit.model, relu_layers(fit.model), values_rule(names, scaling))
    predicted = zip(*predict_examples(model, examples, test_rows))
    actual = ([target.values[k] for k in test_rows] for target in targets)
    scores = dict(zip(names, map(_scores, actual, predicted, scaling["center"])))
    report.update(test_rows=len(test_rows), test=scores or None)
    return Outcome(model, fit.diary.epochs, report)


def _scores(
    actual: Sequence[float], predicted: Sequence[float], training_mean: float
) -> dict[str, float | None]:
    """RMSE and R², for the model and for always predicting the mean. None where undefined."""
    spread = center_and_scale(actual)[1] if min(actual) < max(actual) else None
    scores = {}
    for prefix, guesses in (("", predicted), ("mean_", [training_mean] * len(actual))):
        rmse = root_mean_square([guess - y for guess, y in zip(guesses, actual)])
        r2 = None if spread is None else 1.0 - (rmse / spread) * (rmse / spread)
        for name, value in (("rmse", rmse), ("r2", r2)):
            scores[prefix + name] = value if value is not None and isfinite(value) else None
    return scores
