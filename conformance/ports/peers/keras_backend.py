"""Stock Keras, for predictions and training. Usage: keras_backend.py float64|float32"""

import sys
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from refmlp.conform import Functions
from refmlp.conform.functions import Activations, Array, Batches, Layers

keras.config.set_floatx(sys.argv[1])
keras.config.set_dtype_policy(sys.argv[1])


def network(layers: Layers, activations: Any = None, alpha: float = 0.0) -> Any:
    model = keras.Sequential([keras.Input(layers[0][0].shape[1:])])
    for (W, b), names in zip(layers, activations or [["relu"]] * (len(layers) - 1) + [[]]):
        model.add(
            dense := keras.layers.Dense(len(b), kernel_regularizer=keras.regularizers.L2(alpha))
        )
        dense.set_weights([W.T, b])
        for name in names:
            model.add(keras.layers.Activation(name))
    return model


def train(
    layers: Layers, batches: Batches, lr: float, alpha: float
) -> Iterator[tuple[Array, Layers]]:
    model = network(layers, alpha=alpha)
    model.compile(keras.optimizers.Adam(lr), "mse")
    for X, Y in batches:
        error = np.square(model.predict_on_batch(X) - Y).sum()
        model.train_on_batch(X, Y)
        weights = model.get_weights()
        yield error, [(W.T, b) for W, b in zip(weights[::2], weights[1::2])]


def classify(layers: Layers, activations: Activations, X: Array) -> tuple[Array, Array, Array]:
    logits = network(layers, activations)(X)
    return logits, keras.ops.softmax(logits), keras.ops.argmax(logits, 1)


Functions(
    forward=lambda layers, X: network(layers).predict_on_batch(X),
    train=train,
    classify=classify,
    array=lambda values: np.array(values, sys.argv[1]),
).serve()
