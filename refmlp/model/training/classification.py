"""The task "classify": the Dense classifier with Adam, standardising and the best epoch kept."""

from __future__ import annotations

from ...aner.data import Dataset
from ...aner.sources import from_examples
from ...aner.topology import initial_network, mlp
from ...engine.seam import Job
from ...errors import TableError
from ...floats import check_float_environment
from ...nurl import Diary
from ...runtime import show
from ...spec.bits import wrap_int64
from ...spec.classifier import Design, Loops
from ...spec.classifier_fit import (
    MAX_BATCH,
    MAX_UPDATES,
    Observation,
    Schedule,
    State,
    fit,
    measure,
    updates_per_epoch,
)
from ...spec.mlp import DEFAULT_BATCH
from ...spec.rng import splitmix64
from ...tables.examples import Examples
from ...tables.kinds import is_numeric
from ..features import encoded_flat, fit_standard, scaled_columns
from ..model import Model, class_rule
from ..scores import confusion_matrix
from .fitting import Outcome, Runtime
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
        remedy = "add rows, or set --test and --val-frac to 0"
        raise TableError(f"{examples.source}: {problem}; {remedy}") from None
    rows, held_out, test = inner.train(), inner.validation(), outer.test()

    batch = min(max(settings.batch or DEFAULT_BATCH, -(-len(rows) // MAX_UPDATES)), MAX_BATCH)
    epochs = min(settings.epochs, MAX_UPDATES // updates_per_epoch(len(rows), batch))
    schedule = Schedule(epochs, batch, settings.lr, seeds[2], len(held_out) > 0)
    sizes = [len(data.feature_names()), *settings.hidden, len(data.classes())]
    topology = mlp(sizes[0], settings.hidden, sizes[-1], seeds[3])
    columns = scaled_columns(examples.inputs, fit_standard(examples.inputs, rows.ids))
    X = encoded_flat(columns, examples.rows([*rows.ids, *held_out.ids]), examples.source)
    design, labels = Design(topology.stages_by_layer()), rows.class_ids() + held_out.class_ids()
    diary = Diary(runtime.callback)

    def observe(seen: Observation, _: State) -> bool:
        criterion = seen.loss if seen.validation_loss is None else seen.validation_loss
        return diary(seen.epoch, seen.loss, criterion, 0)

    check_float_environment()
    start, loops = (
        State(initial_network(topology, "Float64"), "adam"),
        Loops(design, X, labels, rows.ids),
    )
    with runtime.execution.open(Job(X, labels, design, rows.ids)) as engine:
        kept = fit(start, loops, len(rows), "adam", schedule, observe, engine).state
    rule = class_rule(examples.targets[0].name, data.classes())
    model = Model(columns, kept.network, topology.activations(), rule)
    limit = "limit" if epochs == settings.epochs else "update limit"
    report = {
        "sizes": sizes,
        "training_rows": len(rows),
        "validation_rows": len(held_out),
        "test_rows": len(test),
        "epochs": len(diary.epochs),
        "best_epoch": kept.epochs,
        "stopped_by": "caller" if len(diary.epochs) < epochs else limit,
        "test": _scores(model, examples, rows, test) if len(test) else None,
    }
    return Outcome(model, diary.epochs, report)


def _check_classes(examples: Examples, data: Dataset) -> None:
    classes, place = data.classes(), f"{examples.source}, column {show(examples.targets[0].name)}"
    if len(classes) < 2:
        raise TableError(f"{place}: every row has the same class")
    if len(classes) > MAX_CLASSES or (len(classes) > 10 and 2 * len(classes) > len(data)):
        remedy = (
            "use --task regress" if all(map(is_numeric, classes)) else "is it the right column?"
        )
        problem = f"{len(classes)} classes in {len(data)} rows are too many to learn"
        raise TableError(f"{place}: {problem}; {remedy}")


def _scores(model: Model, examples: Examples, rows: Dataset, test: Dataset) -> dict[str, object]:
    logits = model.results(examples.rows(test.ids), lambda _, __, last: last, examples.source)
    actual, known = test.class_ids(), rows.class_ids()
    found, commonest = measure(Design(()), logits, actual), max(sorted(set(known)), key=known.count)
    return {
        "accuracy": found.accuracy,
        "commonest_class_accuracy": actual.count(commonest) / len(test),
        "loss": found.loss,
        "classes": model.classes,
        "confusion_matrix": confusion_matrix(actual, found.predicted, len(model.classes)),
    }
