"""What the tasks share: the test split, the regressor's restarts, and the record of a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...engine.pool import Execution
from ...errors import TableError
from ...nurl import Callback, Epoch, Restart, fit_restarts
from ...runtime import prediction
from ...spec.bits import Buffer, round_half_up
from ...spec.mlp import validation_size
from ...spec.rng import Rng
from ...tables.examples import Examples
from ..model import Model
from .settings import RegressSettings, Settings


@dataclass(frozen=True)
class Runtime:
    """How to run, as opposed to what to compute."""

    callback: Callback | None
    execution: Execution


@dataclass
class Outcome:
    model: Model
    history: Sequence[Epoch]  # of the network that was kept
    report: dict[str, Any]


def split_test(examples: Examples, settings: Settings) -> tuple[list[int], list[int]]:
    """The rows to learn from and the rows to test on, each in the table's order."""
    n = len(examples.row_numbers)
    order = list(range(n))
    Rng(settings.seed).shuffle(order, n)
    n_test = max(round_half_up(settings.test * n), 1) if settings.test else 0
    if n - n_test < (2 if settings.val_frac else 1):
        raise TableError(
            f"{examples.source}: too few rows ({n}) to hold some out; "
            "add rows, or set --test and --val-frac to 0"
        )
    return sorted(order[: n - n_test]), sorted(order[n - n_test :])


def fit_network(
    X: Buffer, Y: Buffer, n: int, settings: RegressSettings, runtime: Runtime
) -> tuple[Restart, dict[str, Any]]:
    """The best restart on n rows, and the facts about it that go in the report."""
    sizes, cfg = [len(X) // n, *settings.hidden, len(Y) // n], settings.cfg()
    how = settings.restarts, runtime.callback, runtime.execution
    best, diaries = fit_restarts(sizes, X, n, sizes[0], Y, sizes[-1], cfg, *how)
    n_val = validation_size(n, cfg.val_frac) if cfg.early_stop else 0
    ending = "patience" if best.report.stopped_early else "limit"
    return best, {
        "sizes": sizes,
        "training_rows": n - n_val,
        "validation_rows": n_val,
        "epochs": best.report.n_iter,
        "best_epoch": best.diary.best_epoch if cfg.early_stop else best.report.n_iter,
        "restart": best.diary.restart,
        "epochs_by_restart": [len(diary.epochs) for diary in diaries],
        "stopped_by": "caller" if diaries[-1].halted else ending,
    }


def predict_examples(model: Model, examples: Examples, rows: Sequence[int]) -> list[Any]:
    """By the very path that later predictions take."""
    return list(model.results(examples.rows(rows), prediction, examples.source))
