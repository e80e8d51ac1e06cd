"""Opening any file that refmlp or NURL saves."""

from __future__ import annotations

from typing import Union

from ..checks import show
from ..classifier import checkpoint
from ..classifier.fitted import FittedClassifier
from ..documents import Field
from ..engine.design import relu_layers
from ..engine.network import Mlp, is_finite
from ..errors import FormatError
from ..files import Path, read_document
from ..regressor.files import read_minmax, read_mlp
from ..regressor.scaler import MinMax
from ..tables.columns import Column
from ..tables.rows import numbered
from . import file
from .model import Model
from .outputs import Classes, Classes32, Values
from .scalers import Standard, Standard32, unscaled

Saved = Union[Model, FittedClassifier, Mlp, MinMax]


def load(path: Path) -> Model:
    """The model in a model file, a classifier's checkpoint or NURL's network file."""
    return read_document(path, lambda document: _as_model(_read_saved(document)))


def load_saved(path: Path) -> Saved:
    """Whatever the file holds, as it stands."""
    return read_document(path, _read_saved)


def _read_saved(document: Field) -> Saved:
    name = document["format"].value if "format" in document else None
    if name == file.FORMAT:
        return Model(**vars(file.read_parts(document)))
    if name == checkpoint.FORMAT:
        return FittedClassifier(checkpoint.read_checkpoint(document))
    if "sizes" in document:
        return read_mlp(document)
    if "n_cols" in document:
        return read_minmax(document)
    raise FormatError("not a model file" + (f": its format is {show(name)}" if name else ""))


def _as_model(saved: Saved) -> Model:
    if isinstance(saved, MinMax):
        raise FormatError("this is a scaler, not a model")
    if isinstance(saved, FittedClassifier):
        return from_classifier(saved)
    return saved if isinstance(saved, Model) else _from_mlp(saved)


def from_classifier(fitted: FittedClassifier) -> Model:
    record, single = fitted.record, fitted.precision() == "Float32"
    stages = record.topology.stages_by_layer()
    return Model(
        columns=record.schema.columns,
        scaler=(Standard32 if single else Standard)(record.scaling.center, record.scaling.scale),
        network=record.outcome.state.network,
        activations=[
            [stage.kind for stage in after if stage.kind != "dropout"] for after in stages
        ],
        output=(Classes32 if single else Classes)(record.schema.target, record.schema.classes),
        precision=fitted.precision(),
        training={"source": "a classifier's checkpoint"},
    )


def _from_mlp(m: Mlp) -> Model:
    if not is_finite(m):
        raise FormatError("a weight or bias is not finite")
    d, same = m.sizes[0], unscaled(m.sizes[-1])
    columns = [Column(name) for name in numbered("x", d)]
    output = Values(numbered("y", m.sizes[-1]), same.center, same.scale)
    origin = {"source": "NURL's network file"}
    return Model(columns, unscaled(d), m, relu_layers(m.n_layers), output, training=origin)
