"""A multi-layer perceptron in pure Python whose every bit is specified."""

from . import dataset, ml, nn
from .engine.network import Mlp
from .engine.pool import ParallelContext
from .errors import (
    DivergenceError,
    FloatEnvironmentError,
    FormatError,
    NotFiniteError,
    TableError,
    WorkerError,
)
from .model.loading import load
from .model.model import Model
from .model.sklearn import from_sklearn
from .model.training import train
from .regressor.api import MlpFit, mlp_fit, mlp_mse, mlp_predict, mlp_train
from .regressor.config import MlpCfg, mlp_cfg_default
from .regressor.files import minmax_load, minmax_save, mlp_load, mlp_save
from .regressor.initial import mlp_new
from .regressor.scaler import MinMax, minmax_apply, minmax_fit
from .regressor.training import Epoch, MlpTrain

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
