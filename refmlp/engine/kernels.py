"""The fast engine's one kernel, generated for each width.

The forward pass, the deltas and the gradient sums are all the same operation: to a starting
vector, add scalar × vector for one pair after another. Writing that out for a fixed width keeps
every running sum in a local variable, and each sum still takes its terms in the specified order.
For width 2 the source is:

    def kernel(starts, scalar_rows, picks, vectors):
        results = []
        for (s0, s1,), scalars, picked in zip(starts, scalar_rows, picks):
            for x, (v0, v1,) in compress(zip(scalars, vectors), picked):
                s0 += v0 * x
                s1 += v1 * x
            results.append((s0, s1,))
        return results

In Float32 the products, and then the sums, are rounded together, by packing them as C floats.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import compress, repeat
from struct import Struct
from typing import Any

from .. import checks
from ..spec.float32 import f32
from ..spec.mlp import Floats

Matrix = Sequence[Floats]

# Wider vectors are cut into tiles. This keeps a kernel below 256 local variables, past which
# CPython needs longer instructions, and it bounds the compile time and the cache.
TILE = 120


def combine(
    starts: Matrix, scalar_rows: Matrix, vectors: Matrix, skip_zeros: bool, single: bool = False
) -> list[Floats]:
    """For each row r: starts[r] + scalar_rows[r][0] × vectors[0] + …, left to right.

    Skipping zero scalars is exact if the vectors are finite and no start is −0. Each skipped
    term is then ±0, and a sum that did not start at −0 never becomes −0, so ±0 cannot change it.
    """
    width = len(starts[0])
    picks = scalar_rows if skip_zeros else repeat(repeat(True))
    if width <= TILE:
        return _kernel(width, single)(starts, scalar_rows, picks, vectors)
    results: list[list[float]] = [[] for _ in starts]
    for low in range(0, width, TILE):
        high = min(low + TILE, width)
        tile_starts, tile_vectors = ([row[low:high] for row in rows] for rows in (starts, vectors))
        pieces = _kernel(high - low, single)(tile_starts, scalar_rows, picks, tile_vectors)
        for result, piece in zip(results, pieces):
            result += piece
    return list(results)


@lru_cache(maxsize=2 * TILE)
def _kernel(width: int, single: bool = False) -> Callable[..., list[Floats]]:
    lanes = range(checks.integer("width", width, 1, TILE))  # Nothing else enters the source.
    sums = " ".join(f"s{k}," for k in lanes)
    vector = " ".join(f"v{k}," for k in lanes)
    body = [f"s{k} += v{k} * x" for k in lanes]
    if single:
        body = [
            f"({vector}) = unpack(pack({', '.join(f'v{k} * x' for k in lanes)}))",
            f"({sums}) = unpack(pack({', '.join(f's{k} + v{k}' for k in lanes)}))",
        ]
    lines = [
        "def kernel(starts, scalar_rows, picks, vectors):",
        "    results = []",
        f"    for ({sums}), scalars, picked in zip(starts, scalar_rows, picks):",
        f"        for x, ({vector}) in compress(zip(scalars, vectors), picked):",
        *(f"            {line}" for line in body),
        f"        results.append(({sums}))",
        "    return results",
    ]
    code = compile("\n".join(lines), f"<refmlp kernel of width {len(lanes)}>", "exec")
    floats = Struct(f"{len(lanes)}f")

    def kernel_with(pack: Callable[..., bytes]) -> Callable[..., list[Floats]]:
        namespace: dict[str, Any] = {"compress": compress, "pack": pack, "unpack": floats.unpack}
        exec(code, namespace)
        kernel: Callable[..., list[Floats]] = namespace["kernel"]
        return kernel

    quick = kernel_with(floats.pack)
    careful = kernel_with(lambda *values: floats.pack(*map(f32, values)))

    def rounding_kernel(*arguments: object) -> list[Floats]:
        try:
            return quick(*arguments)
        except OverflowError:  # Some interpreters will not pack a double as an infinity.
            return careful(*arguments)

    return rounding_kernel if single else quick
