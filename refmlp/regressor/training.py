"""The training loop (SPEC T2 to T6). It trusts its input: api.py is the door."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite

from ..engine.network import Mlp, is_finite, zero_sums
from ..engine.optimizers import adam_step
from ..engine.seam import Engine
from ..errors import DivergenceError
from ..numerics.bits import Buffer
from ..numerics.rng import Rng
from .config import MlpCfg
from .stopping import StopRule, validation_size

DEFAULT_BATCH = 200


@dataclass
class MlpTrain:
    n_iter: int  # epochs run
    loss: float  # the last epoch's mean squared error on the training rows
    best_val: float  # the best epoch's criterion
    stopped_early: bool  # the patience ran out, even if in the last allowed epoch


@dataclass(frozen=True)
class Epoch:
    """What a callback learns after each epoch."""

    number: int  # from 1
    loss: float
    criterion: float
    restart: int  # from 0


# A callback ends training by returning True.
Callback = Callable[[Epoch], object]


@dataclass
class Run:
    """One network's training, in full."""

    model: Mlp
    report: MlpTrain
    history: list[Epoch]
    best_epoch: int
    halted: bool  # by the callback


def train(
    m: Mlp,
    engine: Engine,
    Y: Buffer,
    cfg: MlpCfg,
    callback: Callback | None = None,
    restart: int = 0,
) -> Run:
    """Train `m` in place on the engine's rows, whose targets are Y."""
    rng = Rng(cfg.seed)
    order, validation = split_rows(rng, len(Y) // m.sizes[-1], cfg)
    rule = StopRule(cfg.tol, cfg.n_no_change, cfg.best_rule)
    history: list[Epoch] = []

    for epoch in range(1, cfg.max_iter + 1):
        rng.shuffle(order, len(order))
        squared_error = 0.0
        for rows in batches(order, cfg.batch):
            squared_error = take_step(m, engine, rows, squared_error, cfg)
        loss = squared_error / (len(order) * m.sizes[-1])
        criterion = mean_squared_error(m, engine, Y, validation) if cfg.early_stop else loss
        if not (isfinite(loss) and isfinite(criterion) and is_finite(m)):
            raise DivergenceError(epoch)

        rule.observe(epoch, criterion)
        if rule.best_epoch == epoch:
            best = m.w[:], m.b[:]
        history.append(Epoch(epoch, loss, criterion, restart))
        if cfg.verbose:
            print(f"epoch {epoch} train_mse {loss:.6g} crit {criterion:.6g}")
        halted = bool(callback and callback(history[-1]))
        if rule.tripped or halted:
            break

    if cfg.early_stop:
        m.w, m.b = best  # The moments and t stay as the last step left them.
    report = MlpTrain(len(history), loss, rule.best_val, rule.tripped)
    return Run(m, report, history, rule.best_epoch, halted)


def split_rows(rng: Rng, n: int, cfg: MlpCfg) -> tuple[list[int], list[int]]:
    """The training rows and the validation rows. All n are shuffled even if none validates."""
    order = list(range(n))
    rng.shuffle(order, n)
    n_val = validation_size(n, cfg.val_frac) if cfg.early_stop else 0
    return order[: n - n_val], order[n - n_val :]


def batches(order: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    """Consecutive batches. The last one may be short."""
    size = size or DEFAULT_BATCH
    for start in range(0, len(order), size):
        yield order[start : start + size]


def take_step(
    m: Mlp, engine: Engine, rows: Sequence[int], squared_error: float, cfg: MlpCfg
) -> float:
    """One Adam step. The squared error is one running total that passes through every batch."""
    sums = zero_sums(m, squared_error)
    engine.add_batch(m, rows, sums)
    adam_step(m, sums, len(rows), cfg.lr, cfg.alpha)
    return sums.loss


def mean_squared_error(m: Mlp, engine: Engine, Y: Buffer, rows: Sequence[int]) -> float:
    """One running total, output by output and row by row, divided once (SPEC F3)."""
    dout = m.sizes[-1]
    total = 0.0
    for row, outputs in zip(rows, engine.outputs(m, rows)):
        for j in range(dout):
            e = outputs[j] - Y[row * dout + j]
            total += e * e
    return total / (len(rows) * dout) if rows else 0.0
