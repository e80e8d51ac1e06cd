"""refmlp.train: the command, for rows from Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ... import checks
from ...engine.pool import Execution, ParallelContext
from ...nurl import Callback
from ...tables.examples import Selection
from ...tables.rows import table_of
from ...tables.table import Spelling
from ..model import Model
from .ensemble import Runtime
from .settings import Settings
from .tasks import check_request, examples_of, train_examples


def train(
    rows: Any,
    target: str | Sequence[str] = (),
    *,
    task: str | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    drop_incomplete: bool = False,
    decimal: str | None = None,
    dates: str | None = None,
    seed: int = Settings.seed,
    test: float | None = None,
    hidden: Sequence[int] | None = None,
    members: int | None = None,
    lr: float = Settings.lr,
    batch: int | None = None,
    epochs: int = Settings.epochs,
    val_frac: float | None = None,
    restarts: int = Settings.restarts,
    alpha: float | None = None,
    patience: int | None = None,
    tol: float | None = None,
    best_rule: str = Settings.best_rule,
    percentile: float | None = None,
    threshold: float | None = None,
    callback: Callback | None = None,
    engine: str = "auto",
    execution: ParallelContext | None = None,
) -> Model:
    """Train on dicts, a pandas or Polars frame, or lists whose `columns` are named.

    The keywords are the command's options, and None chooses a value to suit the table. Of rows that
    have names, `columns` picks those to use. The report is in `model.training["report"]`.
    """
    given = locals()
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    _check_target(target)
    selection = Selection(target, ignore, categorical, drop_incomplete)
    check_request(selection, settings)
    checks.callback(callback)
    runtime = Runtime(callback, Execution(engine, execution))
    table = table_of(rows, None if columns is None else checks.names("columns", columns))
    table.spelling = Spelling(decimal=decimal, dates=dates)
    examples = examples_of(table, selection, settings)
    return train_examples(examples, table, selection, settings, runtime).model


def _check_target(target: Any) -> None:
    """Names are text, and none comes twice."""
    listed = [target] if isinstance(target, str) else checks.sequence("target", target)
    if not all(isinstance(name, str) for name in listed) or len(set(listed)) < len(listed):
        raise TypeError(
            "train takes one table and the name of its target column, not X and y. Write "
            "train(frame.assign(y=y), 'y'), or train([[*row, v] for row, v in zip(X, y)], 'y', "
            "columns=[*names, 'y'])"
        )
