"""Operations on the classifier."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import chain

from ... import checks
from ...classifier import fitting
from ...classifier.checkpoint import read_schedule, read_topology
from ...classifier.data import stratify
from ...classifier.fitting import Observation, Rows, State
from ...classifier.scaling import fit_scaling
from ...classifier.topology import initial_network, sequential
from ...documents import Field
from ...engine.arithmetic import PRECISIONS, Arithmetic, dropout_factors
from ...engine.choice import local_engine
from ...engine.design import Design, Stage
from ...engine.losses import best_class
from ...engine.network import Sums, zero_sums
from ...engine.seam import Job, Row
from ...numerics import elementary
from ...numerics.bits import hex_list, to_hex
from ...regressor.api import check_trainable
from ..cases import Json
from .fields import MAX_COUNT, Operation, adam_state, buffers, read_network

FUNCTIONS = ("round", "exp", "log", "tanh", "sigmoid")


def _precision(given: Field) -> tuple[str, Arithmetic]:
    name = given["precision"].choice(PRECISIONS)
    return name, PRECISIONS[name]


def _rows(given: Field, width: int) -> Sequence[Row]:
    n = given["n"].integer(1)
    X = checks.matrix("X", given["X"].buffer(), n, width)
    return [X[row * width : (row + 1) * width] for row in range(n)]


def _labels(given: Field, classes: int) -> list[int]:
    return [item.integer(0, classes - 1) for item in given["labels"].items(given["n"].integer())]


def _training_design(given: Field) -> Design:
    precision, arithmetic = _precision(given)
    return Design(
        read_topology(given).stages_by_layer(),
        precision,
        given["objective"].choice(arithmetic.losses),
        given["dropout_seed"].int64(),
        [item.integer(0) for item in given["row_ids"].items(given["n"].integer())],
    )


def _function(given: Field, _: str) -> Json:
    arithmetic, name = _precision(given)[1], given["name"].choice(FUNCTIONS)
    xs = [arithmetic.rounded(x) for x in given["x"].buffer()]
    if name in ("exp", "log"):
        xs = [arithmetic.rounded(getattr(elementary, name)(x)) for x in xs]
    elif name != "round":
        xs = arithmetic.forward[name](xs)
    return {"floats": hex_list(xs)}


def _dense_new(given: Field, _: str) -> Json:
    names, topology = given["initializations"].texts(), sequential(given["seed"].int64())
    sizes = [item.integer() for item in given["sizes"].items(len(names) + 1)]
    for name, n_in, n_out in zip(names, sizes, sizes[1:]):
        topology = topology.dense(n_in, n_out, name)
    return buffers(initial_network(topology, _precision(given)[0]))


def _partition(given: Field, _: str) -> Json:
    shares = given["validation_share"].bits(), given["test_share"].bits()
    parts = stratify(given["labels"].integers(0), *shares, given["seed"].int64())
    return dict(zip(("train_rows", "validation_rows", "test_rows"), parts))


def _standardize(given: Field, _: str) -> Json:
    rows = _rows(given, given["d"].integer(1))
    scaling = fit_scaling(rows, True, _precision(given)[0])
    scaled = hex_list(scaling.apply("X", rows))
    return {"center": hex_list(scaling.center), "scale": hex_list(scaling.scale), "scaled": scaled}


def _dropout(given: Field, _: str) -> Json:
    precision, arithmetic = _precision(given)
    design = Design((), precision, dropout_seed=given["dropout_seed"].int64())
    probability = given["probability"].bits()
    checks.share("probability", arithmetic.rounded(probability))
    stage = Stage("dropout", probability, given["position"].integer(0))
    row_id, update = given["row_id"].integer(0), given["update"].integer(1)
    width = given["width"].integer(1, MAX_COUNT)
    return {"floats": hex_list(dropout_factors(design, stage, row_id, update, width))}


def _dense_predict(given: Field, engine: str) -> Json:
    (precision, arithmetic), m = _precision(given), read_network(given)
    rows = _rows(given, m.sizes[0])
    X = fit_scaling(rows, False, precision).apply("X", rows)
    design = Design(read_topology(given).stages_by_layer(), precision)
    opened = local_engine(engine, Job(X, X[:0], design))
    logits = list(fitting.finite_logits(opened, m, range(len(rows))))
    return {
        "logits": hex_list(chain.from_iterable(logits)),
        "probabilities": hex_list(chain.from_iterable(map(arithmetic.softmax, logits))),
        "classes": [best_class(row) for row in logits],
    }


def _dense_gradients(given: Field, engine: str) -> Json:
    m, design = read_network(given), _training_design(given)
    rows, sums = _rows(given, m.sizes[0]), zero_sums(m)
    X = fit_scaling(rows, False, design.precision).apply("X", rows)
    job = Job(X, array("d", _labels(given, m.sizes[-1])), design)
    local_engine(engine, job).add_batch(m, range(len(rows)), sums, given["update"].integer(1))
    return {"loss": to_hex(sums.loss), "gw": hex_list(sums.w), "gb": hex_list(sums.b)}


def _dense_update(given: Field, _: str) -> Json:
    arithmetic, m = _precision(given)[1], read_network(given)
    check_trainable(m)
    sums = Sums(given["gw"].finite_buffer(m.n_w), given["gb"].finite_buffer(m.n_b), 0.0)
    step = arithmetic.optimizers[given["optimizer"].choice(arithmetic.optimizers)]
    step(m, sums, given["batch"].integer(1), arithmetic.rounded(given["rate"].finite()))
    return {**adam_state(m), **buffers(m)}


def _dense_fit(given: Field, engine: str) -> Json:
    m, design = read_network(given), _training_design(given)
    training, labels = _rows(given, m.sizes[0]), _labels(given, m.sizes[-1])
    scaling = fit_scaling(training, given["standardize"].of(bool), design.precision)
    X = scaling.apply("X", training)
    if "validation" in given:
        X += scaling.apply("X", _rows(given["validation"], m.sizes[0]))
        labels += _labels(given["validation"], m.sizes[-1])
    rows = Rows(
        local_engine(engine, Job(X, array("d", labels), design)), design, labels, len(training)
    )

    state, every = State(m, "sgd"), given["every"].integer(1)
    epochs: list[Json] = []
    fits: list[Json] = []

    def record(seen: Observation, now: State) -> None:
        if seen.epoch % every == 0:
            held = None if seen.validation_loss is None else to_hex(seen.validation_loss)
            losses = {"loss": to_hex(seen.loss), "validation_loss": held}
            epochs.append({"epoch": seen.epoch, **buffers(now.network), **losses})

    for request in given["fits"].items():
        optimizer = request["optimizer"].choice(PRECISIONS[design.precision].optimizers)
        outcome = fitting.fit(state, rows, optimizer, read_schedule(request), record)
        state = outcome.state
        fits.append(
            {
                "fit": len(fits) + 1,
                "initial_loss": to_hex(outcome.initial_loss),
                "kept_epoch": state.epochs,
                "updates": state.updates,
                "training_loss": to_hex(outcome.training_loss),
                "training_accuracy": to_hex(outcome.training_accuracy),
            }
        )
    scaler = {"center": hex_list(scaling.center), "scale": hex_list(scaling.scale)}
    final = {**buffers(state.network), **adam_state(state.network)}
    return {**scaler, "trace": epochs, "results": fits, **final}


OPERATIONS: dict[str, Operation] = {
    "function": _function,
    "dense_new": _dense_new,
    "partition": _partition,
    "standardize": _standardize,
    "dropout": _dropout,
    "dense_predict": _dense_predict,
    "dense_gradients": _dense_gradients,
    "dense_update": _dense_update,
    "dense_fit": _dense_fit,
}
