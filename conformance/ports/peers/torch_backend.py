"""PyTorch's autograd and its own Adam as a backend for the profile "close"."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable
from math import sqrt

import torch
from arrays import Json, batches, layers, rows, scalar, to_hex

from refmlp.conform import Unsupported, serve

OPERATIONS = ("predict", "mse", "gradients", "steps", "dense_predict", "dense_gradients")


def tensor_hex(tensors: Iterable[torch.Tensor | None]) -> list[str]:
    return to_hex(*(t.detach().numpy() for t in tensors if t is not None))


class Backend:
    def __init__(self, dtype: torch.dtype, move_epsilon: bool) -> None:
        self.dtype, self.move_epsilon = dtype, move_epsilon

    def __call__(self, op: str, given: Json) -> Json:
        if op not in OPERATIONS or given.get("adam"):
            raise Unsupported("this adapter covers the close cases, from a fresh optimiser")
        self.w, self.b = (
            [torch.tensor(values, dtype=self.dtype, requires_grad=True) for values in part]
            for part in zip(*layers(given))
        )
        X = torch.tensor(rows(given, "X"), dtype=self.dtype)
        if op.startswith("dense_"):
            return self.classify(given, X)
        if op == "predict":
            return {"outputs": tensor_hex([self.forward(X)])}
        Y = torch.tensor(rows(given, "Y"), dtype=self.dtype)
        if op == "mse":
            return {"mse": tensor_hex([torch.nn.functional.mse_loss(self.forward(X), Y)])[0]}
        if op == "steps":
            return self.steps(given, X, Y)
        error = self.squared_error(X, Y)
        (error / 2).backward()
        return {"squared_error": tensor_hex([error])[0], **self.gradient_sums()}

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        for layer, (w, b) in enumerate(zip(self.w, self.b)):
            values = torch.nn.functional.linear(values.relu() if layer else values, w, b)
        return values

    def classify(self, given: Json, values: torch.Tensor) -> Json:
        parameters = zip(self.w, self.b)
        for stage in given["stages"]:
            if stage["kind"] == "dropout":
                raise Unsupported("PyTorch draws its own dropout masks")
            if stage["kind"] == "dense":
                values = torch.nn.functional.linear(values, *next(parameters))
            else:
                values = getattr(torch, stage["kind"])(values)
        probabilities = values.softmax(1)
        if "labels" not in given:
            floats = {"logits": tensor_hex([values]), "probabilities": tensor_hex([probabilities])}
            return {**floats, "classes": values.argmax(1).tolist()}
        labels = torch.tensor(given["labels"])
        if given["objective"] == "cross_entropy":
            loss = torch.nn.functional.cross_entropy(values, labels, reduction="sum")
        else:
            one_hot = torch.nn.functional.one_hot(labels, values.shape[1])
            loss = (probabilities - one_hot).square().mean(1).sum()
        loss.backward()
        return {"loss": tensor_hex([loss])[0], **self.gradient_sums()}

    def squared_error(self, X: torch.Tensor, Y: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.mse_loss(self.forward(X), Y, reduction="sum")

    def gradient_sums(self) -> Json:
        return {"gw": tensor_hex(w.grad for w in self.w), "gb": tensor_hex(b.grad for b in self.b)}

    def steps(self, given: Json, X: torch.Tensor, Y: torch.Tensor) -> Json:
        optimizer = torch.optim.Adam([*self.w, *self.b], lr=scalar(given["lr"]))
        records: list[Json] = []
        for order in given["orders"]:
            total = 0.0
            for batch in batches(order, given["batch"]):
                t = len(records) + 1
                if self.move_epsilon:
                    optimizer.param_groups[0]["eps"] = 1e-8 / sqrt(1 - 0.999**t)
                error = self.squared_error(X[batch], Y[batch])
                penalty = scalar(given["alpha"]) * sum(w.square().sum() for w in self.w)
                optimizer.zero_grad()
                ((error + penalty) / (2 * len(batch))).backward()
                optimizer.step()
                total += error.item()
                w, b = tensor_hex(self.w), tensor_hex(self.b)
                records.append({"step": t, "squared_error": to_hex(total)[0], "w": w, "b": b})
        return {"steps": records}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("precision", choices=["double", "single"])
    parser.add_argument("--move-epsilon", action="store_true", help="put ε where refmlp has it")
    arguments = parser.parse_args()
    dtype = torch.float64 if arguments.precision == "double" else torch.float32
    serve(Backend(dtype, arguments.move_epsilon), sys.stdin.buffer, sys.stdout.buffer)
