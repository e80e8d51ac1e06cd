"""A user's own training run, as a small ladder of cases."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from ...engine.choice import local_engine
from ...engine.seam import Job
from ...floats import hex_list, to_hex
from ...spec.errors import require
from ...spec.mlp import (
    DEFAULT_BATCH,
    Mlp,
    MlpCfg,
    check_cfg,
    is_finite,
    mlp_new,
    mlp_train,
    split_rows,
)
from ...spec.rng import Rng
from ..cases import Case, Json
from ..oracle.fields import adam_state, buffers, cfg_fields
from .recipe import make_case

MAX_RECORDED = 1_000_000  # floats in one case's records, which keeps its file near 20 MB


def own_cases(
    sizes: Sequence[int], start: Mlp | None, job: Job, cfg: MlpCfg, steps_of: int
) -> list[Case]:
    """The initial values, one batch, each step of epoch `steps_of`, and the whole run."""
    check_cfg(cfg)
    m = start or mlp_new(sizes, cfg.seed)
    require(is_finite(m), "a weight or bias is not finite")
    n = len(job.X) // m.sizes[0]
    records = MAX_RECORDED // (m.n_w + m.n_b)
    if records == 0:
        raise ValueError(f"a case holds a network of at most {MAX_RECORDED:,} parameters")
    network = {"sizes": m.sizes, **buffers(m)}
    first_batch = _rows(m, job, _epoch_order(n, cfg, 1)[: cfg.batch or DEFAULT_BATCH])
    whole = {**network, "adam": None, **_rows(m, job, range(n)), "cfg": cfg_fields(cfg)}
    inputs = {
        "new": {"sizes": m.sizes, "seed": str(cfg.seed)},
        "predict": {**network, "n": first_batch["n"], "X": first_batch["X"]},
        "gradients": {**network, **first_batch},
        "steps": _steps(m, job, cfg, steps_of, records),
        "train": {**whole, "every": -(-cfg.max_iter // records)},
    }
    if start is not None:
        del inputs["new"]
    names = {"steps": f"steps-of-epoch-{steps_of}"}
    return [
        make_case(
            f"own-{names.get(op, op)}", op, given, close=op not in ("new", "train"), engine="auto"
        )
        for op, given in inputs.items()
    ]


def _epoch_order(n: int, cfg: MlpCfg, epoch: int) -> list[int]:
    rng = Rng(cfg.seed)
    order, _ = split_rows(rng, n, cfg)
    for _epoch in range(epoch):
        rng.shuffle(order, len(order))
    return order


def _rows(m: Mlp, job: Job, rows: Sequence[int]) -> Json:
    d, dout = m.sizes[0], m.sizes[-1]
    return {
        "n": len(rows),
        "X": hex_list(x for row in rows for x in job.X[row * d : (row + 1) * d]),
        "Y": hex_list(y for row in rows for y in job.Y[row * dout : (row + 1) * dout]),
    }


def _steps(m: Mlp, job: Job, cfg: MlpCfg, epoch: int, most: int) -> Json:
    """One epoch, from the state in which the epochs before it left the network."""
    work = deepcopy(m)
    state = {**buffers(work), "adam": None}

    def keep_state(*_: object) -> None:
        state.update(buffers(work), adam=adam_state(work))

    n, batch = len(job.X) // m.sizes[0], cfg.batch or DEFAULT_BATCH
    if epoch > 1:
        earlier = replace(cfg, max_iter=epoch - 1, n_no_change=epoch)
        rows = job.X, n, m.sizes[0], job.Y, m.sizes[-1]
        mlp_train(work, *rows, earlier, keep_state, local_engine("auto", job))
    return {
        "sizes": m.sizes,
        **state,
        **_rows(m, job, range(n)),
        "orders": [_epoch_order(n, cfg, epoch)[: most * batch]],
        "batch": batch,
        "lr": to_hex(cfg.lr),
        "alpha": to_hex(cfg.alpha),
    }
