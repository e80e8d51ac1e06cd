"""The immutable fitting plan and training configuration, and the door to fitting."""

from __future__ import annotations

import os
import time
from array import array
from collections.abc import Callable
from dataclasses import dataclass, replace

from .. import checks
from ..engine.arithmetic import FLOAT64
from ..engine.design import Design
from ..engine.pool import Execution, ParallelContext
from ..engine.seam import Job
from ..numerics.rounding import check_float_environment
from . import fitting
from .alignment import aligned_classes, aligned_rows
from .data import Dataset
from .fitted import FittedClassifier
from .fitting import Observation, Rows, Schedule, State, checked_schedule
from .membership import check_apart, check_role, joined
from .profile import Profile
from .profile import execution as session_profile
from .progress import Progress
from .record import DropoutSeed, PastFit, Record
from .scaling import fit_scaling
from .topology import NeuralNetwork, check_complete, initial_network


@dataclass(frozen=True)
class TrainingConfig:
    schedule: Schedule
    held_out: Dataset | None = None
    start: FittedClassifier | None = None

    def validation(self, data: Dataset) -> TrainingConfig:
        """Measure these rows after each epoch. They never supply a gradient."""
        check_role("the validation data", data, "validation")
        return replace(self, held_out=data)

    def select_best(self, enabled: bool) -> TrainingConfig:
        """Run every epoch, but return the earliest one with the lowest validation loss."""
        return replace(
            self, schedule=replace(self.schedule, select_best=checks.flag("enabled", enabled))
        )

    def warm_start(self, model: FittedClassifier) -> TrainingConfig:
        return replace(self, start=checks.instance("model", model, FittedClassifier))


def training(epochs: int, batch: int, rate: float, seed: int) -> TrainingConfig:
    """Mini-batch training. `seed` decides the shuffles and nothing else."""
    return TrainingConfig(checked_schedule(epochs, checks.integer("batch", batch), rate, seed))


