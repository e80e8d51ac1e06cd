"""Stock PyTorch. Usage: torch_backend.py float64|float32|bfloat16 Adam|AdamW"""

import sys
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn import functional as F

from refmlp.conform import Functions
from refmlp.conform.functions import Activations, Array, Batches, Layers


def network(layers: Layers, activations: Activations, X: Array) -> Array:
    for (W, b), names in zip(layers, activations):
        X = F.linear(X, W.requires_grad_(), b.requires_grad_())
        for name in names:
            X = getattr(torch, name)(X)
    return X


def forward(layers: Layers, X: Array) -> Array:
    return network(layers, [["relu"]] * (len(layers) - 1) + [[]], X)


def gradients(layers: Layers, X: Array, Y: Array) -> tuple[Array, Layers]:
    error = F.mse_loss(forward(layers, X), Y, reduction="sum")
    (error / 2).backward()
    return error, [(W.grad, b.grad) for W, b in layers]


def train(
    layers: Layers, batches: Batches, lr: float, alpha: float
) -> Iterator[tuple[Array, Layers]]:
    parameters = [p for layer in layers for p in layer]
    optimizer = getattr(torch.optim, sys.argv[2])(parameters, lr=lr, weight_decay=alpha)
    for X, Y in batches:
        optimizer.zero_grad()
        loss = F.mse_loss(forward(layers, X), Y)
        loss.backward()
        optimizer.step()
        yield loss.item() * Y.numel(), layers


def classify(layers: Layers, activations: Activations, X: Array) -> tuple[Array, Array, Array]:
    logits = network(layers, activations, X)
    return logits, logits.softmax(1), logits.argmax(1)


def classifier_gradients(
    layers: Layers, activations: Activations, X: Array, labels: list[int], objective: str
) -> Any:
    logits, labels = network(layers, activations, X), torch.tensor(labels)
    if objective == "cross_entropy":
        loss = F.cross_entropy(logits, labels, reduction="sum")
    else:
        loss = (logits.softmax(1) - F.one_hot(labels, logits.shape[1])).square().mean(1).sum()
    loss.backward()
    return loss, [(W.grad, b.grad) for W, b in layers]


Functions(
    forward=forward,
    mse=lambda layers, X, Y: F.mse_loss(forward(layers, X), Y),
    gradients=gradients,
    train=train,
    classify=classify,
    classifier_gradients=classifier_gradients,
    array=lambda values: torch.tensor(values, dtype=getattr(torch, sys.argv[1])),
).serve()
