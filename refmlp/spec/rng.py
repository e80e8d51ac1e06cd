"""The generator: xoshiro256** 1.0, seeded by SplitMix64.

Python's integers never overflow, so `& MASK64` stands wherever C would wrap.
"""

from __future__ import annotations

from .bits import MASK64

GOLDEN_GAMMA = 0x9E3779B97F4A7C15


def splitmix64(seed: int, k: int) -> int:
    """R1: output number k, from 1, of SplitMix64 started at `seed`."""
    z = (seed + k * GOLDEN_GAMMA) & MASK64
    z = ((z ^ (z >> 30)) * 0xBF58476D1CE4E5B9) & MASK64
    z = ((z ^ (z >> 27)) * 0x94D049BB133111EB) & MASK64
    return z ^ (z >> 31)


def rotl(x: int, k: int) -> int:
    return ((x << k) | (x >> (64 - k))) & MASK64


def to_u01(output: int) -> float:
    """R3: the top 53 bits over 2⁵³: exact, and in [0, 1)."""
    return (output >> 11) / 9007199254740992.0


class Rng:
    def __init__(self, seed: int) -> None:
        """R1: the four words. A signed seed is used as the word with the same bits."""
        self.state = tuple(splitmix64(seed, k) for k in (1, 2, 3, 4))

    def next(self) -> int:
        """R2: every word is unsigned, and every shift is logical."""
        s0, s1, s2, s3 = self.state
        output = (rotl((s1 * 5) & MASK64, 7) * 9) & MASK64
        u = (s1 << 17) & MASK64
        s2 ^= s0
        s3 ^= s1
        s1 ^= s2
        s0 ^= s3
        s2 ^= u
        self.state = (s0, s1, s2, rotl(s3, 45))
        return output

    def u01(self) -> float:
        return to_u01(self.next())

    def uniform(self, bound: float) -> float:
        """R3: a draw from [−bound, bound)."""
        return (2.0 * (bound * self.u01())) - bound

    def below(self, n: int) -> int:
        """R4: a draw from 0 … n − 1. The mask covers n itself: it is 15 for n = 8."""
        mask = (1 << n.bit_length()) - 1
        while True:
            draw = self.next() & mask
            if draw < n:
                return draw

    def shuffle(self, order: list[int], count: int) -> None:
        """R5: shuffle the first `count` positions, from the front."""
        for k in range(count - 1):
            other = k + self.below(count - k)
            order[k], order[other] = order[other], order[k]
