"""A model as one Python file. Its functions are refmlp's own, copied, so the bits are the same."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from ..engine.arithmetic import PRECISIONS
from ..engine.network import layer_spans
from . import standalone
from .excerpt import excerpt
from .file import Parts
from .outputs import Classes

HEADER = '''"""A trained model, exported by refmlp. It needs only Python 3.9 or later.

Call predict(rows). A row is a dict by column name, or a list in the order of COLUMNS.
The order of every operation matters: changing one changes the last bits of the results.
"""
'''
PREDICT = '''
def predict(rows):
    """For each row: a list of target values, a label, or a (score, flag, column) verdict."""
    return run(rows, COLUMNS, SCALER, LAYERS, OUTPUT.read)
'''
PROBABILITIES = '''

def probabilities(rows):
    """For each row, the probability of each of OUTPUT.labels."""
    return run(rows, COLUMNS, SCALER, LAYERS, OUTPUT.probabilities)
'''


def python_source(model: Parts) -> str:
    needed: list[Any] = [standalone.run]
    constants = {
        "COLUMNS": model.columns,
        "SCALER": model.scaler,
        "OUTPUT": model.output,
        "LAYERS": [_layer(model, layer) for layer in range(model.network.n_layers)],
    }
    data = [f"{name} = {_literal(value, '', needed)}\n" for name, value in constants.items()]
    entry = PREDICT + (PROBABILITIES if isinstance(model.output, Classes) else "")
    return "\n".join([HEADER, excerpt(needed), entry, "", *data])


def _layer(model: Parts, layer: int) -> dict[str, Any]:
    m, n_in = model.network, model.network.sizes[layer]
    weights, biases = layer_spans(m, layer)
    return {
        "unit": standalone.dense32 if model.precision == "Float32" else standalone.dense,
        "activations": [
            PRECISIONS[model.precision].forward[name] for name in model.activations[layer]
        ],
        "biases": m.b[biases],
        "weights": [m.w[k : k + n_in] for k in range(weights.start, weights.stop, n_in)],
    }


def _literal(value: Any, indent: str, needed: list[Any]) -> str:
    """Source for a value, noting the functions and classes that it names.

    Text only ever goes through repr, which is what keeps a column's name from becoming code.
    """
    inner = indent + "    "

    def block(opening: str, items: Sequence[tuple[str, Any]], closing: str) -> str:
        parts = [prefix + _literal(item, inner, needed) for prefix, item in items]
        line = opening + ", ".join(parts) + closing
        if len(inner + line) <= 88 and "\n" not in line:
            return line
        if all(isinstance(item, float) for _, item in items):
            parts = [
                part.rstrip(",")
                for part in textwrap.wrap(", ".join(parts), 99 - len(inner), break_on_hyphens=False)
            ]
        return f"{opening}\n" + "".join(f"{inner}{part},\n" for part in parts) + indent + closing

    if isinstance(value, (str, int, float)):
        return repr(value)
    if callable(value):
        needed.append(value)
        return str(value.__name__)
    if is_dataclass(value):
        named = [(f"{field.name}=", getattr(value, field.name)) for field in fields(value)]
        return block(_literal(type(value), indent, needed) + "(", named, ")")
    if isinstance(value, dict):
        return block("{", [(f"{key!r}: ", item) for key, item in value.items()], "}")
    return block("[", [("", item) for item in value], "]")
