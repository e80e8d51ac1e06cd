"""What the tasks share: the test split, the regressor's restarts, and the record of a run."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from ..checks import all_finite
from ..engine.network import checked_sizes
from ..engine.pool import Execution
from ..engine.seam import Job, Row
from ..numerics.bits import Buffer
from ..numerics.rng import Rng
from ..numerics.rounding import round_half_up
from ..regressor.restarts import run_restarts, winner
from ..regressor.stopping import validation_size
from ..regressor.training import Callback, Epoch, Run
from ..tables.examples import Examples
from .model import Model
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
    n = len(examples.inputs)
    order = list(range(n))
    Rng(settings.seed).shuffle(order, n)
    n_test = max(round_half_up(settings.test * n), 1) if settings.test else 0
    if n - n_test < (2 if settings.val_frac else 1):
        raise examples.table.error(
            f"too few rows ({n}) to hold some out; add rows, or set --test and --val-frac to 0"
        )
    return sorted(order[: n - n_test]), sorted(order[n - n_test :])


def flat(examples: Examples, rows: Iterator[Row]) -> Buffer:
    values = array("d", chain.from_iterable(rows))
    if not all_finite(values):
        raise examples.table.error("a column's values are too large to scale; divide them first")
    return values


def fit_network(
    job: Job, n: int, settings: RegressSettings, runtime: Runtime
) -> tuple[Run, dict[str, Any]]:
    """The best restart on n rows, and the facts about it that go in the report."""
    sizes = checked_sizes([len(job.X) // n, *settings.hidden, len(job.Y) // n])
    epochs, halted = [], False

    def noting(runs: Iterator[Run]) -> Iterator[Run]:
        nonlocal halted
        for run in runs:
            epochs.append(run.report.n_iter)
            halted = run.halted
            yield run

    cfg = settings.cfg()
    runs = run_restarts(sizes, job, cfg, settings.restarts, runtime.callback, runtime.execution)
    best = winner(noting(runs))
    n_val = validation_size(n, cfg.val_frac) if cfg.early_stop else 0
    return best, {
        "sizes": sizes,
        "training_rows": n - n_val,
        "validation_rows": n_val,
        "epochs": best.report.n_iter,
        "best_epoch": best.best_epoch if cfg.early_stop else best.report.n_iter,
        "restart": best.history[0].restart,
        "epochs_by_restart": epochs,
        "stopped_by": "caller" if halted else "patience" if best.report.stopped_early else "limit",
    }


def predict_examples(model: Model, examples: Examples, rows: Sequence[int]) -> list[Any]:
    """By the very path that later predictions take."""
    table = replace(examples.table, records=(examples.records[r] for r in rows))
    return [prediction for _, prediction in model.stream(table, model.output.read)]
