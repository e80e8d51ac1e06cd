"""Several networks from consecutive seeds, of which the best wins (SPEC T7)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..engine.seam import Engine
from ..numerics.bits import Buffer, wrap_int64
from .config import MlpCfg
from .initial import mlp_new
from .training import Callback, Run, train


def run_restart(
    sizes: Sequence[int],
    engine: Engine,
    Y: Buffer,
    cfg: MlpCfg,
    restart: int,
    callback: Callback | None = None,
) -> Run:
    seed = wrap_int64(cfg.seed + restart)
    return train(mlp_new(sizes, seed), engine, Y, replace(cfg, seed=seed), callback, restart)


def run_restarts(
    sizes: Sequence[int],
    engine: Engine,
    Y: Buffer,
    cfg: MlpCfg,
    restarts: int,
    callback: Callback | None,
) -> Iterator[Run]:
    for restart in range(restarts):
        run = run_restart(sizes, engine, Y, cfg, restart, callback)
        yield run
        if run.halted:
            return


def winner(runs: Iterable[Run]) -> Run:
    """The run with the lowest best_val. Of equals, `min` keeps the earliest."""
    return min(runs, key=lambda run: run.report.best_val)
