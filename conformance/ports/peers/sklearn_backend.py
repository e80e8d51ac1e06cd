"""scikit-learn's MLPRegressor as a backend for the profile "close", through its public calls."""

from __future__ import annotations

import sys
import warnings
from typing import Any

import numpy as np
from arrays import Array, Json, batches, layers, rows, scalar, to_hex
from sklearn.neural_network import MLPRegressor

from refmlp.conform import Unsupported, serve


def regressor(given: Json, **settings: Any) -> MLPRegressor:
    """A regressor with the case's weights, whose optimiser has not yet taken a step."""
    sizes = given["sizes"]
    model = MLPRegressor(
        hidden_layer_sizes=sizes[1:-1], shuffle=False, batch_size=1 << 30, **settings
    )
    # Only fitting creates the layers, and that takes a step. Dropping the optimiser forgets it.
    model.partial_fit(np.zeros((1, sizes[0])), np.zeros((1, sizes[-1])))
    del model._optimizer
    model.coefs_ = [w.T.copy() for w, _ in layers(given)]  # It keeps inputs × outputs.
    model.intercepts_ = [b.copy() for _, b in layers(given)]
    return model


def squared_error(model: MLPRegressor, X: Array, Y: Array) -> float:
    return float(((model.predict(X).reshape(Y.shape) - Y) ** 2).sum())


def gradients(given: Json) -> Json:
    """Plain gradient descent at the rate n moves each parameter by its gradient sum."""
    X, Y = rows(given, "X"), rows(given, "Y")
    model = regressor(given, solver="sgd", momentum=0, alpha=0, learning_rate_init=len(X))
    error = squared_error(model, X, Y)
    model.partial_fit(X, Y)
    return {
        "squared_error": to_hex(error)[0],
        "gw": to_hex(*(w - after.T for (w, _), after in zip(layers(given), model.coefs_))),
        "gb": to_hex(*(b - after for (_, b), after in zip(layers(given), model.intercepts_))),
    }


def steps(given: Json) -> Json:
    X, Y = rows(given, "X"), rows(given, "Y")
    model = regressor(given, alpha=scalar(given["alpha"]), learning_rate_init=scalar(given["lr"]))
    records: list[Json] = []
    for order in given["orders"]:
        total = 0.0
        for batch in batches(order, given["batch"]):
            total += squared_error(model, X[batch], Y[batch])
            model.partial_fit(X[batch], Y[batch])
            w, b = to_hex(*(coef.T for coef in model.coefs_)), to_hex(*model.intercepts_)
            records.append(
                {"step": len(records) + 1, "squared_error": to_hex(total)[0], "w": w, "b": b}
            )
    return {"steps": records}


def answer(op: str, given: Json) -> Json:
    if op == "predict":
        return {"outputs": to_hex(regressor(given).predict(rows(given, "X")))}
    if op == "mse":
        Y = rows(given, "Y")
        return {"mse": to_hex(squared_error(regressor(given), rows(given, "X"), Y) / Y.size)[0]}
    if op == "gradients":
        return gradients(given)
    if op == "steps" and given["adam"] is None:
        return steps(given)
    raise Unsupported("this adapter covers the regressor's close cases, from a fresh optimiser")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # about the batch size, and about columns of one target
    serve(answer, sys.stdin.buffer, sys.stdout.buffer)
