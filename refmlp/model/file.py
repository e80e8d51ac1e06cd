"""What a model is made of, and its file. docs/formats.md describes the format."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from math import isfinite
from typing import Any

from ..documents import Field
from ..engine.arithmetic import PRECISIONS
from ..engine.network import Mlp, checked_sizes, layer_spans, network
from ..numerics.bits import hex_list, to_hex
from ..tables.columns import Column, columns_document, input_owners, read_columns
from .outputs import Anomaly, Classes, Classes32, Output, TwoClasses, Values
from .scalers import Affine, Range, Scaler, Standard, Standard32

FORMAT = "refmlp-model"
VERSION = 1

SCALER_KINDS = {Standard: "standard", Standard32: "standard", Range: "minmax", Affine: "affine"}


@dataclass
class Parts:
    columns: Sequence[Column]
    scaler: Scaler
    network: Mlp
    activations: Sequence[Sequence[str]]  # what follows each layer's sums
    output: Output
    precision: str = "Float64"
    training: dict[str, Any] = field(default_factory=dict, repr=False)  # where it came from


def model_document(model: Parts) -> dict[str, Any]:
    scaler = {name: hex_list(values) for name, values in asdict(model.scaler).items()}
    return {
        "format": FORMAT,
        "version": VERSION,
        "training": model.training,
        "precision": model.precision,
        "columns": columns_document(model.columns),
        "scaler": {"kind": SCALER_KINDS[type(model.scaler)], **scaler},
        "output": _output_document(model.output),
        "layers": [_layer_document(model, layer) for layer in range(model.network.n_layers)],
    }


def read_parts(document: Field) -> Parts:
    document.check_format(FORMAT, VERSION)
    precision = document["precision"].choice(PRECISIONS)
    columns = read_columns(document["columns"])
    owners = input_owners(columns)
    m, activations = _read_layers(document["layers"], len(owners), precision)
    scaler = _read_scaler(document["scaler"], len(owners), precision)
    output = _read_output(document["output"], m.sizes[-1], scaler, owners)
    return Parts(columns, scaler, m, activations, output, precision, document["training"].of(dict))


def _layer_document(model: Parts, layer: int) -> dict[str, Any]:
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
    layers, known = listed.items(), PRECISIONS[precision].forward
    sizes = checked_sizes([width, *(layer["outputs"].integer(1) for layer in layers)])
    w, b, activations = array("d"), array("d"), []
    for layer, n_in, n_out in zip(layers, sizes, sizes[1:]):
        if layer["inputs"].integer() != n_in:
            raise layer["inputs"].error(f"must be {n_in}, the width of what comes before it")
        w += layer["w"].finite_buffer(n_in * n_out)
        b += layer["b"].finite_buffer(n_out)
        activations.append([item.choice(known) for item in layer["activations"].items()])
    return network(sizes, w, b), activations


def _read_scaler(scaler: Field, width: int, precision: str) -> Scaler:
    single = precision == "Float32"
    kind = scaler["kind"].choice(["standard"] if single else ["standard", "minmax", "affine"])
    if kind == "standard":
        standard = Standard32 if single else Standard
        return standard(scaler["center"].finite_buffer(width), scaler["scale"].scales(width))
    if kind == "minmax":
        return Range(scaler["lo"].finite_buffer(width), scaler["hi"].finite_buffer(width))
    clip = scaler["clip"].finite_buffer(2 if scaler["clip"].value else 0)
    return Affine(scaler["scale"].finite_buffer(width), scaler["offset"].finite_buffer(width), clip)


def _output_document(output: Output) -> dict[str, Any]:
    if isinstance(output, Anomaly):
        return {"rule": "anomaly", "threshold": to_hex(output.threshold)}
    if isinstance(output, Classes):
        rule = "binary" if isinstance(output, TwoClasses) else "softmax"
        return {"rule": rule, "name": output.name, "labels": list(output.labels)}
    center, scale = hex_list(output.center), hex_list(output.scale)
    return {"rule": "values", "names": list(output.names), "center": center, "scale": scale}


def _read_output(output: Field, width: int, scaler: Scaler, owners: Sequence[str]) -> Output:
    rule = output["rule"].choice(("values", "softmax", "binary", "anomaly"))
    if rule == "values":
        center, scale = output["center"].finite_buffer(width), output["scale"].scales(width)
        return Values(output["names"].texts(width), center, scale)
    if rule == "softmax":
        kind = Classes32 if isinstance(scaler, Standard32) else Classes
        return kind(output["name"].text(), _read_labels(output["labels"], width))
    if rule == "binary":
        if width != 1:
            raise output["rule"].error("is binary, which needs a last layer of one output")
        return TwoClasses(output["name"].text(), _read_labels(output["labels"], 2))
    if not isinstance(scaler, Range) or width != len(owners):
        raise output["rule"].error("is anomaly, which needs minmax scaling and an autoencoder")
    return Anomaly(output["threshold"].finite(), scaler, owners)


def _read_labels(labels: Field, count: int) -> list[Any]:
    for item in labels.items(count):
        if not (isinstance(item.value, (int, float)) and isfinite(item.value)):
            item.text()
    return labels.of(list)
