"""The task "anomaly": an autoencoder, and a threshold on how badly it rebuilds a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...spec.mlp import minmax_fit
from ...tables.examples import Examples
from ..features import encoded_flat, scaled_columns
from ..model import Model, anomaly_rule, relu_layers
from .fitting import Outcome, Runtime, fit_network, predict_examples, split_test
from .settings import AnomalySettings


def fit_anomaly(examples: Examples, settings: AnomalySettings, runtime: Runtime) -> Outcome:
    rows, test_rows = split_test(examples, settings)
    plain = encoded_flat(scaled_columns(examples.inputs), examples.rows(rows), examples.source)
    found = minmax_fit(plain, len(rows), len(plain) // len(rows))
    if not settings.hidden:
        # A waist narrower than the data keeps the network from simply copying its input.
        settings.hidden = [32, min(max(found.n_cols // 2, 1), 16), 32]
    minmax = {"op": "minmax", "lo": found.lo, "hi": found.hi}
    columns = scaled_columns(examples.inputs, minmax)
    X = encoded_flat(columns, examples.rows(rows), examples.source)
    fit, report = fit_network(X, X, len(rows), settings, runtime)

    rule = anomaly_rule(0.0, examples.inputs, minmax)
    model = Model(columns, fit.model, relu_layers(fit.model), rule)
    scores = [verdict.score for verdict in predict_examples(model, examples, rows)]
    threshold = (
        percentile(scores, settings.percentile)
        if settings.threshold is None
        else settings.threshold
    )
    model = replace(model, output={**rule, "threshold": threshold})
    flags = [verdict.flag for verdict in predict_examples(model, examples, test_rows)]
    report.update(
        test_rows=len(test_rows),
        threshold=threshold,
        flagged_rows=len([score for score in scores if score > threshold]),
        test={"flagged_rows": flags.count(1)} if flags else None,
    )
    return Outcome(model, fit.diary.epochs, report)


def percentile(values: Sequence[float], percent: float) -> float:
    """Interpolated between the two nearest values, as by NumPy and spreadsheets."""
    ranked = sorted(values)
    place = (len(ranked) - 1) * percent / 100.0
    below, above = ranked[int(place)], ranked[min(int(place) + 1, len(ranked) - 1)]
    return below + (above - below) * (place - int(place))
