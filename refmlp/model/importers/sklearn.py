"""Importing a fitted scikit-learn model, by its public attributes and without scikit-learn."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Any

from ... import checks
from ...runtime import Record
from ...spec.mlp import Mlp, network
from ...spec.shapes import parameter_counts
from ...tables.columns import Column
from ...tables.rows import numbered, table_of
from ..features import no_scaling, scaled_columns, standard
from ..model import Model, class_rule, values_rule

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
    scaling = _scaler(before[0], m.sizes[0]) if before else [no_scaling(m.sizes[0])]
    return Model(
        columns=scaled_columns(_columns([*before, mlp][0], columns, m.sizes[0]), *scaling),
        weights=m,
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
    sizes = [len(mlp.coefs_[0]), *map(len, mlp.intercepts_)]
    parameter_counts(sizes)  # It refuses a network past the limits.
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
    return [Column(name, ()) for name in names]


def _scaler(step: Any, width: int) -> list[Record]:
    def vector(name: str) -> Sequence[float]:
        return checks.matrix(name, getattr(step, name), 1, width)

    if _kind(step) == "MinMaxScaler":
        steps: list[Record] = [
            {"op": "affine", "scale": vector("scale_"), "offset": vector("min_")}
        ]
        lo, hi = checks.matrix("feature_range", step.feature_range, 1, 2)
        return [*steps, {"op": "clip", "lo": lo, "hi": hi}] if step.clip else steps
    # It can hold a mean that it does not subtract.
    center = vector("mean_") if step.with_mean else [0.0] * width
    return [standard(center, vector("scale_") if step.with_std else [1.0] * width)]


def _output(mlp: Any, width: int, target: str | Sequence[str] | None) -> Record:
    if _kind(mlp) == "MLPRegressor":
        unnamed = ["y"] if width == 1 else numbered("y", width)
        names = _names("target", unnamed if target is None else target, width)
        return values_rule(names, no_scaling(width))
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
    return class_rule(name, labels, "binary" if width == 1 else "softmax")


def _names(what: str, given: Any, count: int) -> list[str]:
    names = checks.names(what, given)
    if len(names) != count:
        raise ValueError(f"{what} has {len(names)} names, but the estimator needs {count}")
    table_of([], names).find(names)  # It refuses a repeated name.
    return names
