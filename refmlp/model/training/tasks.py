"""Training in one call, from Python rows or from a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from ... import checks
from ...engine.pool import Execution, ParallelContext
from ...nurl import Callback
from ...tables.examples import Examples, Selection, read_examples
from ...tables.rows import table_of
from ...tables.table import Table
from ..model import Model
from .anomaly import fit_anomaly
from .classification import fit_classifier
from .fitting import Outcome, Runtime
from .regression import fit_regressor
from .settings import AnomalySettings, ClassifySettings, RegressSettings, Settings


@dataclass(frozen=True)
class Task:
    settings: type[Settings]
    fit: Callable[[Examples, Any, Runtime], Outcome]
    targets: range  # how many it takes
    targets_in_words: str


TASKS = {
    "regress": Task(RegressSettings, fit_regressor, range(1, 1 << 30), "at least one target"),
    "classify": Task(ClassifySettings, fit_classifier, range(1, 2), "exactly one target"),
    "anomaly": Task(AnomalySettings, fit_anomaly, range(1), "no target"),
}


def train(
    rows: Iterable[Any],
    target: str | Sequence[str] = (),
    *,
    task: str = "regress",
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    drop_incomplete: bool = False,
    callback: Callback | None = None,
    engine: str = "auto",
    execution: ParallelContext | None = None,
    **settings: Any,
) -> Model:
    """Train on dicts, or on lists whose `columns` are named, exactly as the command does.

    Of a dict, `columns` picks the cells to use.
    The keywords are the command's options. The report is in `model.training["report"]`.
    """
    selection = Selection(target, ignore, categorical, drop_incomplete)
    chosen = task_settings(task, selection, settings)
    checks.callback(callback)
    table = table_of(rows, None if columns is None else checks.names("columns", columns))
    runtime = Runtime(callback, Execution(engine, execution))
    return train_table(table, selection, task, chosen, runtime).model


def task_settings(task: str, selection: Selection, given: dict[str, Any]) -> Settings:
    """The task's defaults with `given` over them, checked before any data is read."""
    chosen = TASKS[checks.choice("task", task, TASKS)]
    if len(selection.target) not in chosen.targets:
        raise ValueError(f"the task {task} takes {chosen.targets_in_words} (--target)")
    known = [field.name for field in fields(chosen.settings)]
    for name in given:
        if name not in known:
            raise ValueError(
                f"{name} is not a setting of the task {task}: it has {', '.join(known)}"
            )
    return chosen.settings(**given)


def train_table(
    table: Table, selection: Selection, task: str, settings: Settings, runtime: Runtime
) -> Outcome:
    examples = read_examples(table, selection, task == "classify")
    outcome = TASKS[task].fit(examples, settings, runtime)
    outcome.report = {
        "task": task,
        "rows": len(examples.row_numbers),
        "dropped_rows": examples.dropped,
        **outcome.report,
    }
    # Names as the table spells them, so that the spelling in a command changes nothing.
    parts = {
        part: [table.names[k] for k in table.find(value)] if isinstance(value, list) else value
        for part, value in asdict(selection).items()
    }
    training = {
        "settings": {"task": task, **parts, **settings.document()},
        "report": outcome.report,
    }
    return replace(outcome, model=replace(outcome.model, training=training))
