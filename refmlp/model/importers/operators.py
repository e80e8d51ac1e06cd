"""ONNX's operators, on a Flow or on constants alone."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import sqrt
from typing import Any, Union

from .flow import Flow
from .tensors import (
    DOUBLE,
    FLOAT,
    FLOAT_TYPES,
    INT32,
    INT64,
    STRING,
    Tensor,
    elementwise,
    reshaped,
    rows_of,
    size_of,
    tensor_of,
    transposed,
)

Value = Union[Flow, Tensor]

ACTIVATIONS = {"Relu": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid", "Exp": "exp"}
SHAPES = ("Flatten", "Reshape", "Squeeze", "Unsqueeze")
ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: a // b if isinstance(a, int) else a / b,
    "Neg": operator.neg,
    "Max": max,
    "Sqrt": sqrt,
    "Reciprocal": lambda x: 1.0 / x,
}


@dataclass(frozen=True)
class Node:
    op: str
    inputs: Sequence[Any]  # each a Value, or None where an optional one is left out
    attributes: dict[str, Any]
    element_type: int  # of the graph's input

    def constant(self, k: int) -> Tensor:
        if not isinstance(value := self.inputs[k], Tensor):
            raise ValueError("the graph is not one chain here")
        return value

    def has(self, k: int) -> bool:
        return k < len(self.inputs) and self.inputs[k] is not None


def result_of(node: Node) -> Value:
    flows = [value for value in node.inputs if isinstance(value, Flow)]
    if node.op in SHAPES:
        return _reshape(node)
    if node.op == "Shape":
        shape = node.inputs[0].shape[node.attributes.get("start") : node.attributes.get("end")]
        return Tensor((len(shape),), shape)
    if node.op == "Identity":
        return node.inputs[0]  # type: ignore[no-any-return]
    if not flows:
        return _folded(node)
    if node.op in HEADS:
        return HEADS[node.op](node, flows[0])
    if node.op not in LAYERS:
        raise ValueError("refmlp has no such layer")
    if flows[0].head:
        raise ValueError(f"it follows a {flows[0].head}, which must come last")
    return LAYERS[node.op](node, flows[0])


def _folded(node: Node) -> Tensor:
    op, given = node.op, node.attributes
    if op == "Constant":
        (value,) = given.values()
        if "value" in given:
            return tensor_of(value)
        return (
            Tensor((), [value])
            if isinstance(value, (int, float))
            else Tensor((len(value),), list(value))
        )
    first = node.constant(0)
    if op in ARITHMETIC:
        return elementwise(ARITHMETIC[op], node.inputs)
    if op == "Cast" and given["to"] in (INT32, INT64, FLOAT, DOUBLE, node.element_type):
        return elementwise(float if given["to"] in FLOAT_TYPES else int, [first])
    if op == "Transpose" and _swaps(node):
        return transposed(first)
    if op == "Gather" and len(first.shape) == 1:
        return elementwise(first.values.__getitem__, [node.constant(1)])
    if op == "Concat" and len(first.shape) == 1:
        values = [x for tensor in node.inputs for x in tensor.values]
        return Tensor((len(values),), values)
    if op == "Slice" and len(first.shape) == 1 and not node.has(4):
        part = first.values[node.constant(1).values[0] : node.constant(2).values[0]]
        return Tensor((len(part),), part)
    raise ValueError("refmlp cannot work it out on constants")


def _swaps(node: Node) -> bool:
    return len(node.inputs[0].shape) == 2 and list(node.attributes.get("perm", (1, 0))) == [1, 0]


def _reshape(node: Node) -> Value:
    """The values keep their order, so it matters only to what comes next."""
    first: Value = node.inputs[0]
    given = node.constant(1).values if node.has(1) else node.attributes.get("axes")
    shape = reshaped(node.op, first.shape, given, node.attributes.get("axis", 1))
    if isinstance(first, Tensor):
        return Tensor(shape, first.values)
    if first.is_transposed and shape != first.shape:
        raise ValueError("it would mix the rows")
    return replace(first, shape=shape)


# Layers


def _transpose(node: Node, flow: Flow) -> Flow:
    if not _swaps(node):
        raise ValueError("it does not swap the two axes of a matrix")
    return _swapped(flow)


def _swapped(flow: Flow) -> Flow:
    flow.check_axis(0 if flow.is_transposed else -1)
    return replace(flow, shape=flow.shape[::-1], is_transposed=not flow.is_transposed)


def _product(node: Node, flow: Flow) -> Flow:
    """MatMul, or Gemm: alpha × A × B + beta × C. Either of A and B may hold the rows."""
    is_left, given = node.inputs[0] is flow, node.attributes
    own, other = ("transA", "transB") if is_left else ("transB", "transA")
    weights, flow = node.constant(int(is_left)), _swapped(flow) if given.get(own) else flow
    if len(weights.shape) != 2 or flow.is_transposed == is_left:
        raise ValueError("it is not a dense layer over rows")
    flow.check_axis(-1 if is_left else 0)
    units = rows_of(weights if bool(given.get(other)) == is_left else transposed(weights))
    shape = (*flow.shape[:-1], len(units)) if is_left else (len(units), *flow.shape[1:])
    flow = replace(flow.dense(units), shape=shape)
    terms = flow.along_row(node.constant(2)) if node.has(2) else [0.0] * flow.width
    return flow.scaled(
        [given.get("alpha", 1.0)] * flow.width, [given.get("beta", 1.0) * c for c in terms]
    )


def _arithmetic(node: Node, flow: Flow) -> Flow:
    is_left, ones, zeros = node.inputs[0] is flow, [1.0] * flow.width, [0.0] * flow.width
    constant = node.constant(int(is_left))
    values, extra = flow.along_row(constant), len(constant.shape) - len(flow.shape)
    flow = replace(flow, shape=(1,) * extra + flow.shape)
    if node.op in ("Add", "Mul"):
        return flow.scaled(ones, values) if node.op == "Add" else flow.scaled(values, zeros)
    if node.op == "Sub":
        return (
            flow.standardised(values, ones) if is_left else flow.scaled([-1.0] * flow.width, values)
        )
    if not is_left:
        raise ValueError("it divides by the row")
    return flow.standardised(zeros, values)


def _batch_normalisation(node: Node, flow: Flow) -> Flow:
    if node.attributes.get("training_mode"):
        raise ValueError("it is in training mode; export the network in evaluation mode")
    flow.check_axis(1)
    scale, offset, mean, variance = (node.constant(k).values for k in range(1, 5))
    if {len(values) for values in (scale, offset, mean, variance)} != {flow.width}:
        raise ValueError("its statistics do not fit the row")
    deviations = [sqrt(v + node.attributes.get("epsilon", 1e-5)) for v in variance]
    return flow.standardised(mean, deviations).scaled(scale, offset)


def _scaler(node: Node, flow: Flow) -> Flow:
    lists = (list(node.attributes[key]) for key in ("offset", "scale"))
    center, scale = (flow.along_row(Tensor((len(values),), values)) for values in lists)
    return flow.standardised(center, [1.0] * flow.width).scaled(scale, [0.0] * flow.width)


def _dropout(node: Node, flow: Flow) -> Flow:
    if node.has(2) and node.constant(2).values[0]:
        raise ValueError("it is in training mode; export the network in evaluation mode")
    return flow


def _softmax(node: Node, flow: Flow) -> Flow:
    flow.check_axis(node.attributes.get("axis", -1))
    if flow.width == 1:
        raise ValueError("over one output it is always 1")
    return replace(flow.settled(), head="softmax")


def _binariser(node: Node, flow: Flow) -> Flow:
    if not flow.is_probability or node.attributes.get("threshold") != 0.5:
        raise ValueError("it does not cut a sigmoid at 0.5")
    return replace(flow, head="flags")


LAYERS: dict[str, Callable[[Node, Flow], Flow]] = {
    **dict.fromkeys(("Gemm", "MatMul"), _product),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), _arithmetic),
    **dict.fromkeys(ACTIVATIONS, lambda node, flow: flow.activated(ACTIVATIONS[node.op])),
    "BatchNormalization": _batch_normalisation,
    "Scaler": _scaler,
    "Dropout": _dropout,
    "Softmax": _softmax,
    "Binarizer": _binariser,
}


# What may also follow the last layer: mostly skl2onnx's way from probabilities to labels


def _cast(node: Node, flow: Flow) -> Flow:
    whole = (INT32, INT64, STRING) if flow.head in ("label", "flags") else ()
    if node.attributes["to"] not in (FLOAT, DOUBLE, node.element_type, *whole):
        raise ValueError("it rounds the values to another type")
    return flow


def _pair(node: Node, flow: Flow) -> Flow:
    """1 − p beside p."""
    p = node.inputs[-1]
    is_sigmoid = isinstance(p, Flow) and p.is_probability and not p.head
    if not is_sigmoid or node.inputs[:-1] != [p.scaled([-1.0] * p.width, [1.0] * p.width)]:
        raise ValueError("the graph is not one chain here")
    p.check_axis(node.attributes["axis"])
    return replace(flow, pending=None, head="pair")


def _arg_max(node: Node, flow: Flow) -> Flow:
    flow.check_axis(node.attributes.get("axis", 0))
    is_one_choice = flow.width == 1 if flow.head == "pair" else flow.width > 1
    if (
        node.attributes.get("select_last_index")
        or flow.head in ("label", "flags")
        or not is_one_choice
    ):
        raise ValueError("it does not choose the first of the likeliest classes")
    return replace(flow.settled(), head="label", shape=(size_of(flow.shape) // flow.width, 1))


def _labelled(node: Node, flow: Flow) -> Flow:
    if node.op == "ZipMap" and (flow.head or flow.is_probability):
        return flow  # The labels also stand where the class is chosen.
    if flow.head != "label" or flow.labels:
        raise ValueError("it does not name a class")
    return replace(flow, labels=tuple(node.constant(0).values))


HEADS: dict[str, Callable[[Node, Flow], Flow]] = {
    "Cast": _cast,
    "Transpose": _transpose,
    "Concat": _pair,
    "ArgMax": _arg_max,
    **dict.fromkeys(("ArrayFeatureExtractor", "ZipMap"), _labelled),
}
