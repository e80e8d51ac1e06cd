"""The two precisions, as two sets of the same functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import truediv

from ..numerics import standardize
from ..numerics.bits import Buffer
from ..numerics.rounding import f32
from . import activations, dense, float32, losses, optimizers
from .design import Design, Stage
from .network import Mlp, Sums
from .seam import Row

Forward = Callable[[Row], list[float]]
Backward = Callable[[Row, Row], list[float]]


@dataclass(frozen=True)
class Arithmetic:
    rounded: Callable[[float], float]  # what data and settings go through at the door
    total: Callable[[float, Row], float]
    mean: Callable[[float, int], float]
    dense_forward: Callable[[Mlp, int, Buffer], None]
    dense_backward: Callable[[Mlp, int, Buffer], None]
    dense_accumulate: Callable[[Mlp, int, Buffer, Buffer, Sums], None]
    forward: Mapping[str, Forward]
    backward: Mapping[str, Backward]
    dropout_scale: Callable[[float], float]
    softmax: Forward
    losses: Mapping[str, Callable[[Row, int], tuple[float, list[float]]]]
    optimizers: Mapping[str, Callable[[Mlp, Sums, int, float], None]]
    center_and_scale: Callable[[Row], tuple[float, float]]
    standardize: Callable[[Row, Row, Row], list[float]]


FLOAT64 = Arithmetic(
    rounded=float,
    total=standardize.total,
    mean=truediv,
    dense_forward=dense.dense_forward,
    dense_backward=dense.dense_backward,
    dense_accumulate=dense.dense_accumulate,
    forward={
        "relu": activations.relu_forward,
        "tanh": activations.tanh_forward,
        "sigmoid": activations.sigmoid_forward,
        "exp": activations.exp_forward,
    },
    backward={
        "relu": activations.relu_backward,
        "tanh": activations.tanh_backward,
        "sigmoid": activations.sigmoid_backward,
        "dropout": activations.dropout_apply,
    },
    dropout_scale=activations.dropout_scale,
    softmax=losses.softmax,
    losses={"cross_entropy": losses.cross_entropy, "mse": losses.softmax_mse},
    optimizers={"sgd": optimizers.sgd_step, "adam": optimizers.adam_step},
    center_and_scale=standardize.center_and_scale,
    standardize=standardize.standardize,
)

FLOAT32 = Arithmetic(
    rounded=f32,
    total=float32.total32,
    mean=float32.mean32,
    dense_forward=float32.dense_forward32,
    dense_backward=float32.dense_backward32,
    dense_accumulate=float32.dense_accumulate32,
    forward={
        "relu": activations.relu_forward,  # It never rounds.
        "tanh": float32.tanh_forward32,
        "sigmoid": float32.sigmoid_forward32,
    },
    backward={
        "relu": activations.relu_backward,
        "tanh": float32.tanh_backward32,
        "sigmoid": float32.sigmoid_backward32,
        "dropout": float32.dropout_apply32,
    },
    dropout_scale=float32.dropout_scale32,
    softmax=float32.softmax32,
    losses={"cross_entropy": float32.cross_entropy32, "mse": float32.softmax_mse32},
    optimizers={"sgd": float32.sgd_step32, "adam": float32.adam_step32},
    center_and_scale=float32.center_and_scale32,
    standardize=float32.standardize32,
)

PRECISIONS = {"Float64": FLOAT64, "Float32": FLOAT32}


def active_stages(stages: Sequence[Stage], update: int) -> list[Stage]:
    """Updates count from 1. Outside training the update is 0, and dropout is off."""
    return [stage for stage in stages if stage.kind != "dropout" or (update and stage.probability)]


def apply_stage(
    design: Design, stage: Stage, values: Row, row: int, update: int
) -> tuple[Row, Row]:
    """One row through one stage: its outputs, and what its backward function will need."""
    arithmetic = PRECISIONS[design.precision]
    if stage.kind != "dropout":
        outputs = arithmetic.forward[stage.kind](values)
        return outputs, outputs
    factors = dropout_factors(design, stage, design.row_ids[row], update, len(values))
    return arithmetic.backward["dropout"](factors, values), factors


def dropout_factors(design: Design, stage: Stage, row_id: int, update: int, width: int) -> Row:
    draws = activations.dropout_draws(design.dropout_seed, update, stage.position, row_id, width)
    scale = PRECISIONS[design.precision].dropout_scale(stage.probability)
    return [0.0 if draw < stage.probability else scale for draw in draws]
