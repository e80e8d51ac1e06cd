"""The source of every random choice in a small case."""

from __future__ import annotations

from typing import TypeVar

from ...floats import hex_list
from ...spec.bits import INT64_MAX, INT64_MIN, wrap_int64
from ...spec.rng import Rng

T = TypeVar("T")


class Dice:
    def __init__(self, seed: int) -> None:
        self.shapes, self.numbers = Rng(seed), Rng(~seed)

    def between(self, low: int, high: int) -> int:
        return low + self.shapes.below(high - low + 1)

    def one_of(self, *options: T) -> T:
        return options[self.between(0, len(options) - 1)]

    def seed(self) -> int:
        anywhere = wrap_int64(self.numbers.next())
        return self.one_of(1, 42, -1, (1 << 53) + 1, INT64_MAX, INT64_MIN, *[anywhere] * 6)

    def values(self, count: int, scale: float = 1.0) -> list[float]:
        """From [−scale, scale), with every bit of the fraction in play."""
        return [self.numbers.uniform(0.7) / 0.7 * scale for _ in range(count)]

    def floats(self, count: int, scale: float = 1.0) -> list[str]:
        return hex_list(self.values(count, scale))

    def singles(self, count: int) -> list[str]:
        """From [−1, 1), and exact in single precision too."""
        return hex_list((self.numbers.next() >> 40) / 8388608.0 - 1.0 for _ in range(count))

    def order(self, n: int) -> list[int]:
        order = list(range(n))
        self.numbers.shuffle(order, n)
        return order
