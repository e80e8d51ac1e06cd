"""Between the protocol's hex floats and NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Json = dict[str, Any]
Array = NDArray[np.float64]


def from_hex(floats: list[str]) -> Array:
    return np.frombuffer(bytes.fromhex("".join(floats)), ">f8").astype(np.float64)


def scalar(digits: str) -> float:
    return float(from_hex([digits])[0])


def to_hex(*arrays: ArrayLike) -> list[str]:
    """The arrays end to end, each in row-major order."""
    digits = b"".join(np.asarray(array, ">f8").tobytes() for array in arrays).hex()
    return [digits[k : k + 16] for k in range(0, len(digits), 16)]


def layers(given: Json) -> Iterator[tuple[Array, Array]]:
    """Each layer's weights, as outputs × inputs, and its biases."""
    w, b, sizes = from_hex(given["w"]), from_hex(given["b"]), given["sizes"]
    for n_in, n_out in zip(sizes, sizes[1:]):
        yield w[: n_out * n_in].reshape(n_out, n_in), b[:n_out]
        w, b = w[n_out * n_in :], b[n_out:]


def rows(given: Json, key: str) -> Array:
    return from_hex(given[key]).reshape(given["n"], -1)


def batches(order: list[int], size: int) -> list[list[int]]:
    return [order[start : start + size] for start in range(0, len(order), size)]
