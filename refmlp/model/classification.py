"""The task "classify": the Dense classifier with Adam, standardising and the best epoch kept."""

from __future__ import annotations

from dataclasses import replace

from ..classifier import topology
from ..classifier.data import Dataset
from ..classifier.fitted import FittedClassifier
from ..classifier.fitting import MAX_BATCH, MAX_UPDATES, Observation, updates_per_epoch
from ..classifier.plan import classifier, training
from ..classifier.sources import from_examples
from ..numerics.bits import wrap_int64
from ..numerics.rng import splitmix64
from ..regressor.training import DEFAULT_BATCH, Epoch
from ..tables.columns import category_text
from ..tables.examples import Examples
from ..tables.kinds import is_numeric
from .fitting import Outcome, Runtime
from .loading import from_classifier
from .outputs import Classes
from .settings import ClassifySettings

MAX_CLASSES = 1_000


def fit_classifier(examples: Examples, settings: ClassifySettings, runtime: Runtime) -> Outcome:
    data = from_examples(examples)
    _check_classes(examples, data)
    # Independent seeds, halved so that adding a layer's or an epoch's number cannot overflow.
    seeds = [wrap_int64(splitmix64(settings.seed, k)) >> 1 for k in range(1, 5)]
    try:
        outer = data.partition(0.0, settings.test, seeds[0])
        inner = outer.train().partition(settings.val_frac, 0.0, seeds[1])
    except ValueError as problem:
        raise examples.table.error(
            f"{problem}; add rows, or set --test and --val-frac to 0"
        ) from None
    rows, held_out, test = inner.train(), inner.validation(), outer.test()

    batch = min(max(settings.batch or DEFAULT_BATCH, -(-len(rows) // MAX_UPDATES)), MAX_BATCH)
    epochs = min(settings.epochs, MAX_UPDATES // updates_per_epoch(len(rows), batch))
    config = training(epochs, batch, settings.lr, seeds[2])
    if len(held_out):
        config = config.validation(held_out).select_best(True)
    sizes = [len(data.feature_names()), *settings.hidden, len(data.classes())]
    network = topology.mlp(sizes[0], settings.hidden, sizes[-1], seeds[3])
    plan = classifier(network, True, optimizer="adam").on("cpu", "Float64", "preserve")
    history: list[Epoch] = []

    def observe(seen: Observation) -> object:
        criterion = seen.loss if seen.validation_loss is None else seen.validation_loss
        history.append(Epoch(seen.epoch, seen.loss, criterion, 0))
        return runtime.callback and runtime.callback(history[-1])

    engine, pool = runtime.execution.engine, runtime.execution.pool
    fitted = plan.fit(rows, config, engine=engine, execution=pool, callback=observe)
    limit = "limit" if epochs == settings.epochs else "update limit"
    report = {
        "sizes": sizes,
        "training_rows": len(rows),
        "validation_rows": len(held_out),
        "test_rows": len(test),
        "epochs": len(history),
        "best_epoch": fitted.completed_epochs(),
        "stopped_by": "caller" if len(history) < epochs else limit,
        "test": _scores(fitted, rows, test) if len(test) else None,
    }
    model = from_classifier(fitted)
    model.output = _with_given_labels(model.class_rule(), examples)
    return Outcome(model, history, report)


def _with_given_labels(rule: Classes, examples: Examples) -> Classes:
    """A data set knows False and 0.5 by their text, but they must come back as they were given."""
    cells = (record[1][examples.targets[0]] for record in examples.records)
    # NumPy's scalars give up the plain value through item().
    plain = {category_text(cell): cell.item() if hasattr(cell, "item") else cell for cell in cells}
    given = {text: value for text, value in plain.items() if type(value) in (bool, float)}
    return replace(rule, labels=[given.get(label, label) for label in rule.labels])


def _check_classes(examples: Examples, data: Dataset) -> None:
    classes, (target,) = data.classes(), examples.targets
    if len(classes) < 2:
        raise examples.table.error("every row has the same class", column=target)
    if len(classes) > MAX_CLASSES or (len(classes) > 10 and 2 * len(classes) > len(data)):
        remedy = (
            "use --task regress" if all(map(is_numeric, classes)) else "is it the right column?"
        )
        problem = f"{len(classes)} classes in {len(data)} rows are too many to learn; {remedy}"
        raise examples.table.error(problem, column=target)


def _scores(fitted: FittedClassifier, rows: Dataset, test: Dataset) -> dict[str, object]:
    evaluation, known = fitted.evaluate(test), rows.class_ids()
    commonest = max(sorted(set(known)), key=known.count)
    return {
        "accuracy": evaluation.accuracy(),
        "commonest_class_accuracy": test.class_ids().count(commonest) / len(test),
        "loss": evaluation.loss(),
        "classes": evaluation.classes(),
        "confusion_matrix": evaluation.confusion_matrix(),
    }
