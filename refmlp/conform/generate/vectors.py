"""The golden vectors, as the text of their files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from zlib import crc32

from ..cases import Case, Json, cases_text
from ..kit import SEEDED_FILE, vector_file
from ..ladder import RUNGS, height
from ..seeded import SeededCase, seeded_text
from . import classifier_named, classifier_random, regressor_named, regressor_random
from .dice import Dice
from .large import large_shapes, largest_shapes
from .recipe import shaped_case
from .regressor_refused import refused_cases
from .unusual import unusual_shapes

RECIPES = (*regressor_random.RECIPES, *classifier_random.RECIPES)


def vector_files() -> dict[str, str]:
    """By their paths in the kit's folder."""
    cases = [
        *regressor_named.named_cases(),
        *classifier_named.named_cases(),
        *_random_cases(),
        *refused_cases(),
    ]
    plain = {vector_file(rung): cases_text(c for c in cases if c.rung == rung) for rung in RUNGS}
    return {
        **plain,
        SEEDED_FILE: seeded_text(sorted(_seeded_cases(), key=lambda c: height(c.rung))),
    }


def _random_cases() -> Iterator[Case]:
    for recipe in RECIPES:
        for number in range(1, recipe.count + 1):
            # Seeded by name, so that a new recipe changes no other case.
            seed = crc32(f"{recipe.op} {recipe.name} {number}".encode())
            yield recipe.case(Dice(seed), f"{number:02}")


def _seeded_cases() -> Iterator[SeededCase]:
    for op, label, shape in unusual_shapes():
        if case := _seeded_case(op, label, shape, ()):  # Some come out as what may not be sent.
            yield case
    for op, label, shape in (*large_shapes(), *largest_shapes()):
        case = _seeded_case(op, label, shape, ["large"])
        if case is None or {"refused", "diverged"} & set(case.keys):
            raise AssertionError(f"{op} {label} has no result")
        yield case


def _seeded_case(op: str, label: str, shape: Json, groups: Sequence[str]) -> SeededCase | None:
    name = f"{op.replace('_', '-')}-{label}"
    return shaped_case(name, op, shape, shape.get("seed", crc32(name.encode())), groups)
