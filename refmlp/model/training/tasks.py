"""Training from a table: the task, the rows that are set aside, the report and the record."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...nurl import Epoch
from ...runtime import show
from ...spec.classifier import add_up
from ...tables.examples import Examples, Selection, read_examples, without_rows
from ...tables.table import Table
from ..model import Model
from ..trials import Trial, scores_of, trial_on
from .ensemble import Runtime
from .notes import column_notes
from .recipe import TINY, fit_units, too_few
from .settings import Settings
from .splits import Units, split_test, units_of
from .targets import check_classes, class_numbers, wild_rows

TEST = 0.2
TARGETS = {
    "regress": (range(1, 1 << 30), "at least one target"),
    "classify": (range(1, 2), "exactly one target"),
    "anomaly": (range(1), "no target"),
}


@dataclass
class Outcome:
    model: Model
    history: Sequence[Epoch]
    trial: Trial  # of the test rows

    @property
    def report(self) -> dict[str, Any]:
        report: dict[str, Any] = self.model.training["report"]
        return report


def check_request(selection: Selection, settings: Settings) -> None:
    """What can be checked before any data is read."""
    counts, words = TARGETS[settings.task or "regress"]
    if len(selection.target) not in counts:
        if settings.task is None:
            raise ValueError("name the column to predict with --target, or give --task anomaly")
        raise ValueError(f"the task {settings.task} takes {words} (--target)")
    settings.check_task(settings.task or "regress")


def examples_of(table: Table, selection: Selection, settings: Settings) -> Examples:
    classes = None if settings.task is None else settings.task == "classify"
    examples = read_examples(table, selection, classes)
    for k in range(len(examples.targets)):
        if not (target := examples.targets[k]).categories:
            why = f"a value of {show(target.name)} far from all the others"
            examples = without_rows(examples, wild_rows(target), why)
    return examples


def train_examples(
    examples: Examples, table: Table, selection: Selection, settings: Settings, runtime: Runtime
) -> Outcome:
    if examples.targets and examples.targets[0].categories:
        check_classes(examples)
        settings = replace(settings, task="classify")
    settings = replace(settings, task=settings.task or "regress")
    # Names as the table spells them, so that the spelling in a command changes nothing.
    parts: dict[str, Any] = {
        part: [table.names[k] for k in table.find(value)] if isinstance(value, list) else value
        for part, value in asdict(selection).items()
    }
    learned, tested = _split(examples, settings)
    fit = fit_units(examples, learned, settings, parts["categorical"], runtime)
    rows, test_rows = learned.rows(), tested.rows()
    training = {
        "settings": {**parts, **settings.document()},
        "targets": [target.record for target in examples.targets],
        "baseline": _baseline(examples, rows, fit.model),
    }
    model = replace(
        fit.model, training=training, separator=table.separator, header=table.spelling.header
    )
    trial = trial_on(model, examples, test_rows)
    report = {
        "task": settings.task,
        "rows": len(examples),
        "dropped_rows": examples.dropped,
        **fit.report,
        "test_rows": len(test_rows),
        "test": scores_of(model, trial),
        "notes": [*examples.notes, *_copy_notes(learned), *column_notes(examples, model)],
    }
    if settings.task == "anomaly":
        flagged = scores_of(model, trial_on(model, examples, rows)) or {}
        report.update(threshold=model.output["threshold"], **flagged)
    return Outcome(replace(model, training={**training, "report": report}), fit.history, trial)


def _split(examples: Examples, settings: Settings) -> tuple[Units, Units]:
    used = [column for column in examples.inputs if column.name not in examples.unused]
    units, share = units_of(used or examples.inputs, settings.seed), settings.test
    if share is None:
        share = 0.0 if settings.task == "anomaly" or len(units.firsts) < TINY else TEST
    classes = class_numbers(examples.targets[0]) if settings.task == "classify" else None
    learned, tested = split_test(units, share, classes)
    if len(learned.firsts) < 2:
        raise too_few(examples)
    return learned, tested


def _baseline(examples: Examples, rows: Sequence[int], model: Model) -> list[float] | None:
    """Each target's mean, or each class's share."""
    if model.task != "classify":
        return model.output.get("center")
    counts = Counter(examples.targets[0].values[k] for k in rows)
    return [counts[label] / len(rows) for label in model.classes]


def _copy_notes(units: Units) -> list[str]:
    count = int(add_up(list(map(len, units.copies.values())), float))
    return (
        [f"Rows that repeat another's inputs ({count:,}) stayed on its side of each split."]
        if count
        else []
    )
