"""NURL's calls that take data. Each checks its arguments once, and then the loops trust them."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from math import isfinite

from .. import checks
from ..engine.network import BUFFERS, Mlp, checked_sizes, copy_of, is_finite
from ..engine.plain import PlainEngine
from ..engine.pool import Execution, ParallelContext
from ..engine.seam import Job
from ..errors import NotFiniteError
from ..numerics.bits import Buffer
from ..numerics.rounding import check_float_environment
from .config import MlpCfg, checked_cfg
from .restarts import run_restarts, winner
from .training import Callback, MlpTrain, mean_squared_error, train


@dataclass
class MlpFit:
    model: Mlp
    report: MlpTrain


def mlp_predict(m: Mlp, x: Sequence[float]) -> Buffer:
    """The outputs for one row."""
    check_network(m)
    job = Job(checks.matrix("x", x, 1, m.sizes[0]), array("d"))
    outputs = array("d", next(PlainEngine(job).outputs(m, [0])))
    if not checks.all_finite(outputs):
        raise NotFiniteError("the prediction is not finite: x or the weights are too large")
    return outputs


def mlp_mse(
    m: Mlp, X: Sequence[float], n: int, d: int, Y: Sequence[float], *, engine: str = "auto"
) -> float:
    """The mean squared error over every output of n rows. No rows give 0."""
    check_network(m)
    n = checks.integer("n", n, 0)
    job = checked_job(m.sizes, X, n, d, Y, m.sizes[-1])
    with Execution(engine).open(job) as opened:
        error = mean_squared_error(m, opened, job.Y, range(n))
    if not isfinite(error):
        raise NotFiniteError("the error is not finite: X, Y or the weights are too large")
    return error


def mlp_train(
    m: Mlp,
    X: Sequence[float],
    n: int,
    d: int,
    Y: Sequence[float],
    dout: int,
    cfg: MlpCfg,
    callback: Callback | None = None,
    *,
    engine: str = "auto",
    execution: ParallelContext | None = None,
) -> MlpTrain:
    """Train `m` on X (n × d) against Y (n × dout). After any error or interrupt it is unchanged.

    `callback` gets an Epoch after each epoch. By returning True it ends training, with the
    result that max_iter set to that epoch would give.
    """
    check_trainable(m)
    job = checked_job(m.sizes, X, checks.integer("n", n, 1), d, Y, dout)
    cfg = checked_cfg(cfg)
    checks.callback(callback)
    check_float_environment()
    work = copy_of(m)
    work.t = checks.integer("m.t", m.t, 0)
    with Execution(engine, execution).open(job) as opened:
        run = train(work, opened, job.Y, cfg, callback)
    vars(m).update(vars(work))  # One step, which an interrupt cannot split.
    return run.report


def mlp_fit(
    sizes: Sequence[int],
    X: Sequence[float],
    n: int,
    d: int,
    Y: Sequence[float],
    dout: int,
    cfg: MlpCfg,
    restarts: int,
    callback: Callback | None = None,
    *,
    engine: str = "auto",
    execution: ParallelContext | None = None,
) -> MlpFit:
    """Train max(1, restarts) fresh networks and keep the best.

    A callback that returns True ends the current network's training and starts no other.
    """
    sizes = checked_sizes(sizes)
    job = checked_job(sizes, X, checks.integer("n", n, 1), d, Y, dout)
    cfg = checked_cfg(cfg)
    restarts = max(1, checks.integer("restarts", restarts))
    checks.callback(callback)
    best = winner(run_restarts(sizes, job, cfg, restarts, callback, Execution(engine, execution)))
    return MlpFit(best.model, best.report)


def check_network(m: Mlp) -> None:
    """The fields of an Mlp are open to its user, who may have put anything there."""
    checks.instance("m", m, Mlp)
    for name in BUFFERS:
        buffer, count = getattr(m, name), m.n_w if name.endswith("w") else m.n_b
        if not isinstance(buffer, array) or buffer.typecode != "d":
            raise TypeError(f"m.{name} must be an array('d')")
        if len(buffer) != count:
            raise ValueError(f"m.{name} has {len(buffer)} values, but the sizes need {count}")


def check_trainable(m: Mlp) -> None:
    check_network(m)
    if not is_finite(m) or min(m.vw) < 0.0 or min(m.vb) < 0.0:
        raise ValueError("m holds a parameter or moment that is not finite, or a negative vw or vb")


def checked_job(
    sizes: Sequence[int], X: Sequence[float], n: int, d: int, Y: Sequence[float], dout: int
) -> Job:
    if checks.integer("d", d) != sizes[0]:
        raise ValueError(f"d is {d}, but the network has {sizes[0]} inputs")
    if checks.integer("dout", dout) != sizes[-1]:
        raise ValueError(f"dout is {dout}, but the network has {sizes[-1]} outputs")
    return Job(checks.matrix("X", X, n, sizes[0]), checks.matrix("Y", Y, n, sizes[-1]))
