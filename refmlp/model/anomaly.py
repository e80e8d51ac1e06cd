"""The task "anomaly": an autoencoder, and a threshold on how badly it rebuilds a row."""

from __future__ import annotations

from collections.abc import Sequence

from ..engine.design import relu_layers
from ..engine.seam import Job
from ..regressor.scaler import minmax_fit
from ..tables.columns import input_owners
from ..tables.examples import Examples
from .fitting import Outcome, Runtime, fit_network, flat, predict_examples, split_test
from .model import Model
from .outputs import Anomaly
from .scalers import Range
from .settings import AnomalySettings


def fit_anomaly(examples: Examples, settings: AnomalySettings, runtime: Runtime) -> Outcome:
    rows, test_rows = split_test(examples, settings)
    owners = input_owners(examples.columns)
    if not settings.hidden:
        # A waist narrower than the data keeps the network from simply copying its input.
        settings.hidden = [32, min(max(len(owners) // 2, 1), 16), 32]
    found = minmax_fit(flat(examples, (examples.inputs[r] for r in rows)), len(rows), len(owners))
    scaler = Range(found.lo, found.hi)
    X = flat(examples, (scaler.apply(examples.inputs[r]) for r in rows))
    run, report = fit_network(Job(X, X), len(rows), settings, runtime)

    activations = relu_layers(run.model.n_layers)
    model = Model(examples.columns, scaler, run.model, activations, Anomaly(0.0, scaler, owners))
    scores = [verdict.score for verdict in predict_examples(model, examples, rows)]
    threshold = (
        percentile(scores, settings.percentile)
        if settings.threshold is None
        else settings.threshold
    )
    model.output = Anomaly(threshold, scaler, owners)
    flags = [verdict.flag for verdict in predict_examples(model, examples, test_rows)]
    report.update(
        test_rows=len(test_rows),
        threshold=threshold,
        flagged_rows=len([score for score in scores if score > threshold]),
        test={"flagged_rows": flags.count(1)} if flags else None,
    )
    return Outcome(model, run.history, report)


def percentile(values: Sequence[float], percent: float) -> float:
    """Interpolated between the two nearest values, as by NumPy and spreadsheets."""
    ranked = sorted(values)
    place = (len(ranked) - 1) * percent / 100.0
    below, above = ranked[int(place)], ranked[min(int(place) + 1, len(ranked) - 1)]
    return below + (above - below) * (place - int(place))
