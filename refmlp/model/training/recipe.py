"""From examples to a trained Model. docs/recipe.md gives the reasons for each choice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...errors import NotFiniteError, TableError
from ...floats import check_float_environment
from ...nurl import Diary, Epoch
from ...runtime import Record, show
from ...spec.bits import wrap_int64
from ...spec.mlp import Mlp, network
from ...spec.rng import Rng, splitmix64
from ...spec.shapes import parameter_counts
from ...tables.columns import Column
from ...tables.examples import Examples
from ..encoders import spans_of
from ..model import Model, relu_layers
from . import anomaly
from .encodings import encodings_of
from .ensemble import Ensemble, Runtime, train_ensemble
from .members import Lesson, Member, merged, new_network, rescaled, validated
from .relevance import input_scales
from .settings import Settings
from .splits import Units, slice_of
from .targets import Goal, classification_goal, rebuilding_goal, regression_goal

MEMBERS, HIDDEN, MAX_HIDDEN = 4, 16, 64
TINY = 20  # Of fewer rows, none is held out unless that is asked for.
RELEVANCE_ROWS = 20_000
CONSTANT = "it does not vary"


@dataclass
class Fit:
    model: Model
    ensemble: Ensemble
    report: dict[str, Any]

    @property
    def history(self) -> Sequence[Epoch]:
        return self.ensemble.diary.epochs


def fit_units(
    examples: Examples, units: Units, settings: Settings, named: Sequence[str], runtime: Runtime
) -> Fit:
    """Learn from these rows alone. `named` are the columns that the user called categorical."""
    rows = units.rows()
    if settings.task == "anomaly":
        columns, records, goal = _detector_parts(examples, rows)
    else:
        columns, records = _encoded_columns(examples, rows, named)
        task = classification_goal if settings.task == "classify" else regression_goal
        goal = task(examples.targets, rows)
    lesson = lesson_of(records, columns, goal, rows, runtime)
    hidden = settings.hidden
    hidden = [min(max(HIDDEN, len(goal.biases)), MAX_HIDDEN)] if hidden is None else hidden
    sizes = [spans_of(records)[-1].stop, *hidden, len(goal.biases)]
    count = settings.members or (MEMBERS if settings.hidden is None else 1)
    parameter_counts([sizes[0], *(count * width for width in hidden), sizes[-1]])  # Its limits.

    def starts(rngs: Sequence[Rng]) -> list[Mlp]:
        return [new_network(lesson, sizes, goal.biases, rng) for rng in rngs]

    ensemble, report = best_ensemble(examples, lesson, units, count, starts, settings, runtime)
    used = {column.name for column in columns}
    unused = [k for k, column in enumerate(examples.inputs) if column.name not in used]
    return finished(lesson, ensemble, goal.rule, unused, settings, report)


def finished(
    lesson: Lesson, ensemble: Ensemble, rule: Record, unused: Sequence[int], settings: Settings,
    report: dict[str, Any],
) -> Fit:  # fmt: skip
    """The members as one model, with what their validation rows tell of its errors."""
    members = ensemble.members
    m = rescaled(merged([member.average for member in members]), lesson)
    held = list(anomaly.held_out(members, m.sizes[-1]))
    if settings.task == "anomaly":
        if not held:
            rows = members[0].training
            alone = replace(
                members[0],
                validation=rows,
                held_outputs=validated(lesson, members[0].average, rows)[1],
            )
            held = list(anomaly.held_out([alone], m.sizes[-1]))
        some = held[:: 1 + len(held) // RELEVANCE_ROWS]
        rebuilt = [([values[row] for values in lesson.values], outputs) for row, outputs in some]
        rule = anomaly.weighed_rule(rule["columns"], rebuilt)
        percent = anomaly.PERCENTILE if settings.percentile is None else settings.percentile
        found = (
            anomaly.threshold_of(rule, rebuilt, percent)
            if settings.threshold is None
            else settings.threshold
        )
        rule = {**rule, "threshold": found}
    model = Model(lesson.records, m, relu_layers(m), rule, unused=unused)
    return Fit(model, ensemble, {"sizes": m.sizes, "members": len(members), **report})


def _detector_parts(
    examples: Examples, rows: Sequence[int]
) -> tuple[list[Column], list[Record], Goal]:
    """Time passes, so a date is no sign of anything."""
    for column in (column for column in examples.inputs if column.is_date):
        examples.unused.setdefault(column.name, "every new date would look unusual")
    columns = [column for column in examples.inputs if column.name not in examples.unused]
    pairs = [
        anomaly.detector_columns(c, [c.values[k] for k in rows], len(columns)) for c in columns
    ]
    records = [record for record, _ in pairs]
    if not any(record["encodings"] for record in records):
        raise _nothing_left(examples)
    return columns, records, rebuilding_goal(records, [scored for _, scored in pairs])


def _encoded_columns(
    examples: Examples, rows: Sequence[int], named: Sequence[str]
) -> tuple[list[Column], list[Record]]:
    """The columns that there is something to learn from, and their records."""
    columns, records = [], []
    for column in (column for column in examples.inputs if column.name not in examples.unused):
        values = column.values if len(rows) == len(examples) else [column.values[k] for k in rows]
        try:
            encodings = encodings_of(column, values, column.name in named)
        except NotFiniteError as problem:
            raise NotFiniteError(
                f"{examples.source}, column {show(column.name)}: {problem}"
            ) from None
        if encodings:
            columns.append(column)
            records.append({**column.record, "encodings": encodings})
    if not columns:
        raise _nothing_left(examples)
    return columns, list(records)


def _nothing_left(examples: Examples) -> TableError:
    reasons = (
        f"{show(c.name)}: {examples.unused.get(c.name, CONSTANT)}" for c in examples.inputs[:3]
    )
    return TableError(f"{examples.source}: no column is left to learn from ({'; '.join(reasons)})")


def lesson_of(
    records: Sequence[Record], columns: Sequence[Column], goal: Goal, rows: Sequence[int],
    runtime: Runtime,
) -> Lesson:  # fmt: skip
    classify, scales = goal.rule["rule"] == "softmax", [1.0] * len(records)
    if goal.answers is not None:
        some = rows[:: 1 + len(rows) // RELEVANCE_ROWS]
        values = [[column.values[k] for k in some] for column in columns]
        scales = input_scales(records, values, [goal.answers[k] for k in some], classify)
    by_column = [column.values for column in columns]
    return Lesson(records, by_column, scales, goal.answers, classify, runtime.execution.engine)


def best_ensemble(
    examples: Examples, lesson: Lesson, units: Units, count: int,
    starts: Callable[[Sequence[Rng]], list[Mlp]], settings: Settings, runtime: Runtime,
) -> tuple[Ensemble, dict[str, Any]]:  # fmt: skip
    """The earliest of the best restarts, and the facts about it that go in the report."""
    check_float_environment()
    n, share = len(units.firsts), settings.val_frac
    if share is None:
        share = 0.2 if count == 1 else 0.25 if n < 200 or lesson.answers is None else 0.125
        share = share if n >= (TINY if lesson.answers else 4) else 0.0
    if lesson.answers:
        units = units.ranked(lesson.answers)
    parts = [
        [part.rows() for part in slice_of(units, share and max(share, 1.0 / n), k, count)]
        for k in range(count)
    ]
    if not all(training for training, _ in parts):
        raise too_few(examples)
    ensembles: list[Ensemble] = []
    for restart in range(settings.restarts):
        seed = wrap_int64(settings.seed + restart)
        rngs = [Rng(splitmix64(seed, k + 1)) for k in range(count)]
        members = [
            Member(m, network(m.sizes, m.w[:], m.b[:]), rng, part[0], part[1])
            for m, rng, part in zip(starts(rngs), rngs, parts)
        ]
        diary = Diary(runtime.callback, restart)
        ensembles.append(train_ensemble(lesson, members, settings, diary, runtime))
        if diary.halted:
            break
    best = min(ensembles, key=lambda ensemble: ensemble.criterion)
    return best, {
        "training_rows": len(parts[0][0]),
        "validation_rows": len(parts[0][1]),
        "epochs": len(best.diary.epochs),
        "best_epoch": best.diary.best_epoch,
        "restart": best.diary.restart,
        "epochs_by_restart": [len(ensemble.diary.epochs) for ensemble in ensembles],
        "stopped_by": "caller" if ensembles[-1].diary.halted else best.stopped_by,
    }


def too_few(examples: Examples) -> TableError:
    return TableError(
        f"{examples.source}: too few rows ({len(examples)}) to hold some out; "
        "add rows, or set --test and --val-frac to 0"
    )