@dataclass(frozen=True)
class ClassifierPipeline:
    network: NeuralNetwork
    standardize: bool
    loss: str
    optimizer: str
    profile: Profile
    mask_seed: int | None = None
    start: FittedClassifier | None = None

    def on(
        self, device: str, precision: str | None = None, policy: str | None = None
    ) -> ClassifierPipeline:
        """Another device, or another device, precision and policy."""
        if precision is None and policy is None:
            return replace(self, profile=replace(self.profile, device=device))
        if precision is None or policy is None:
            raise TypeError("give the device alone, or all of device, precision and policy")
        return replace(self, profile=Profile(device, precision, policy))

    def dropout_seed(self, seed: int) -> ClassifierPipeline:
        return replace(self, mask_seed=checks.integer("seed", seed))

    def warm_start(self, model: FittedClassifier) -> ClassifierPipeline:
        """Continue from a model's weights, scaling, counters and, if it matches, optimiser."""
        return replace(self, start=checks.instance("model", model, FittedClassifier))

    def fit(
        self,
        training: Dataset,
        epochs: int | TrainingConfig | None = None,
        rate: float | None = None,
        progress: bool = False,
        *,
        config: TrainingConfig | None = None,
        engine: str = "auto",
        execution: ParallelContext | None = None,
        callback: Callable[[Observation], object] | None = None,
    ) -> FittedClassifier:
        """Either fit(training, epochs, rate), with one update an epoch, or fit(training, config).

        `callback` sees each epoch, and ends training there by returning True.
        """
        began = time.perf_counter()
        config = _configuration(epochs, rate, config)
        checks.callback(callback)
        if self.start and config.start and self.start is not config.start:
            raise ValueError("the plan and the config have different warm starts")
        start = self.start or config.start
        printer = Progress(config.schedule.epochs if checks.flag("progress", progress) else 0)

        def observe(seen: Observation, _: State) -> object:
            printer.epoch(seen)
            return callback and callback(seen)

        earlier = start.record if start else None
        record = self._fit(training, config, earlier, Execution(engine, execution), observe)
        printer.finish(record.outcome)
        return FittedClassifier(record, time.perf_counter() - began)

    def _fit(
        self,
        data: Dataset,
        config: TrainingConfig,
        earlier: Record | None,
        execution: Execution,
        observe: Callable[[Observation, State], object],
    ) -> Record:
        check_role("the training data", data, "train")
        check_float_environment()
        precision, held_out = self.profile.effective_precision, config.held_out
        if earlier:
            self._check_continuation(earlier)
            check_apart("the training data", data, earlier.validated_on, "validation")
            schema, scaling, state = earlier.schema, earlier.scaling, earlier.outcome.state
        else:
            self._check_widths(data)
            schema = data.source.schema
            scaling = fit_scaling(aligned_rows(data, schema), self.standardize, precision)
            state = State(initial_network(self.network, precision), self.optimizer)
        trained_on = joined(earlier.trained_on if earlier else {}, data)

        X, labels = (
            scaling.apply("training", aligned_rows(data, schema)),
            aligned_classes(data, schema),
        )
        if held_out is not None:
            check_apart("the validation data", held_out, trained_on, "training or scaling")
            X += scaling.apply("validation", aligned_rows(held_out, schema))
            labels += aligned_classes(held_out, schema)

        seed = self._choose_dropout_seed(earlier)
        stages = self.network.stages_by_layer()
        design = Design(stages, precision, self.loss, seed.value if seed else 0, data.ids)
        with execution.open(Job(X, array("d", labels), design)) as engine:
            rows = Rows(engine, design, labels, len(data))
            outcome = fitting.fit(state, rows, self.optimizer, config.schedule, observe)

        schedule = replace(config.schedule, epochs=len(outcome.history))
        kept = outcome.state.epochs
        this = PastFit(schedule, self.optimizer, self.loss, data.fingerprint(), len(data), kept)
        return Record(
            topology=earlier.topology if earlier else self.network,
            profile=self.profile,
            schema=schema,
            standardize=self.standardize,
            scaling=scaling,
            dropout_seed=seed,
            fits=(*(earlier.fits if earlier else ()), this),
            trained_on=trained_on,
            validated_on=joined(earlier.validated_on if earlier else {}, held_out),
            outcome=outcome,
        )

    def _check_widths(self, data: Dataset) -> None:
        sizes, features, classes = (
            self.network.sizes(),
            len(data.feature_names()),
            len(data.classes()),
        )
        if sizes[0] != features:
            raise ValueError(
                f"the network has {sizes[0]} inputs, but the data has {features} features"
            )
        if sizes[-1] != classes:
            raise ValueError(
                f"the network has {sizes[-1]} outputs, but the data has {classes} classes"
            )

    def _check_continuation(self, earlier: Record) -> None:
        for what, ours, theirs in [
            ("topology", self.network.summary(), earlier.topology.summary()),
            ("standardize", self.standardize, earlier.standardize),
            ("precision", self.profile.effective_precision, earlier.scaling.precision),
        ]:
            if ours != theirs:
                raise ValueError(
                    f"the plan's {what} ({ours}) conflicts with the warm start's ({theirs})"
                )

    def _choose_dropout_seed(self, earlier: Record | None) -> DropoutSeed | None:
        if earlier and earlier.dropout_seed:
            if self.mask_seed not in (None, earlier.dropout_seed.value):
                theirs = earlier.dropout_seed.value
                raise ValueError(
                    f"the plan's dropout seed conflicts with the warm start's ({theirs})"
                )
            return earlier.dropout_seed
        if self.mask_seed is not None:
            return DropoutSeed(self.mask_seed, "explicit")
        if self.network.drops_units():
            return DropoutSeed(int.from_bytes(os.urandom(8), "big", signed=True), "os")
        return None


def classifier(
    network: NeuralNetwork, standardize: bool, loss: str = "cross_entropy", optimizer: str = "sgd"
) -> ClassifierPipeline:
    """A plan that captures the current execution profile. Nothing is fitted yet."""
    check_complete(network)
    return ClassifierPipeline(
        network,
        checks.flag("standardize", standardize),
        checks.choice("loss", loss, FLOAT64.losses),
        checks.choice("optimizer", optimizer, FLOAT64.optimizers),
        session_profile(),
    )


def _configuration(
    epochs: int | TrainingConfig | None, rate: float | None, config: TrainingConfig | None
) -> TrainingConfig:
    if isinstance(epochs, TrainingConfig):
        if config is None and rate is None:
            return epochs
    elif config is None and epochs is not None and rate is not None:
        return TrainingConfig(checked_schedule(epochs, None, rate))
    elif config is not None and epochs is None and rate is None:
        return checks.instance("config", config, TrainingConfig)
    raise TypeError("fit takes either epochs and rate, or a config")
