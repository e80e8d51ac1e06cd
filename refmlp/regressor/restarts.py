"""Several networks from consecutive seeds, of which the best wins (SPEC T7)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from ..engine.choice import local_engine
from ..engine.pool import Execution
from ..engine.seam import Engine, Job
from ..numerics.bits import Buffer, wrap_int64
from .config import MlpCfg
from .initial import mlp_new
from .training import Callback, Run, train


def run_restarts(
    sizes: Sequence[int],
    job: Job,
    cfg: MlpCfg,
    restarts: int,
    callback: Callback | None,
    execution: Execution,
) -> Iterator[Run]:
    """Each restart's run, in order, wherever it was made."""
    if execution.executor is not None:
        if callback is not None:
            raise ValueError("a callback cannot follow restarts that run on an executor")
        task = partial(_run_elsewhere, sizes, execution.engine, job, cfg)
        yield from execution.executor.map(task, range(restarts))
        return
    with execution.open(job) as engine:
        for restart in range(restarts):
            run = _run(sizes, engine, job.Y, cfg, restart, callback)
            yield run
            if run.halted:
                return


def _run(
    sizes: Sequence[int],
    engine: Engine,
    Y: Buffer,
    cfg: MlpCfg,
    restart: int,
    callback: Callback | None,
) -> Run:
    seed = wrap_int64(cfg.seed + restart)
    return train(mlp_new(sizes, seed), engine, Y, replace(cfg, seed=seed), callback, restart)


def _run_elsewhere(sizes: Sequence[int], engine: str, job: Job, cfg: MlpCfg, restart: int) -> Run:
    return _run(sizes, local_engine(engine, job), job.Y, cfg, restart, None)


def winner(runs: Iterable[Run]) -> Run:
    """The run with the lowest best_val. Of equals, `min` keeps the earliest."""
    return min(runs, key=lambda run: run.report.best_val)
