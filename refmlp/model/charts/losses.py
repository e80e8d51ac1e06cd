"""Loss curves as an SVG picture, on a logarithmic axis."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from ...nurl import Epoch
from ...spec.elementary import log
from .svg import BOTTOM, GRID, INK, LEFT, RIGHT, TOP, captions, curve, line, page, text

MAX_POINTS = 1_000
FLOOR = 1e-30  # A loss of 0 has no logarithm.


def loss_plot(
    history: Sequence[Epoch], best_epoch: int, validated: bool, title: str, loss_name: str
) -> str:
    curves = [("training", [max(epoch.loss, FLOOR) for epoch in history])]
    if validated:
        curves.append(("validation", [max(epoch.criterion, FLOOR) for epoch in history]))
    low = log(min(min(values) for _, values in curves)) - 0.1
    high = log(max(max(values) for _, values in curves)) + 0.1

    def x(epoch: int) -> float:
        return LEFT + (RIGHT - LEFT) * epoch / len(history)

    def y(loss: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (log(loss) - low) / (high - low)

    shapes = captions("epoch", loss_name)
    for loss in _loss_ticks(low, high):
        shapes += [
            line(LEFT, y(loss), RIGHT, y(loss), GRID),
            text(LEFT - 8, y(loss) + 4, f"{loss:g}", "end"),
        ]
    for epoch in _epoch_ticks(len(history)):
        shapes += [
            line(x(epoch), BOTTOM, x(epoch), BOTTOM + 5, INK),
            text(x(epoch), BOTTOM + 20, str(epoch), "middle"),
        ]
    shapes.append(line(LEFT, BOTTOM, RIGHT, BOTTOM, INK))

    drawn = sorted(
        {*range(1, len(history), 1 + len(history) // MAX_POINTS), best_epoch, len(history)}
    )
    for k, (name, values) in enumerate(curves):
        shapes += curve([(x(epoch), y(values[epoch - 1])) for epoch in drawn], k, name)

    at, level = x(best_epoch), y(curves[-1][1][best_epoch - 1])
    side, anchor = (8, "start") if at < (LEFT + RIGHT) / 2 else (-8, "end")
    shapes += [
        line(at, TOP, at, BOTTOM, INK, ' stroke-dasharray="4 4"'),
        f'<circle cx="{at:.1f}" cy="{level:.1f}" r="5" fill="white" stroke="{INK}"/>',
        text(at + side, TOP + 12, f"{'best' if validated else 'kept'} epoch: {best_epoch}", anchor),
    ]
    return page(title, shapes)


def _loss_ticks(low: float, high: float) -> list[float]:
    """Round values between two logarithms: the coarsest series that gives a few."""
    for mantissas in ([10], [10, 20, 50], range(10, 100, 10), range(10, 100, 2)):
        values = (float(f"{m}e{power}") for power, m in product(range(-32, 307), mantissas))
        ticks = [value for value in values if low <= log(value) <= high]
        if len(ticks) >= 4:
            break
    return ticks[:: 1 + len(ticks) // 9]


def _epoch_ticks(epochs: int) -> range:
    steps = (int(f"{m}{'0' * zeros}") for zeros in range(19) for m in (1, 2, 5))
    return range(0, epochs + 1, next(step for step in steps if epochs <= 9 * step))
