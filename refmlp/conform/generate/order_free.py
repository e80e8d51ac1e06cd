"""From a network and rows of ±1 to a case in which every order of summation gives the same bits."""

from __future__ import annotations

from math import ldexp

from ...floats import from_hex_list, hex_list
from ..cases import Json
from ..oracle import answer
from .noise import Noise


def adjusted(given: Json, shape: Json, noise: Noise) -> Json:
    if key := shape.get("fine"):
        factor = 1.0 + ldexp(1.0, 1 - shape["bits"])
        given = {**given, key: hex_list(x * factor for x in from_hex_list(given[key]))}
    if offset := shape.get("offset"):
        count = given["sizes"][-1]
        raised = hex_list(x + offset for x in from_hex_list(given["b"][-count:]))
        given = {**given, "b": given["b"][:-count] + raised}
    if shape.get("decided"):
        given = _decided(given)
    if "Y" in given:  # Targets are a small integer from the outputs, so that deltas stay small.
        outputs = from_hex_list(answer("predict", given, "auto")["outputs"])
        gaps = ((-2.0, -1.0, 1.0, 3.0)[k] for k in noise.below(len(outputs), 4))
        given = {**given, "Y": hex_list(y + gap for y, gap in zip(outputs, gaps))}
    return given


def _decided(given: Json) -> Json:
    """Logit j is 1,024 × j more than a multiple of 1,024 × the classes, so no two are nearer."""
    *_, width, classes = given["sizes"]
    w, scale = from_hex_list(given["w"][-width * classes :]), ldexp(1024.0, classes.bit_length())
    return {
        **given,
        "w": given["w"][: -len(w)] + hex_list(x * scale for x in w),
        "b": given["b"][:-classes] + hex_list(1024.0 * j for j in range(classes)),
    }
