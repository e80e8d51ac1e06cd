"""The golden vectors, as the text of their files."""

from __future__ import annotations

from collections.abc import Iterator
from zlib import crc32

from ..cases import Case, cases_text, file_name
from ..ladder import RUNGS
from . import classifier_named, classifier_random, regressor_named, regressor_random
from .dice import Dice
from .regressor_refused import refused_cases

RECIPES = (*regressor_random.RECIPES, *classifier_random.RECIPES)


def vector_files() -> dict[str, str]:
    cases = [
        *regressor_named.named_cases(),
        *classifier_named.named_cases(),
        *_random_cases(),
        *refused_cases(),
    ]
    return {file_name(rung): cases_text(c for c in cases if c.rung == rung) for rung in RUNGS}


def _random_cases() -> Iterator[Case]:
    for recipe in RECIPES:
        for number in range(1, recipe.count + 1):
            # Seeded by name, so that a new recipe changes no other case.
            seed = crc32(f"{recipe.op} {recipe.name} {number}".encode())
            yield recipe.case(Dice(seed), f"{number:02}")
