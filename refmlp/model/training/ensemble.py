"""Training the members side by side, until their validation rows together show no more gain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite, sqrt

from ...engine.pool import Execution
from ...errors import DivergenceError
from ...nurl import Callback, Diary
from ...spec.classifier import add_up
from ...spec.elementary import log
from ...spec.mlp import MlpCfg, StopRule, is_finite
from . import anomaly
from .members import Lesson, Member, Pace, run_epoch
from .settings import Settings

MAX_BATCH, LARGE_BATCH = 64, 256
L1 = 0.15
TINY_L2 = 0.01  # with nothing to validate on, where a table may well be a truth table
RELATIVE_GAIN, NOISE_FLOOR = 0.001, 1e-4


@dataclass(frozen=True)
class Runtime:
    """How to run, as opposed to what to compute."""

    callback: Callback | None = None
    execution: Execution = Execution()  # noqa: RUF009


@dataclass
class Ensemble:
    members: Sequence[Member]  # as they were at the best epoch
    criterion: float
    diary: Diary
    stopped_by: str


def train_ensemble(
    lesson: Lesson, members: Sequence[Member], settings: Settings, diary: Diary, runtime: Runtime
) -> Ensemble:
    n = len(members[0].training)
    batch = min(_batch(settings, n), n)
    steps, outputs = -(-n // batch), 1 if lesson.classify else members[0].network.sizes[-1]
    learned, held = (
        outputs * add_up([len(getattr(member, part)) for member in members], float)
        for part in ("training", "validation")
    )
    patience = settings.patience or max(-(-200 // steps), min(7, 1 + 50_000 // n), 2)
    tol = RELATIVE_GAIN if settings.tol is None else settings.tol
    rule = StopRule(MlpCfg(tol=tol, n_no_change=patience, best_rule=settings.best_rule))
    best, lowest = members, 1.0
    with runtime.execution.spread(lesson) as spread:
        for epoch in range(1, settings.epochs + 1):
            pace = _pace(lesson, settings, n, batch, lowest if held else None)
            members = spread(run_epoch, [(member, pace) for member in members])
            loss = add_up([member.loss for member in members], float) / learned
            criterion = add_up([m.held_loss for m in members], float) / held if held else loss
            if not (isfinite(loss + criterion) and all(is_finite(m.network) for m in members)):
                raise DivergenceError(epoch)
            tripped = rule.trips(
                epoch, log(criterion + NOISE_FLOOR) if settings.tol is None else criterion
            )
            kept = rule.best_epoch if held else epoch
            if kept == epoch:
                best, lowest = members, criterion
            if diary(epoch, loss, criterion, kept) or tripped:
                break
    ending = "patience" if tripped else "limit"
    return Ensemble(best, lowest, diary, "caller" if diary.halted else ending)


def _pace(lesson: Lesson, settings: Settings, n: int, batch: int, lowest: float | None) -> Pace:
    """The less noise there is left to fit, the less the weights need holding back."""
    if settings.alpha is not None:
        return Pace(settings.lr, batch, settings.alpha, 0.0)
    if lesson.answers is None:
        return Pace(settings.lr, batch, anomaly.L2 * batch, 0.0)
    if lowest is None:
        return Pace(settings.lr, batch, (TINY_L2 if n < 20 else 1.0) * batch / n, 0.0)
    noise = 1.0 if lesson.classify else min(lowest, 1.0)
    return Pace(settings.lr, batch, noise * batch / n, L1 * settings.lr * sqrt(noise * n / batch))


def _batch(settings: Settings, n: int) -> int:
    """About 32 steps an epoch, within limits that grow with the table."""
    if settings.batch is not None:
        return settings.batch or 200
    return max(2, min(n // 32, max(MAX_BATCH, min(n // 256, LARGE_BATCH))))
