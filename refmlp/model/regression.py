"""The task "regress": standardise both sides, train, and score in the targets' own units."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite

from ..checks import show
from ..engine.design import relu_layers
from ..engine.seam import Job
from ..numerics.standardize import center_and_scale, root_mean_square
from ..tables.examples import Examples
from ..tables.kinds import has_units, is_numeric
from .fitting import Outcome, Runtime, fit_network, flat, predict_examples, split_test
from .model import Model
from .outputs import Values
from .scalers import fit_standard
from .settings import RegressSettings


def fit_regressor(examples: Examples, settings: RegressSettings, runtime: Runtime) -> Outcome:
    targets = _numeric_targets(examples)
    rows, test_rows = split_test(examples, settings)
    x_scaler = fit_standard([examples.inputs[r] for r in rows])
    y_scaler = fit_standard([targets[r] for r in rows])
    job = Job(
        flat(examples, (x_scaler.apply(examples.inputs[r]) for r in rows)),
        flat(examples, (y_scaler.apply(targets[r]) for r in rows)),
    )
    run, report = fit_network(job, len(rows), settings, runtime)

    names = [examples.table.names[k] for k in examples.targets]
    output = Values(names, y_scaler.center, y_scaler.scale)
    model = Model(examples.columns, x_scaler, run.model, relu_layers(run.model.n_layers), output)
    predicted = zip(*predict_examples(model, examples, test_rows))
    actual = zip(*(targets[r] for r in test_rows))
    scores = dict(zip(names, map(_scores, actual, predicted, y_scaler.center)))
    return Outcome(
        model, run.history, {**report, "test_rows": len(test_rows), "test": scores or None}
    )


def _numeric_targets(examples: Examples) -> list[list[float]]:
    table, records = examples.table, examples.records
    for k in examples.targets:
        cells = [table.cell(record, k) for record in records]
        if 2 * len(list(filter(is_numeric, cells))) < len(cells):
            first = [is_numeric(cell) for cell in cells].index(False)
            remedy = (
                "remove the signs or units"
                if has_units(list(map(str, cells)))
                else "try --task classify"
            )
            problem = f"the target is text, such as {show(cells[first])}; {remedy}"
            raise table.error(problem, records[first][0], k)
    return [[table.number(record, k) for k in examples.targets] for record in records]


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
