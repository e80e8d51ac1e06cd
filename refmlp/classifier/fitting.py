"""The classifier's training loop (SPEC U2 to U6). It knows rows by number, not data sets."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from .. import checks
from ..engine.arithmetic import PRECISIONS
from ..engine.design import Design
from ..engine.losses import best_class
from ..engine.network import Mlp, copy_of, is_finite, network, zero_sums
from ..engine.seam import Engine, Row, runs
from ..errors import DivergenceError, NotFiniteError
from ..numerics.bits import INT64_MAX
from ..numerics.rng import Rng

MAX_EPOCHS = 100_000
MAX_BATCH = 1_000_000
MAX_UPDATES = 100_000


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
    epochs: int = 0
    updates: int = 0  # Unlike Adam's t, a change of optimiser does not reset it.


@dataclass(frozen=True)
class Observation:
    """One epoch. Its loss is that of the changing weights, with dropout on."""

    epoch: int  # counted across warm starts
    loss: float
    validation_loss: float | None
    validation_accuracy: float | None


@dataclass(frozen=True)
class Measure:
    """Some rows under fixed weights, with dropout off."""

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


@dataclass(frozen=True)
class Rows:
    """An open engine whose job has the training rows first, and then any for validation."""

    engine: Engine
    design: Design
    labels: Sequence[int]
    n_train: int

    def measure(self, m: Mlp, rows: Sequence[int]) -> Measure:
        return measure(
            self.design, finite_logits(self.engine, m, rows), [self.labels[r] for r in rows]
        )


def checked_schedule(epochs: int, batch: int | None, rate: float, seed: int = 0) -> Schedule:
    return Schedule(
        checks.integer("epochs", epochs, 1, MAX_EPOCHS),
        None if batch is None else checks.integer("batch", batch, 1, MAX_BATCH),
        checks.positive("rate", rate),
        checks.integer("seed", seed),
    )


def updates_per_epoch(n: int, batch: int | None) -> int:
    return 1 if batch is None else -(-n // batch)


def fit(
    start: State,
    rows: Rows,
    optimizer: str,
    schedule: Schedule,
    observe: Callable[[Observation, State], object],
) -> Outcome:
    """Train a copy of `start`. `observe` may end training by returning True."""
    _check_limits(start, rows, schedule)
    arithmetic = PRECISIONS[rows.design.precision]
    rate = arithmetic.rounded(schedule.rate)
    training, validation = range(rows.n_train), range(rows.n_train, len(rows.labels))
    m = copy_of(start.network)
    if optimizer != start.optimizer:
        m = network(m.sizes, m.w, m.b)
    kept = state = replace(start, network=m, optimizer=optimizer)
    initial_loss = rows.measure(m, training).loss
    history, lowest = [], None

    for _ in range(schedule.epochs):
        total = 0.0
        for batch in _batches(rows.n_train, schedule, state.epochs):
            state.updates += 1
            sums = zero_sums(m, total)
            rows.engine.add_batch(m, batch, sums, state.updates)
            arithmetic.optimizers[optimizer](m, sums, len(batch), rate)
            total = sums.loss
        state.epochs += 1
        if not (checks.all_finite([total]) and is_finite(m)):
            raise DivergenceError(state.epochs)

        seen = Observation(state.epochs, arithmetic.mean(total, rows.n_train), None, None)
        if validation:
            held = _measure_or_diverge(rows, state, validation)
            seen = replace(seen, validation_loss=held.loss, validation_accuracy=held.accuracy)
            if schedule.select_best and (lowest is None or held.loss < lowest):
                lowest, kept = held.loss, replace(state, network=copy_of(m))
        history.append(seen)
        if observe(seen, state):
            break

    final = _measure_or_diverge(rows, kept, training)
    return Outcome(kept, history, initial_loss, final.loss, final.accuracy)


def _batches(n: int, schedule: Schedule, completed_epochs: int) -> Iterator[Sequence[int]]:
    """Each epoch shuffles afresh from its own seed, so a later fit can pick up anywhere."""
    order = list(range(n))
    if schedule.batch is not None:
        Rng(schedule.seed + completed_epochs).shuffle(order, n)
    return runs(order, schedule.batch or n)


def _check_limits(start: State, rows: Rows, schedule: Schedule) -> None:
    precision = rows.design.precision
    rounded = PRECISIONS[precision].rounded
    updates = schedule.epochs * updates_per_epoch(rows.n_train, schedule.batch)
    if updates > MAX_UPDATES:
        raise ValueError(
            f"this fit needs {updates:,} updates, and the limit is {MAX_UPDATES:,}; "
            "use fewer epochs or a larger batch"
        )
    if (
        schedule.batch is not None
        and schedule.seed + start.epochs + schedule.epochs - 1 > INT64_MAX
    ):
        raise ValueError(
            "seed + completed epochs, the last epoch's shuffle seed, overflows 64 bits"
        )
    if rounded(schedule.rate) == 0.0 or not checks.all_finite([rounded(schedule.rate)]):
        raise ValueError(f"rate {schedule.rate} is not representable in {precision}")
    if any(rounded(stage.probability) == 1.0 for stages in rows.design.stages for stage in stages):
        raise ValueError(f"a dropout probability rounds to 1 in {precision}")
    if schedule.select_best and len(rows.labels) == rows.n_train:
        raise ValueError("select_best needs validation rows")


def _measure_or_diverge(rows: Rows, state: State, which: Sequence[int]) -> Measure:
    try:
        return rows.measure(state.network, which)
    except NotFiniteError:
        raise DivergenceError(state.epochs) from None


def finite_logits(engine: Engine, m: Mlp, rows: Sequence[int]) -> Iterator[Row]:
    for k, logits in enumerate(engine.outputs(m, rows)):
        if not checks.all_finite(logits):
            raise NotFiniteError(
                f"row {k}: the network overflowed; its values or the weights are too large"
            )
        yield logits


def measure(design: Design, logits: Iterator[Row], labels: Sequence[int]) -> Measure:
    arithmetic = PRECISIONS[design.precision]
    losses, predicted = [], []
    for row, label in zip(logits, labels):
        losses.append(arithmetic.losses[design.loss](row, label)[0])
        predicted.append(best_class(row))
    loss = arithmetic.mean(arithmetic.total(0.0, losses), len(labels))
    if not checks.all_finite([loss]):
        raise NotFiniteError("the loss overflowed: the values or the weights are too large")
    correct = [guess == label for guess, label in zip(predicted, labels)].count(True)
    return Measure(loss, correct / len(labels), predicted)
