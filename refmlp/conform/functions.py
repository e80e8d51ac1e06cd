"""A backend made of a few plain functions on arrays, with no hex and no protocol."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..floats import from_hex, from_hex_list, hex_list, to_hex
from ..spec.classifier import add_up
from .cases import Json, suits_close
from .check import check
from .kit import vectors
from .protocol import Unsupported, serve
from .report import Report

Function = Callable[..., Any]
Array = Any  # of the backend's own kind
Layers = list[tuple[Array, Array]]
Activations = list[list[str]]
Batches = Sequence[tuple[Array, Array]]
# The function that each operation needs.
NEEDS = {
    "predict": "forward",
    "mse": "mse",
    "gradients": "gradients",
    "steps": "train",
    "layers": "trace",
    "dense_predict": "classify",
    "dense_gradients": "classifier_gradients",
}


@dataclass(frozen=True)
class Functions:
    """Give any of them. docs/frameworks.md says what each takes and returns.

    `layers` is a list of (W, b), where W has a row for each unit. `array` turns nested lists into
    the backend's own arrays. A function may return lists, or anything that has `tolist`.
    """

    forward: Function | None = None
    mse: Function | None = None
    gradients: Function | None = None
    train: Function | None = None
    trace: Function | None = None
    classify: Function | None = None
    classifier_gradients: Function | None = None
    array: Function = list

    def check(self, **options: Any) -> Report:
        """As `check`, but under close, and on the cases that these functions can answer."""
        cases = options.pop("cases", None) or vectors()
        ours = [case for case in cases if getattr(self, NEEDS.get(case.op, ""), None)]
        return check(self, **{"profile": "close", **options, "cases": ours})

    def serve(self) -> None:
        serve(self, sys.stdin.buffer, sys.stdout.buffer)

    def __call__(self, op: str, given: Json) -> Json:
        function = getattr(self, NEEDS.get(op, ""), None)
        if function is None or not suits_close(op, given) or given.get("adam"):
            raise Unsupported(f"no function answers this `{op}`")
        sizes, n = given["sizes"], given["n"]
        layers, X = self._arrays(_layers(given)), self.array(_rows(given["X"], sizes[0]))
        if op == "predict":
            return {"outputs": hex_list(_flat(function(layers, X), n, sizes[-1]))}
        if op == "steps":
            return {"steps": list(self._steps(function, given))}
        if op == "dense_predict":
            return _classified(function(layers, _activations(given), X), n, sizes[-1])
        if op == "dense_gradients":
            rest = _activations(given), X, given["labels"], given["objective"]
            return _loss_and_sums("loss", function(layers, *rest), sizes)
        result = function(layers, X, self.array(_rows(given["Y"], sizes[-1])))
        if op == "gradients":
            return _loss_and_sums("squared_error", result, sizes)
        return {"mse": to_hex(*_flat(result))} if op == "mse" else _traced(result, n, sizes[1:])

    def _arrays(self, pairs: Sequence[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
        return [(self.array(first), self.array(second)) for first, second in pairs]

    def _steps(self, train: Function, given: Json) -> Iterator[Json]:
        sizes, size = given["sizes"], given["batch"]
        X, Y = _rows(given["X"], sizes[0]), _rows(given["Y"], sizes[-1])
        cuts = [
            (k, order[k : k + size])
            for order in given["orders"]
            for k in range(0, len(order), size)
        ]
        batches = self._arrays([([X[r] for r in rows], [Y[r] for r in rows]) for _, rows in cuts])
        rates = from_hex(given["lr"]), from_hex(given["alpha"])
        results, total = train(self._arrays(_layers(given)), batches, *rates), 0.0
        for k, (error, after) in enumerate(results):
            total = add_up(_flat(error), float, total if cuts[k][0] else 0.0)
            yield {"step": k + 1, "squared_error": to_hex(total), **_buffers("", after, sizes)}


def _rows(digits: Sequence[str], width: int) -> list[list[float]]:
    values = from_hex_list(digits).tolist()
    return [values[start : start + width] for start in range(0, len(values), width)]


def _layers(given: Json) -> list[tuple[Any, Any]]:
    layers, w, b = [], given["w"], given["b"]
    for n_in, n_out in zip(given["sizes"], given["sizes"][1:]):
        layers.append((_rows(w[: n_in * n_out], n_in), _rows(b[:n_out], n_out)[0]))
        w, b = w[n_in * n_out :], b[n_out:]
    return layers


def _activations(given: Json) -> list[list[str]]:
    text = " ".join(stage["kind"] for stage in given["stages"])
    return [kinds.split() for kinds in text.split("dense")[1:]]


def _flat(value: Any, *shape: int) -> list[float]:
    """The shape must be right, or a transposed result could pass. An axis of 1 may be missing."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, (int, float)) and shape in ((), (1,)):
        return [float(value)]
    if not (shape and isinstance(value, Sequence) and len(value) == shape[0]):
        found = f"{len(value)} entries" if isinstance(value, Sequence) else repr(value)
        wanted = " × ".join(map(str, shape)) or "one number"
        raise ValueError(f"a function returned {found} where {wanted} should be")
    if len(shape) == 1 and all(type(x) is float for x in value):
        return list(value)
    return [x for item in value for x in _flat(item, *shape[1:])]


def _buffers(prefix: str, layers: Any, sizes: Sequence[int]) -> Json:
    pairs = list(layers)
    if len(pairs) != len(sizes) - 1:
        raise ValueError(f"a function returned {len(pairs)} layers, not {len(sizes) - 1}")
    w = (_flat(W, n_out, n_in) for (W, _), n_in, n_out in zip(pairs, sizes, sizes[1:]))
    b = (_flat(b, n_out) for (_, b), n_out in zip(pairs, sizes[1:]))
    return {
        prefix + key: hex_list(x for part in parts for x in part)
        for key, parts in zip("wb", (w, b))
    }


def _loss_and_sums(key: str, result: Any, sizes: Sequence[int]) -> Json:
    loss, sums = result
    return {key: to_hex(*_flat(loss)), **_buffers("g", sums, sizes)}


def _classified(result: Any, n: int, classes: int) -> Json:
    logits, probabilities, predicted = result
    return {
        "logits": hex_list(_flat(logits, n, classes)),
        "probabilities": hex_list(_flat(probabilities, n, classes)),
        "classes": [int(k) if k.is_integer() else k for k in _flat(predicted, n)],
    }


def _traced(result: Any, n: int, widths: Sequence[int]) -> Json:
    forward, backward = (
        [{"layer": k, key: hex_list(_flat(x, n, widths[k]))} for k, x in enumerate(values)]
        for key, values in zip(("activations", "deltas"), result)
    )
    return {"forward": forward, "backward": backward[::-1]}
