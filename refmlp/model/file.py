"""The model file. docs/formats.md describes it."""

from __future__ import annotations

from array import array
from typing import Any

from ..documents import Field
from ..engine.network import Mlp, checked_sizes, layer_spans, network
from ..numerics.bits import Buffer, hex_list
from ..tables.columns import Column, input_owners
from .model import Model
from .outputs import Output, Values
from .scalers import Scaler, Standard

FORMAT = "refmlp-model"
VERSION = 1


def model_document(model: Model) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "training": model.training,
        "columns": [{"name": c.name, "categories": list(c.categories)} for c in model.columns],
        "scaler": _scaler_document(model.scaler),
        "output": _output_document(model.output),
        "layers": [_layer_document(model, layer) for layer in range(model.network.n_layers)],
    }


def read_model(document: Field) -> Model:
    document.check_format(FORMAT, VERSION)
    columns = [
        Column(item["name"].text(), _distinct(item["categories"]))
        for item in document["columns"].items()
    ]
    width = len(input_owners(columns))
    m, activations = _read_layers(document["layers"], width)
    scaler = _read_scaler(document["scaler"], width)
    output = _read_output(document["output"], m.sizes[-1])
    return Model(columns, scaler, m, activations, output, document["training"].of(dict))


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


def _read_layers(field: Field, width: int) -> tuple[Mlp, list[tuple[str, ...]]]:
    layers = field.items()
    sizes = checked_sizes([width, *(layer["outputs"].integer(1) for layer in layers)])
    w, b, activations = array("d"), array("d"), []
    for layer, n_in, n_out in zip(layers, sizes, sizes[1:]):
        if layer["inputs"].integer() != n_in:
            raise layer["inputs"].error(f"must be {n_in}, the width of what comes before it")
        w += layer["w"].finite_buffer(n_in * n_out)
        b += layer["b"].finite_buffer(n_out)
        activations.append(tuple(item.choice(["relu"]) for item in layer["activations"].items()))
    return network(sizes, w, b), activations


def _scaler_document(scaler: Scaler) -> dict[str, Any]:
    return {"kind": "standard", "center": hex_list(scaler.center), "scale": hex_list(scaler.scale)}


def _read_scaler(field: Field, width: int) -> Scaler:
    field["kind"].choice(["standard"])
    return Standard(field["center"].finite_buffer(width), _scales(field["scale"], width))


def _output_document(output: Output) -> dict[str, Any]:
    return {
        "rule": "values",
        "names": list(output.names),
        "center": hex_list(output.center),
        "scale": hex_list(output.scale),
    }


def _read_output(field: Field, width: int) -> Output:
    field["rule"].choice(["values"])
    center = field["center"].finite_buffer(width)
    return Values(field["names"].texts(width), center, _scales(field["scale"], width))


def _scales(field: Field, count: int) -> Buffer:
    scales = field.finite_buffer(count)
    if min(scales) <= 0.0:
        raise field.error("must hold only values above 0")
    return scales


def _distinct(field: Field) -> tuple[str, ...]:
    texts = field.texts()
    if len(set(texts)) != len(texts):
        raise field.error("holds an entry twice")
    return texts
