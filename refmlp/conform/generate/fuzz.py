"""Fresh cases from a seed, and shrinking one that fails."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle

from ...spec.rng import Rng
from ..cases import Case
from .dice import Dice
from .recipe import Recipe
from .vectors import RECIPES

MAX_CASES = 100_000
SHRINK_SECONDS = 30.0


@dataclass(frozen=True)
class Draw:
    """A case, with what it takes to make it again."""

    recipe: Recipe
    label: str
    seed: int
    choices: Sequence[int]
    case: Case


def _draw(recipe: Recipe, label: str, seed: int, replay: Sequence[int] | None = None) -> Draw:
    dice = Dice(seed, replay)
    return Draw(recipe, label, seed, dice.choices, recipe.case(dice, label))


def fresh_draws(
    count: int, seed: int, groups: Collection[str] = (), without: Collection[str] = ()
) -> list[Draw]:
    """`count` cases, taking the recipes in turn. None at all if the groups allow none."""
    rng = Rng(seed)
    draws: list[Draw] = []
    misses = 0
    for recipe in cycle(RECIPES):
        if len(draws) == count or misses > 10 * len(RECIPES):
            break
        draw = _draw(recipe, f"fuzz-{seed}-{len(draws)}", rng.next())
        case = draw.case
        if (not groups or any(map(case.is_in, groups))) and not any(map(case.is_in, without)):
            draws.append(draw)
            misses = 0
        else:
            misses += 1
    return draws


def shrink(draw: Draw, fails: Callable[[Case], bool]) -> Case:
    """Lower one choice at a time, for as long as the case still fails."""
    deadline = time.monotonic() + SHRINK_SECONDS
    improved = True
    while improved:
        improved = False
        for position in range(len(draw.choices)):
            for simpler in _simpler(draw, position):
                if time.monotonic() > deadline:
                    return draw.case
                if fails(simpler.case):
                    draw, improved = simpler, True
                    break
    return draw.case


def _simpler(draw: Draw, position: int) -> Iterator[Draw]:
    choices = list(draw.choices)
    for current in choices[position : position + 1]:  # An earlier step may have shortened it.
        for lower in sorted({0, current // 2, current - 1} - {-1, current}):
            choices[position] = lower
            yield _draw(draw.recipe, draw.label, draw.seed, choices)
