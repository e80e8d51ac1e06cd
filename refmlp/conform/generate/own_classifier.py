"""A user's own network of stages, and their own run of the classifier, as cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...engine.seam import Job
from ...floats import hex_list, to_hex
from ...spec.classifier import ROUNDING, Stage, check_size, dense_new
from ...spec.mlp import DEFAULT_BATCH, Floats, Mlp, MlpCfg
from ..cases import Case, Json
from .own_run import own_case, parts, records_of


@dataclass(frozen=True)
class Classifier:
    stages: Sequence[Stage]
    precision: str
    objective: str
    optimizer: str


def own_forward_cases(m: Mlp, net: Classifier, X: Floats) -> list[Case]:
    """The profile close has no Float32, so such a network gets a second case in Float64."""
    check_size(m.sizes, len(net.stages))
    return [
        own_case(f"dense-predict-{p.lower()}{part}", "dense_predict", {**_dense(m, net, p), **rows})
        for p in dict.fromkeys([net.precision, "Float64"])
        for part, rows in parts(m, X)
    ]


def own_classifier_cases(
    sizes: Sequence[int], start: Mlp | None, net: Classifier, job: Job, cfg: MlpCfg
) -> list[Case]:
    """The initial values, the forward pass, one batch, and the whole fit."""
    names, seed = ["he"] * (len(sizes) - 2) + ["xavier"], str(cfg.seed)
    m = start or dense_new(sizes, names, cfg.seed, ROUNDING[net.precision])
    batch, every = cfg.batch or DEFAULT_BATCH, -(-cfg.max_iter // records_of(m))

    def training(n: int) -> Json:
        rows = {"n": n, "X": hex_list(job.X[: n * sizes[0]]), "labels": list(map(int, job.Y[:n]))}
        keys = {"row_ids": list(range(n)), "objective": net.objective, "dropout_seed": seed}
        return {**_dense(m, net, net.precision), **rows, **keys}

    fit = {"optimizer": net.optimizer, "epochs": cfg.max_iter, "batch": batch, "seed": seed}
    fits = [{**fit, "rate": to_hex(cfg.lr), "select_best": False}]
    whole = {"standardize": start is None, "validation": None, "fits": fits, "every": every}
    new = {"precision": net.precision, "sizes": m.sizes, "initializations": names, "seed": seed}
    first_batch = {**training(min(batch, len(job.Y))), "update": 1}
    return [
        *([] if start else [own_case("dense-new", "dense_new", new)]),
        *own_forward_cases(m, net, job.X),
        own_case("dense-gradients", "dense_gradients", first_batch),
        own_case("dense-fit", "dense_fit", {**training(len(job.Y)), **whole}),
    ]


def _dense(m: Mlp, net: Classifier, precision: str) -> Json:
    stages = [
        {"kind": s.kind, **({"probability": to_hex(s.probability)} if s.kind == "dropout" else {})}
        for s in net.stages
    ]
    w, b = (hex_list(map(ROUNDING[precision], values)) for values in (m.w, m.b))
    return {"precision": precision, "sizes": m.sizes, "stages": stages, "w": w, "b": b}
