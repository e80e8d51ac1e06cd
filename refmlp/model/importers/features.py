"""What a pipeline makes of a raw row, followed step by step without any data.

A feature is an Input, which depends on one column, or a Mix, which is linear in some Inputs. At
the end the Inputs become the columns' encodings, and the Mixes go into the first layer's weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import isfinite, isnan
from typing import NamedTuple, Union

from ...runtime import Floats, Record, nan
from .layers import Layer

SCALINGS = {"standard": {"center": 0.0, "scale": 1.0}, "affine": {"scale": 1.0, "offset": 0.0}}


class Part(NamedTuple):
    """One of the inputs that a category gives. They share the steps that lead to them."""

    steps: tuple[Record, ...]
    place: int


@dataclass(frozen=True, eq=False)
class Input:
    column: int
    steps: tuple[Record, ...] = ()  # each on one value
    part: Part | None = None  # which comes before the steps

    def then(self, step: Record) -> Input:
        return Input(self.column, (*self.steps, step), self.part)


class Mix(NamedTuple):
    terms: dict[Input, float]
    constant: float = 0.0


Feature = Union[Input, Mix]


def as_mix(feature: Feature) -> Mix:
    return Mix({feature: 1.0}) if isinstance(feature, Input) else feature


def scaled(feature: Feature, op: str, **numbers: float) -> Feature:
    """After the step `standard` or `affine`. A column that had only gaps in training stays a
    gap."""
    if not all(map(isfinite, numbers.values())):
        if not (isinstance(feature, Input) and any(map(isnan, numbers.values()))):
            raise ValueError("cannot import a scaler whose statistics are not finite")
        return feature.then({"op": "recode", "keys": [], "values": [], "other": nan})
    if isinstance(feature, Input):
        return feature.then({"op": op, **{key: [x] for key, x in numbers.items()}})
    terms, scale = feature.terms.items(), numbers["scale"]
    if op == "standard":
        return Mix({x: w / scale for x, w in terms}, (feature.constant - numbers["center"]) / scale)
    return Mix({x: w * scale for x, w in terms}, feature.constant * scale + numbers["offset"])


def combined(weights: Floats, mixes: Sequence[Mix], constant: float = 0.0) -> Mix:
    terms: dict[Input, float] = {}
    for weight, mix in zip(weights, mixes):
        if mix.constant:
            constant += weight * mix.constant
        for x, w in mix.terms.items():
            terms[x] = terms[x] + weight * w if x in terms else weight * w
    return Mix(terms, constant)


def wired(features: Sequence[Feature], first: Layer) -> tuple[dict[int, list[list[Record]]], Layer]:
    """The encodings of each column that is used, and the first layer for the inputs they give."""
    mixes = list(map(as_mix, features))
    inputs = sorted(dict.fromkeys(x for mix in mixes for x in mix.terms), key=lambda x: x.column)
    encodings: dict[int, list[list[Record]]] = {}
    order: list[Input | None] = []
    for _, alike in groupby(inputs, _encoding_of):
        for members in _runs(list(alike)):
            steps, slots = _encoding(members)
            encodings.setdefault(members[0].column, []).append(steps)
            order += slots
    sums = [combined(unit, mixes, bias) for unit, bias in zip(first.units, first.biases)]
    units = [[mix.terms[x] if x else 0.0 for x in order] for mix in sums]
    return encodings, Layer(units, [mix.constant for mix in sums], first.activations)


def _encoding_of(x: Input) -> object:
    """Parts of one category can share an encoding, if their steps differ only in scalings."""
    if x.part is None:
        return x
    return id(x.part.steps), [step["op"] if step["op"] in SCALINGS else step for step in x.steps]


def _runs(alike: Sequence[Input]) -> list[list[Input]]:
    """A part that is taken twice needs a second encoding."""
    runs, taken = [[alike[0]]], {alike[0].part and alike[0].part.place}
    for x in alike[1:]:
        if (place := x.part and x.part.place) in taken:
            runs.append([])
            taken.clear()
        runs[-1].append(x)
        taken.add(place)
    return runs


def _encoding(members: Sequence[Input]) -> tuple[list[Record], list[Input | None]]:
    """The steps, and which member each of the inputs that they give is."""
    first = members[0]
    if first.part is None:
        return list(first.steps), [first]
    by_place = {x.part.place: x for x in members if x.part}
    slots, steps = [by_place.get(k) for k in range(first.part.steps[-1]["count"])], []
    for k, step in enumerate(first.steps):
        lists = {
            key: [x.steps[k][key][0] if x else neutral for x in slots]
            for key, neutral in SCALINGS.get(step["op"], {}).items()
        }
        steps.append({**step, **lists})
    return [*first.part.steps, *steps], slots
