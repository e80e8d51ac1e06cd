"""A multi-layer perceptron in pure Python whose every bit is specified."""

from . import dataset, ml, nn
from .engine.pool import ParallelContext
from .errors import (
    DivergenceError,
    FloatEnvironmentError,
    FormatError,
    NotFiniteError,
    TableError,
    WorkerError,
)
from .model.formats.loading import load, loads
from .model.importers.sklearn import from_sklearn
from .model.model import Model
from .model.training.door import train
from .nurl import (
    Epoch,
    minmax_apply,
    minmax_fit,
    minmax_load,
    minmax_save,
    mlp_fit,
    mlp_load,
    mlp_mse,
    mlp_new,
    mlp_predict,
    mlp_save,
    mlp_train,
)
from .spec.mlp import MinMax, Mlp, MlpCfg, MlpFit, MlpTrain, mlp_cfg_default

__version__ = "0.1.0"

__all__ = [
    "DivergenceError",
    "Epoch",
    "FloatEnvironmentError",
    "FormatError",
    "MinMax",
    "Mlp",
    "MlpCfg",
    "MlpFit",
    "MlpTrain",
    "Model",
    "NotFiniteError",
    "ParallelContext",
    "TableError",
    "WorkerError",
    "dataset",
    "from_sklearn",
    "load",
    "loads",
    "minmax_apply",
    "minmax_fit",
    "minmax_load",
    "minmax_save",
    "ml",
    "mlp_cfg_default",
    "mlp_fit",
    "mlp_load",
    "mlp_mse",
    "mlp_new",
    "mlp_predict",
    "mlp_save",
    "mlp_train",
    "nn",
    "train",
]
