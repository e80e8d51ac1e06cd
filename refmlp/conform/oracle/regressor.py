"""Operations on the regressor. Each is a thin call into the library."""

from __future__ import annotations

from itertools import chain

from ... import checks
from ...documents import Field
from ...engine.choice import local_engine
from ...engine.network import Mlp, Sums, checked_sizes, zero_sums
from ...engine.optimizers import adam_step, step_size
from ...engine.seam import Job
from ...errors import NotFiniteError
from ...numerics.bits import hex_list, to_hex
from ...regressor import api, files
from ...regressor.config import BEST_RULES, MlpCfg, checked_cfg
from ...regressor.initial import mlp_new
from ...regressor.scaler import MinMax, minmax_apply, minmax_fit
from ...regressor.stopping import StopRule, validation_size
from ...regressor.training import Epoch, MlpTrain, batches, take_step, train
from ..cases import Json
from .fields import MAX_COUNT, Operation, adam_state, buffers, read_cfg, read_network


def _new(given: Field, _: str) -> Json:
    return buffers(mlp_new(given["sizes"].integers(), given["seed"].int64()))


def _minmax(given: Field, _: str) -> Json:
    scaler = minmax_fit(given["X"].buffer(), given["n"].integer(), given["d"].integer())
    scaled = given["X_new"].buffer()
    minmax_apply(scaler, scaled, given["n_new"].integer())
    return {"lo": hex_list(scaler.lo), "hi": hex_list(scaler.hi), "scaled": hex_list(scaled)}


def _predict(given: Field, engine: str) -> Json:
    m, n = read_network(given), checks.integer("n", given["n"].integer(), 0)
    X = checks.matrix("X", given["X"].buffer(), n, m.sizes[0])
    outputs = list(chain.from_iterable(local_engine(engine, Job(X, X[:0])).outputs(m, range(n))))
    if not checks.all_finite(outputs):
        raise NotFiniteError("a prediction is not finite")
    return {"outputs": hex_list(outputs)}


def _mse(given: Field, engine: str) -> Json:
    m, X, Y = read_network(given), given["X"].buffer(), given["Y"].buffer()
    return {"mse": to_hex(api.mlp_mse(m, X, given["n"].integer(), m.sizes[0], Y, engine=engine))}


def _job(given: Field, m: Mlp) -> tuple[Job, int]:
    api.check_trainable(m)
    X, Y, n = given["X"].buffer(), given["Y"].buffer(), checks.integer("n", given["n"].integer(), 1)
    return api.checked_job(m.sizes, X, n, m.sizes[0], Y, m.sizes[-1]), n


def _gradients(given: Field, engine: str) -> Json:
    m = read_network(given)
    (job, n), sums = _job(given, m), zero_sums(m)
    local_engine(engine, job).add_batch(m, range(n), sums)
    return {"squared_error": to_hex(sums.loss), "gw": hex_list(sums.w), "gb": hex_list(sums.b)}


def _step_size(given: Field, _: str) -> Json:
    return {"floats": hex_list(step_size(given["lr"].finite(), t) for t in given["t"].integers(1))}


def _adam(given: Field, _: str) -> Json:
    m = read_network(given)
    api.check_trainable(m)
    sums = Sums(given["gw"].finite_buffer(m.n_w), given["gb"].finite_buffer(m.n_b), 0.0)
    adam_step(m, sums, given["batch"].integer(1), given["lr"].finite(), given["alpha"].finite())
    return {**adam_state(m), **buffers(m)}


def _steps(given: Field, engine: str) -> Json:
    m = read_network(given)
    job, n = _job(given, m)
    cfg = MlpCfg(given["lr"].finite(), given["alpha"].finite(), batch=given["batch"].integer(1))
    opened = local_engine(engine, job)
    steps: list[Json] = []
    for order in given["orders"].items():
        total = 0.0
        for rows in batches(order.integers(0, n - 1), cfg.batch):
            total = take_step(m, opened, rows, total, cfg)
            steps.append({"step": len(steps) + 1, "squared_error": to_hex(total), **buffers(m)})
    return {"steps": steps}


def _split(given: Field, _: str) -> Json:
    val_frac = checks.share("val_frac", given["val_frac"].bits())
    return {"n_val": validation_size(given["n"].integer(1, MAX_COUNT), val_frac)}


def _stop(given: Field, _: str) -> Json:
    patience, best_rule = given["n_no_change"].integer(1), given["best_rule"].choice(BEST_RULES)
    rule, epoch = StopRule(given["tol"].finite(), patience, best_rule), 0
    for epoch, criterion in enumerate(given["criteria"].finite_buffer(), 1):
        rule.observe(epoch, criterion)
        if rule.tripped:
            break
    return {
        "n_iter": epoch,
        "stopped_early": rule.tripped,
        "best_epoch": rule.best_epoch,
        "best_val": to_hex(rule.best_val),
    }


def _report(report: MlpTrain) -> Json:
    return {
        "n_iter": report.n_iter,
        "stopped_early": report.stopped_early,
        "loss": to_hex(report.loss),
        "best_val": to_hex(report.best_val),
    }


def _train(given: Field, engine: str) -> Json:
    m, every = read_network(given), given["every"].integer(1)
    job, _ = _job(given, m)
    epochs = []

    def record(epoch: Epoch) -> None:
        if epoch.number % every == 0:
            loss, criterion = to_hex(epoch.loss), to_hex(epoch.criterion)
            epochs.append(
                {"epoch": epoch.number, **buffers(m), "loss": loss, "criterion": criterion}
            )

    run = train(m, local_engine(engine, job), job.Y, checked_cfg(read_cfg(given["cfg"])), record)
    return {"epochs": epochs, **_report(run.report), **buffers(m), **adam_state(m)}


def _fit(given: Field, engine: str) -> Json:
    sizes = checked_sizes(given["sizes"].integers())
    rows = given["X"].buffer(), given["n"].integer(), sizes[0], given["Y"].buffer(), sizes[-1]
    restarts = given["restarts"].integer(high=1000)
    fit = api.mlp_fit(sizes, *rows, read_cfg(given["cfg"]), restarts, engine=engine)
    return {**_report(fit.report), **buffers(fit.model)}


def _save(given: Field, _: str) -> Json:
    return {"text": files.mlp_save(read_network(given))}


def _load(given: Field, _: str) -> Json:
    m = files.mlp_load(given["text"].text())
    return {"refused": True} if m is None else {"sizes": m.sizes, **buffers(m)}


def _minmax_save(given: Field, _: str) -> Json:
    lo = given["lo"].buffer()
    return {"text": files.minmax_save(MinMax(len(lo), lo, given["hi"].buffer(len(lo))))}


def _minmax_load(given: Field, _: str) -> Json:
    mm = files.minmax_load(given["text"].text())
    return {"refused": True} if mm is None else {"lo": hex_list(mm.lo), "hi": hex_list(mm.hi)}


OPERATIONS: dict[str, Operation] = {
    "new": _new,
    "minmax": _minmax,
    "predict": _predict,
    "mse": _mse,
    "gradients": _gradients,
    "step_size": _step_size,
    "adam": _adam,
    "steps": _steps,
    "split": _split,
    "stop": _stop,
    "train": _train,
    "fit": _fit,
    "save": _save,
    "load": _load,
    "minmax_save": _minmax_save,
    "minmax_load": _minmax_load,
}
