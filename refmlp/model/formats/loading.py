"""Opening any file that refmlp or NURL saves."""

from __future__ import annotations

from typing import Union

from ...checks import show
from ...documents import Field
from ...errors import FormatError
from ...files import Path, read_document
from ...spec.mlp import MinMax, Mlp, is_finite, read_minmax, read_mlp
from ...tables.columns import Column
from ...tables.rows import numbered
from ..features import no_scaling, scaled_columns
from ..model import Model, relu_layers, values_rule
from . import checkpoint, model_file

Saved = Union[Model, Mlp, MinMax]


def load(path: Path) -> Model:
    """The model in a model file, a classifier's checkpoint or NURL's network file."""
    return read_document(path, lambda document: _as_model(_read_saved(document)))


def load_saved(path: Path) -> Saved:
    """Whatever the file holds, as it stands."""
    return read_document(path, _read_saved)


def _read_saved(document: Field) -> Saved:
    name = document["format"].value if "format" in document else None
    if name == model_file.FORMAT:
        return model_file.read_model(document)
    if name == checkpoint.FORMAT:
        return checkpoint.read_checkpoint(document)
    if "sizes" in document:
        return read_mlp(document.value)
    if "n_cols" in document:
        return read_minmax(document.value)
    raise FormatError("not a model file" + (f": its format is {show(name)}" if name else ""))


def _as_model(saved: Saved) -> Model:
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
