"""The files that are not model files: a classifier's checkpoint, and NURL's two."""

from __future__ import annotations

from typing import Union

from ...checks import show
from ...documents import Field
from ...errors import FormatError
from ...spec.mlp import MinMax, Mlp, is_finite, read_minmax, read_mlp
from ...tables.columns import Column
from ...tables.rows import numbered
from ..features import no_scaling, scaled_columns
from ..model import Model, relu_layers, values_rule
from . import checkpoint

Saved = Union[Model, Mlp, MinMax]


def read_other(document: Field) -> Saved:
    name = document["format"].value if "format" in document else None
    if name == checkpoint.FORMAT:
        return checkpoint.read_checkpoint(document)
    if "sizes" in document:
        return read_mlp(document.value)
    if "n_cols" in document:
        return read_minmax(document.value)
    raise FormatError("not a model file" + (f": its format is {show(name)}" if name else ""))


def as_model(saved: Saved) -> Model:
    if isinstance(saved, Model):
        return saved
    if isinstance(saved, MinMax):
        raise FormatError("this is a scaler, not a model")
    if not is_finite(saved):
        raise FormatError("a weight or bias is not finite")
    d, dout = saved.sizes[0], saved.sizes[-1]
    columns = scaled_columns([Column(name, ()) for name in numbered("x", d)], no_scaling(d))
    output = values_rule(numbered("y", dout), no_scaling(dout))
    origin = {"source": "NURL's network file"}
    return Model(columns, saved, relu_layers(saved), output, training=origin)
