"""Dense layers as an importer collects them."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from ...runtime import Floats
from ...spec.bits import all_finite
from ...spec.shapes import parameter_counts
from ..model import Weights


class Layer(NamedTuple):
    units: Sequence[Floats]  # each one's weights
    biases: Floats
    activations: tuple[str, ...] = ()


def weights_of(layers: Sequence[Layer]) -> Weights:
    sizes = [len(layers[0].units[0]), *(len(layer.units) for layer in layers)]
    parameter_counts(sizes)  # It refuses a network past the limits.
    w = array("d", chain.from_iterable(unit for layer in layers for unit in layer.units))
    b = array("d", chain.from_iterable(layer.biases for layer in layers))
    if not (all_finite(w) and all_finite(b)):
        raise ValueError("cannot import a network with a weight or bias that is not finite")
    return Weights(sizes, w, b)
