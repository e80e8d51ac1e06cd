"""Importing a fitted scikit-learn model, by its public attributes and without scikit-learn."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any

from .. import checks
from ..engine.network import Mlp, checked_sizes, network
from ..tables.columns import Column
from ..tables.rows import numbered, table_of
from .model import Model
from .outputs import Classes, Output, TwoClasses, Values
from .scalers import Affine, Scaler, Standard, unscaled

# Softmax is an output rule here, and not an activation.
ACTIVATIONS = {
    "identity": [],
    "softmax": [],
    "relu": ["relu"],
    "tanh": ["tanh"],
    "logistic": ["sigmoid"],
    "exp": ["exp"],
}
SUPPORTED = (
    "an MLPRegressor or MLPClassifier, "
    "alone or in a Pipeline after one StandardScaler or MinMaxScaler"
)


def from_sklearn(
    estimator: Any, columns: Sequence[str] | None = None, target: str | Sequence[str] | None = None
) -> Model:
    """`columns` names the features, if the fit did not. `target` names the outputs."""
    *before, mlp = _steps(estimator)
    if _kind(mlp) not in ("MLPRegressor", "MLPClassifier"):
        raise TypeError(f"cannot import {_kind(mlp)}; refmlp takes {SUPPORTED}")
    for position, step in enumerate(before):
        if position > 0 or _kind(step) not in ("StandardScaler", "MinMaxScaler"):
            raise TypeError(f"cannot import the step {_kind(step)}; refmlp takes {SUPPORTED}")
    for step in (*before, mlp):
        if not hasattr(step, "n_features_in_"):
            raise ValueError(f"the {_kind(step)} is not fitted")

    m = _network(mlp)
    hidden, last = (
        ACTIVATIONS[checks.choice(name, getattr(mlp, name), ACTIVATIONS)]
        for name in ("activation", "out_activation_")
    )
    return Model(
        columns=_columns([*before, mlp][0], columns, m.sizes[0]),
        scaler=_scaler(before[0], m.sizes[0]) if before else unscaled(m.sizes[0]),
        network=m,
        activations=[hidden] * (m.n_layers - 1) + [last],
        output=_output(mlp, m.sizes[-1], target),
        training={"source": "scikit-learn's " + " and ".join(map(_kind, (*before, mlp)))},
    )


def _kind(step: Any) -> str:
    """The exact class. A subclass may predict in its own way, so it keeps its full name."""
    kind = type(step)
    ours = kind.__module__.split(".")[0] == "sklearn"
    return kind.__name__ if ours else f"{kind.__module__}.{kind.__name__}"


def _steps(estimator: Any) -> list[Any]:
    if _kind(estimator) != "Pipeline":
        return [estimator]
    steps = [step for _, step in estimator.steps if step is not None and step != "passthrough"]
    return steps or [estimator]


def _network(mlp: Any) -> Mlp:
    sizes = checked_sizes([len(mlp.coefs_[0]), *map(len, mlp.intercepts_)])
    w, b = array("d"), array("d")
    for layer, (n_in, n_out) in enumerate(zip(sizes, sizes[1:])):
        # scikit-learn keeps inputs × outputs.
        for unit in zip(*checks.rows(f"coefs_[{layer}]", mlp.coefs_[layer], n_out, n_in)):
            w.extend(unit)
        b += checks.matrix(f"intercepts_[{layer}]", mlp.intercepts_[layer], 1, n_out)
    return network(sizes, w, b)


def _columns(first_step: Any, given: Sequence[str] | None, width: int) -> list[Column]:
    seen = list(getattr(first_step, "feature_names_in_", []))
    names = _names("columns", (seen or numbered("x", width)) if given is None else given, width)
    places = {name: k for k, name in enumerate(seen)}
    for k, name in enumerate(names):
        if places.get(name, k) != k:
            raise ValueError(
                f"columns has {checks.show(name)} at {k}, but the fit had it at {places[name]}; "
                "keep the fit's order, or leave columns out"
            )
    return [Column(name) for name in names]


def _scaler(step: Any, width: int) -> Scaler:
    def vector(name: str) -> Sequence[float]:
        return checks.matrix(name, getattr(step, name), 1, width)

    if _kind(step) == "MinMaxScaler":
        clip = checks.matrix("feature_range", step.feature_range, 1, 2) if step.clip else []
        return Affine(vector("scale_"), vector("min_"), clip)
    # It can hold a mean that it does not subtract.
    same = unscaled(width)
    center = vector("mean_") if step.with_mean else same.center
    return Standard(center, vector("scale_") if step.with_std else same.scale)


def _output(mlp: Any, width: int, target: str | Sequence[str] | None) -> Output:
    if _kind(mlp) == "MLPRegressor":
        same, unnamed = unscaled(width), ["y"] if width == 1 else numbered("y", width)
        return Values(
            _names("target", unnamed if target is None else target, width), same.center, same.scale
        )
    (name,), labels = (
        _names("target", "label" if target is None else target, 1),
        mlp.classes_.tolist(),
    )
    if mlp.out_activation_ == "logistic" and width > 1:
        raise ValueError("cannot import a multi-label MLPClassifier: a row has one class here")
    if len(labels) < 2 or not all(isinstance(label, (str, int, float)) for label in labels):
        raise ValueError(
            f"cannot import the classes {checks.show_all(labels)}: "
            "two or more texts or numbers are needed"
        )
    return (TwoClasses if width == 1 else Classes)(name, labels)


def _names(what: str, given: Any, count: int) -> list[str]:
    names = checks.names(what, given)
    if len(names) != count:
        raise ValueError(f"{what} has {len(names)} names, but the estimator needs {count}")
    return table_of([], names, names).names  # It refuses a repeated name.
