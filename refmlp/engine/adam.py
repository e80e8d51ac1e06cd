"""Adam with the bits of spec/mlp.py, in the form that CPython runs quickest."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import repeat
from math import sqrt
from operator import add, mul, sub, truediv
from struct import Struct
from typing import Any

from ..spec.bits import Buffer, zeros
from ..spec.float32 import f32, step_size32
from ..spec.mlp import BETA1, BETA2, EPSILON, Mlp, Sums, step_size

LANES = 16  # parameters in each turn of the generated loop

# Rules A3 and A4 as source text, for the k-th parameter w, its moments m and v, and a gradient g.
FIRST = f"{BETA1} * m{{0}} + {1.0 - BETA1} * g"
SECOND = f"{BETA2} * v{{0}} + {1.0 - BETA2} * (g * g)"
MOVED = f"w{{0}} - size * m{{0}} / (sqrt(v{{0}}) + {EPSILON})"


def quick_adam_step(m: Mlp, sums: Sums, batch: int, lr: float, alpha: float) -> None:
    m.t += 1
    pace = step_size(lr, m.t), float(batch), alpha
    m.w, m.mw, m.vw = _updated(_loop("(d{0} + alpha * w{0})"), (sums.w, m.w, m.mw, m.vw), pace)
    m.b, m.mb, m.vb = _updated(_loop("d{0}"), (sums.b, m.b, m.mb, m.vb), pace)


def _updated(loop: Any, buffers: Iterable[Buffer], pace: Iterable[float]) -> list[Buffer]:
    """The buffers are filled up to whole turns with zeros, and cut back afterwards."""
    lanes, results = Struct(f"{LANES}d"), [zeros(0), zeros(0), zeros(0)]
    turns = []
    for values in buffers:
        count = len(values)
        turns.append(lanes.iter_unpack(values + zeros(-count % LANES)))
    loop(zip(*turns), lanes.pack, *(result.frombytes for result in results), *pace)
    return [result[:count] for result in results]


@lru_cache
def _loop(total: str) -> Any:
    def listed(pattern: str) -> str:
        return ", ".join(map(pattern.format, range(LANES)))

    update = f"        g = {total} / n; m{{0}} = {FIRST}; v{{0}} = {SECOND}"
    lines = [
        "def loop(turns, pack, put_w, put_m, put_v, size, n, alpha):",
        f"    for {', '.join('(' + listed(letter + '{}') + ')' for letter in 'dwmv')} in turns:",
        *map(update.format, range(LANES)),
        f"        put_w(pack({listed(MOVED)}))",
        f"        put_m(pack({listed('m{}')}))",
        f"        put_v(pack({listed('v{}')}))",
    ]
    namespace: dict[str, Any] = {"sqrt": sqrt}
    exec(compile("\n".join(lines), "<refmlp Adam>", "exec"), namespace)
    return namespace["loop"]


def quick_adam_step32(m: Mlp, sums: Sums, batch: int, lr: float) -> None:
    """In Float32: each operation on all the parameters at once, rounded by an array of floats."""

    def each(
        operation: Callable[..., float], *operands: Iterable[float] | float
    ) -> Iterable[float]:
        columns = (repeat(x) if isinstance(x, float) else x for x in operands)
        return array("f", list(map(operation, *columns)))

    m.t += 1
    step, beta1, beta2 = step_size32(lr, m.t), f32(BETA1), f32(BETA2)
    for name, totals in (("w", sums.w), ("b", sums.b)):
        p, firsts, seconds = (getattr(m, prefix + name) for prefix in ("", "m", "v"))
        g = each(truediv, totals, f32(batch))
        ms = each(add, each(mul, firsts, beta1), each(mul, g, f32(1.0 - beta1)))
        vs = each(add, each(mul, seconds, beta2), each(mul, each(mul, g, g), f32(1.0 - beta2)))
        moves = each(truediv, each(mul, ms, step), each(add, each(sqrt, vs), f32(EPSILON)))
        for prefix, values in (("", each(sub, p, moves)), ("m", ms), ("v", vs)):
            setattr(m, prefix + name, array("d", values))
