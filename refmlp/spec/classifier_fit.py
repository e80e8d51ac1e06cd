"""The classifier's training loop. A port may leave out the argument `watch`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from math import isfinite
from typing import Protocol

from .bits import INT64_MAX, all_finite, zeros
from .classifier import OBJECTIVES, ROUNDING, Design, Loops
from .errors import DivergenceError, NotFiniteError, require
from .mlp import Floats, Mlp, Rows, Sums, is_finite, network
from .rng import Rng

MAX_EPOCHS, MAX_BATCH, MAX_UPDATES = 100_000, 1_000_000, 100_000


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch: int | None  # None takes all rows at once, unshuffled
    rate: float
    seed: int = 0
    select_best: bool = False


@dataclass
class State:
    """All that one fit hands to the next."""

    network: Mlp
    optimizer: str
    epochs: int = 0  # completed
    updates: int = 0


@dataclass(frozen=True)
class Observation:
    """One epoch. Its loss is that of the changing weights, with dropout on."""

    epoch: int  # counted across warm starts
    loss: float
    validation_loss: float | None
    validation_accuracy: float | None


@dataclass(frozen=True)
class Measure:
    loss: float
    accuracy: float
    predicted: Sequence[int]


@dataclass(frozen=True)
class Outcome:
    state: State
    history: Sequence[Observation]
    initial_loss: float
    training_loss: float
    training_accuracy: float


class Engine(Protocol):
    """What may stand in for Loops: something quicker that gives the same bits."""

    def outputs(self, m: Mlp, rows: Rows) -> Iterator[Floats]: ...
    def add_batch(self, m: Mlp, rows: Rows, sums: Sums, update: int) -> None: ...
    def step(self, m: Mlp, sums: Sums, batch: int, optimizer: str, rate: float) -> None: ...


def best_class(logits: Floats) -> int:
    """U4: the first of the largest logits. A logit that is not finite is refused."""
    if not all_finite(logits):
        raise NotFiniteError("the network overflowed: the values or the weights are too large")
    best = 0
    for j in range(len(logits)):
        if logits[j] > logits[best]:
            best = j
    return best


def measure(design: Design, logits: Iterable[Floats], labels: Floats) -> Measure:
    """U4: the loss and accuracy of some rows, from their logits outside training."""
    r = ROUNDING[design.precision]
    total, right, predicted = 0.0, 0, []
    for row, label in zip(logits, labels):
        predicted.append(best_class(row))
        right += 1 if predicted[-1] == label else 0
        total = r(total + OBJECTIVES[design.objective](row, int(label), r)[0])
    if not isfinite(total):
        raise NotFiniteError("the loss overflowed: the values or the weights are too large")
    return Measure(r(total / r(len(labels))), right / len(labels), predicted)


def updates_per_epoch(n: int, batch: int | None) -> int:
    return 1 if batch is None else (n + batch - 1) // batch


def check_schedule(schedule: Schedule) -> None:
    """U7: what can be told from the schedule alone."""
    epochs, batch, rate = schedule.epochs, schedule.batch, schedule.rate
    require(1 <= epochs <= MAX_EPOCHS, f"epochs must be from 1 to {MAX_EPOCHS:,}")
    require(batch is None or 1 <= batch <= MAX_BATCH, f"batch must be from 1 to {MAX_BATCH:,}")
    require(isfinite(rate) and rate > 0.0, "rate must be finite and above 0")


def check_fit(start: State, data: Loops, n: int, schedule: Schedule) -> None:
    """U7: the rest."""
    check_schedule(schedule)
    r, precision = data.r, data.design.precision
    updates = schedule.epochs * updates_per_epoch(n, schedule.batch)
    too_many = f"this fit needs {updates:,} updates, and the limit is {MAX_UPDATES:,}"
    require(updates <= MAX_UPDATES, f"{too_many}; use fewer epochs or a larger batch")
    last_seed = schedule.seed + start.epochs + schedule.epochs - 1
    require(schedule.batch is None or last_seed <= INT64_MAX, "seed + epochs overflows 64 bits")
    rate = r(schedule.rate)
    require(isfinite(rate) and rate > 0.0, f"this rate is not representable in {precision}")
    for stages in data.design.stages:
        for stage in stages:
            require(r(stage.probability) < 1.0, f"a dropout probability rounds to 1 in {precision}")
    require(not schedule.select_best or len(data.labels) > n, "select_best needs validation rows")


def fit_epoch(state: State, n: int, schedule: Schedule, rate: float, engine: Engine) -> float:
    """U2: each epoch shuffles afresh from a seed of its own, so a later fit can go on anywhere."""
    m, order, size = state.network, list(range(n)), schedule.batch or n
    if schedule.batch is not None:
        Rng(schedule.seed + state.epochs).shuffle(order, n)
    total = 0.0
    for start in range(0, n, size):
        rows = order[start : start + size]
        state.updates += 1
        sums = Sums(zeros(m.n_w), zeros(m.n_b), total)  # U3: one loss runs through the batches.
        engine.add_batch(m, rows, sums, state.updates)
        engine.step(m, sums, len(rows), state.optimizer, rate)
        total = sums.loss
    state.epochs += 1
    if not (isfinite(total) and is_finite(m)):  # U3
        raise DivergenceError(state.epochs)
    return total


def fit(
    start: State, data: Loops, n: int, optimizer: str, schedule: Schedule,
    watch: Callable[[Observation, State], object] | None = None, engine: Engine | None = None,
) -> Outcome:  # fmt: skip
    """Train a copy of `start` on the first n rows of `data`. Any others are the validation."""
    check_fit(start, data, n, schedule)
    r, engine = data.r, engine or data
    training, validation = range(n), range(n, len(data.labels))

    def measured(state: State, rows: range, trained: bool = True) -> Measure:
        labels = data.labels[rows.start : rows.stop]
        try:
            return measure(data.design, engine.outputs(state.network, rows), labels)
        except NotFiniteError as refusal:  # U4: parameters that were trained have diverged.
            raise (DivergenceError(state.epochs) if trained else refusal) from None

    state = deepcopy(start)
    if optimizer != state.optimizer:  # U6: the moments and t go back to zero, but not the counts.
        m = state.network
        state = replace(state, network=network(m.sizes, m.w, m.b), optimizer=optimizer)
    initial_loss = measured(state, training, trained=False).loss
    kept, lowest, history = state, None, []

    for _ in range(schedule.epochs):
        total = fit_epoch(state, n, schedule, r(schedule.rate), engine)
        seen = Observation(state.epochs, r(total / r(n)), None, None)
        if validation:
            held = measured(state, validation)
            seen = replace(seen, validation_loss=held.loss, validation_accuracy=held.accuracy)
            # U5: the earliest of this fit's best epochs, with its moments and counts.
            if schedule.select_best and (lowest is None or held.loss < lowest):
                kept, lowest = deepcopy(state), held.loss
        history.append(seen)
        if watch and watch(seen, state):
            break

    final = measured(kept, training)
    return Outcome(kept, history, initial_loss, final.loss, final.accuracy)
