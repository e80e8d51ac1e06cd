"""The checkpoint file. docs/formats.md describes it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from ..documents import Field
from ..engine.arithmetic import FLOAT64, PRECISIONS
from ..engine.network import BUFFERS, Mlp, network, parameter_counts
from ..errors import FormatError
from ..numerics.bits import hex_list, to_hex
from ..tables.columns import columns_document, input_owners, read_columns
from .data import Label, Schema
from .fitting import Observation, Outcome, Schedule, State, checked_schedule
from .membership import Membership
from .profile import Profile
from .record import DropoutSeed, PastFit, Record
from .scaling import Scaling
from .topology import ACTIVATIONS, Dense, NeuralNetwork, check_complete, sequential

FORMAT = "refmlp-checkpoint"
VERSION = 1
DROPOUT_RECIPE = "refmlp.dropout/v1"
MAX_COUNT = 1 << 53


def checkpoint_document(record: Record) -> dict[str, Any]:
    schema, seed, outcome = record.schema, record.dropout_seed, record.outcome
    state = outcome.state
    document = {
        "format": FORMAT,
        "version": VERSION,
        "profile": asdict(record.profile),
        "seed": str(record.topology.seed),
        "sizes": state.network.sizes,
        "stages": stages_document(record.topology),
        "columns": columns_document(schema.columns),
        "named": schema.named,
        "target": schema.target,
        "classes": list(schema.classes),
        "standardize": record.standardize,
        "center": hex_list(record.scaling.center),
        "scale": hex_list(record.scaling.scale),
        "dropout": seed
        and {"recipe": DROPOUT_RECIPE, "seed": str(seed.value), "source": seed.source},
        "fits": [_fit_document(fit) for fit in record.fits],
        "trained_on": {source: sorted(rows) for source, rows in record.trained_on.items()},
        "validated_on": {source: sorted(rows) for source, rows in record.validated_on.items()},
        "initial_loss": to_hex(outcome.initial_loss),
        "training_loss": to_hex(outcome.training_loss),
        "training_accuracy": to_hex(outcome.training_accuracy),
        "history": [_observation_document(seen) for seen in outcome.history],
        "updates": state.updates,
        "t": state.network.t,
        **{name: hex_list(getattr(state.network, name)) for name in BUFFERS},
    }
    return {**document, "sha256": _checksum(document)}


def read_checkpoint(document: Field) -> Record:
    document.check_format(FORMAT, VERSION)
    asked = document["profile"]
    profile = Profile(*(asked[key].text() for key in ("device", "precision", "policy")))
    precision = profile.effective_precision
    topology = read_topology(document, document["seed"].int64())
    sizes = topology.sizes()
    fits = [_read_fit(item) for item in document["fits"].items()]
    if not fits:
        raise document["fits"].error("is empty")
    m = _read_network(document, sizes, precision)
    state = State(
        m, fits[-1].optimizer, fits[-1].kept_epoch, document["updates"].integer(0, MAX_COUNT)
    )
    history = [_read_observation(item) for item in document["history"].items()]
    measures = [
        document[key].finite() for key in ("initial_loss", "training_loss", "training_accuracy")
    ]
    center, scale = document["center"].finite_buffer(sizes[0]), document["scale"].scales(sizes[0])
    record = Record(
        topology=topology,
        profile=profile,
        schema=_read_schema(document, sizes),
        standardize=document["standardize"].of(bool),
        scaling=Scaling(precision, tuple(center), tuple(scale)),
        dropout_seed=_read_dropout_seed(document["dropout"]) if "dropout" in document else None,
        fits=tuple(fits),
        trained_on=_read_membership(document["trained_on"]),
        validated_on=_read_membership(document["validated_on"]),
        outcome=Outcome(state, history, *measures),
    )
    if document["sha256"].text() != _checksum(document.of(dict)):
        raise FormatError("the checkpoint is damaged: its contents do not match its sha256")
    return record


def _checksum(document: dict[str, Any]) -> str:
    contents = {key: value for key, value in document.items() if key != "sha256"}
    text = json.dumps(contents, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def stages_document(topology: NeuralNetwork) -> list[dict[str, str]]:
    return [
        {"kind": "dense"}
        if isinstance(stage, Dense)
        else {"kind": stage.kind}
        | ({"probability": to_hex(stage.probability)} if stage.kind == "dropout" else {})
        for stage in topology.stages
    ]


def read_topology(document: Field, seed: int = 0) -> NeuralNetwork:
    """From `sizes` and `stages`, through the builder and so within its limits."""
    stages = document["stages"].items()
    kinds = [stage["kind"].choice(("dense", "dropout", *ACTIVATIONS)) for stage in stages]
    sizes = [size.integer() for size in document["sizes"].items(kinds.count("dense") + 1)]
    topology, widths = sequential(seed), zip(sizes, sizes[1:])
    for stage, kind in zip(stages, kinds):
        if kind == "dense":
            topology = topology.dense(*next(widths))
        elif kind == "dropout":
            topology = topology.dropout(stage["probability"].bits())
        else:
            topology = topology.followed_by(kind)
    check_complete(topology)
    return topology


def _read_network(document: Field, sizes: Sequence[int], precision: str) -> Mlp:
    n_w, n_b = parameter_counts(sizes)
    buffers: dict[str, Any] = {}
    for name in BUFFERS:
        values = buffers[name] = document[name].finite_buffer(n_w if name.endswith("w") else n_b)
        if name.startswith("v") and min(values) < 0.0:
            raise document[name].error("holds a negative value")
        if list(map(PRECISIONS[precision].rounded, values)) != list(values):
            raise document[name].error(f"holds a value that is not {precision}")
    fresh = network(sizes, buffers["w"], buffers["b"])
    return replace(fresh, **buffers, t=document["t"].integer(0, MAX_COUNT))


def _read_schema(document: Field, sizes: Sequence[int]) -> Schema:
    columns = read_columns(document["columns"])
    if len(input_owners(columns)) != sizes[0]:
        raise document["columns"].error(f"must make up the network's {sizes[0]} inputs")
    classes: list[Label] = [
        item.text() if isinstance(item.value, str) else item.integer()
        for item in document["classes"].items(sizes[-1])
    ]
    return Schema(
        tuple(columns), document["named"].of(bool), document["target"].text(), tuple(classes)
    )


def _read_dropout_seed(field: Field) -> DropoutSeed:
    field["recipe"].choice([DROPOUT_RECIPE])
    return DropoutSeed(field["seed"].int64(), field["source"].choice(("explicit", "os")))


def _read_membership(field: Field) -> Membership:
    return {source: frozenset(field[source].integers(0)) for source in field.of(dict)}


def _fit_document(fit: PastFit) -> dict[str, Any]:
    fields = asdict(fit)
    schedule = fields.pop("schedule")
    return {**fields, **schedule, "rate": to_hex(fit.schedule.rate), "seed": str(fit.schedule.seed)}


def read_schedule(field: Field) -> Schedule:
    batch = field["batch"].integer() if "batch" in field else None
    schedule = checked_schedule(
        field["epochs"].integer(), batch, field["rate"].bits(), field["seed"].int64()
    )
    return replace(schedule, select_best=field["select_best"].of(bool))


def _read_fit(field: Field) -> PastFit:
    return PastFit(
        schedule=read_schedule(field),
        optimizer=field["optimizer"].choice(FLOAT64.optimizers),
        loss=field["loss"].choice(FLOAT64.losses),
        fingerprint=field["fingerprint"].text(),
        rows=field["rows"].integer(1),
        kept_epoch=field["kept_epoch"].integer(1, MAX_COUNT),
    )


def _observation_document(seen: Observation) -> list[Any]:
    measures = (seen.loss, seen.validation_loss, seen.validation_accuracy)
    return [seen.epoch, *(None if x is None else to_hex(x) for x in measures)]


def _read_observation(field: Field) -> Observation:
    epoch, loss, *held = field.items(4)
    held_loss, held_accuracy = (None if item.value is None else item.finite() for item in held)
    return Observation(epoch.integer(1), loss.finite(), held_loss, held_accuracy)
