"""The model file."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from math import isfinite
from typing import Any

from ...documents import Field
from ...engine.layout import layer_spans
from ...floats import hex_list, to_hex
from ...runtime import Record
from ...spec.classifier import ACTIVATIONS, ROUNDING
from ...spec.mlp import Mlp, network
from ...spec.shapes import parameter_counts
from ...tables.columns import Column, input_names
from ..features import scaled_columns, standard, unscaled_columns
from ..model import Model, anomaly_rule, class_rule, values_rule

FORMAT = "refmlp-model"
VERSION = 1


def model_document(model: Model) -> dict[str, Any]:
    columns, steps = unscaled_columns(model.columns)
    return {
        "format": FORMAT,
        "version": VERSION,
        "training": model.training,
        "precision": model.precision,
        "columns": columns_document(columns),
        "scaler": _scaler_document(*steps),
        "output": _in_hex({k: v for k, v in model.output.items() if k != "columns"}),
        "layers": [_layer_document(model, layer) for layer in range(model.network.n_layers)],
    }


def read_model(document: Field) -> Model:
    document.check_format(FORMAT, VERSION)
    precision = document["precision"].choice(ROUNDING)
    columns = read_columns(document["columns"])
    width = len(input_names(columns))
    m, activations = _read_layers(document["layers"], width, precision)
    steps = _read_scaler(document["scaler"], width, precision)
    output = _read_output(document["output"], m.sizes[-1], columns, steps[0])
    training = document["training"].of(dict)
    return Model(scaled_columns(columns, *steps), m, activations, output, precision, training)


def columns_document(columns: Sequence[Column]) -> list[dict[str, Any]]:
    return [{"name": column.name, "categories": list(column.categories)} for column in columns]


def read_columns(field: Field) -> list[Column]:
    columns = [Column(c["name"].text(), (), c["categories"].texts()) for c in field.items()]
    for texts in ([column.name for column in columns], *(column.categories for column in columns)):
        if len(set(texts)) != len(texts):
            raise field.error("holds a name or a category twice")
    return columns


def _in_hex(record: Record) -> dict[str, Any]:
    return {
        key: value
        if key in ("op", "rule", "name", "names", "labels")
        else (hex_list(value) if isinstance(value, list) else to_hex(value))
        for key, value in record.items()
    }


def _scaler_document(step: Record, clip: Record | None = None) -> dict[str, Any]:
    document = _in_hex(step)
    if step["op"] == "affine":
        document["clip"] = hex_list([clip["lo"], clip["hi"]] if clip else [])
    return {"kind": document.pop("op").removesuffix("32"), **document}


def _read_scaler(scaler: Field, width: int, precision: str) -> list[Record]:
    single = precision == "Float32"
    kind = scaler["kind"].choice(["standard"] if single else ["standard", "minmax", "affine"])
    if kind == "standard":
        center = scaler["center"].finite_buffer(width)
        return [standard(center, scaler["scale"].scales(width), precision)]
    keys = ("lo", "hi") if kind == "minmax" else ("scale", "offset")
    steps: list[Record] = [{"op": kind, **{key: scaler[key].finite_buffer(width) for key in keys}}]
    if kind == "affine" and scaler["clip"].of(list):
        lo, hi = scaler["clip"].finite_buffer(2)
        steps.append({"op": "clip", "lo": lo, "hi": hi})
    return steps


def _layer_document(model: Model, layer: int) -> dict[str, Any]:
    m = model.network
    weights, biases = layer_spans(m, layer)
    return {
        "inputs": m.sizes[layer],
        "outputs": m.sizes[layer + 1],
        "activations": list(model.activations[layer]),
        "w": hex_list(m.w[weights]),
        "b": hex_list(m.b[biases]),
    }


def _read_layers(listed: Field, width: int, precision: str) -> tuple[Mlp, list[list[str]]]:
    layers, known = listed.items(), ACTIVATIONS if precision == "Float32" else (*ACTIVATIONS, "exp")
    sizes = [width, *(layer["outputs"].integer(1) for layer in layers)]
    parameter_counts(sizes)  # It refuses a network past the limits.
    w, b, activations = array("d"), array("d"), []
    for layer, n_in, n_out in zip(layers, sizes, sizes[1:]):
        if layer["inputs"].integer() != n_in:
            raise layer["inputs"].error(f"must be {n_in}, the width of what comes before it")
        w += layer["w"].finite_buffer(n_in * n_out)
        b += layer["b"].finite_buffer(n_out)
        activations.append([item.choice(known) for item in layer["activations"].items()])
    return network(sizes, w, b), activations


def _read_output(output: Field, width: int, columns: Sequence[Column], scaling: Record) -> Record:
    rule = output["rule"].choice(("values", "softmax", "binary", "anomaly"))
    if rule == "values":
        center, scale = output["center"].finite_buffer(width), output["scale"].scales(width)
        return values_rule(output["names"].texts(width), standard(center, scale))
    if rule == "anomaly":
        if scaling["op"] != "minmax" or width != len(scaling["lo"]):
            raise output["rule"].error("is anomaly, which needs minmax scaling and an autoencoder")
        return anomaly_rule(output["threshold"].finite(), columns, scaling)
    if rule == "binary" and width != 1:
        raise output["rule"].error("is binary, which needs a last layer of one output")
    for item in output["labels"].items(2 if rule == "binary" else width):
        if not (isinstance(item.value, (int, float)) and isfinite(item.value)):
            item.text()
    return class_rule(output["name"].text(), output["labels"].value, rule)
