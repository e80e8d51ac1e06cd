"""Loss curves as an SVG picture, on a logarithmic axis."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from itertools import product

from ...checks import printable
from ...nurl import Epoch
from ...spec.elementary import log

WIDTH, HEIGHT = 720, 400
LEFT, RIGHT, TOP, BOTTOM = 76, 696, 68, 348  # the edges of the plotting area
MAX_POINTS = 1_000
FLOOR = 1e-30  # A loss of 0 has no logarithm.
BLUE, ORANGE, GRID, INK = "#0072b2", "#d55e00", "#e3e3e3", "#222222"


def loss_plot(
    history: Sequence[Epoch], best_epoch: int, validated: bool, title: str, loss_name: str
) -> str:
    curves = [("training", BLUE, [max(epoch.loss, FLOOR) for epoch in history])]
    if validated:
        curves.append(("validation", ORANGE, [max(epoch.criterion, FLOOR) for epoch in history]))
    low = log(min(min(values) for _, _, values in curves)) - 0.1
    high = log(max(max(values) for _, _, values in curves)) + 0.1

    def x(epoch: int) -> float:
        return LEFT + (RIGHT - LEFT) * epoch / len(history)

    def y(loss: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (log(loss) - low) / (high - low)

    shapes = [
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        _text(
            LEFT, 26, title if len(title) <= 70 else title[:67] + "...", "start", ' font-size="16"'
        ),
        _text((LEFT + RIGHT) / 2, HEIGHT - 12, "epoch", "middle"),
        _text(-(TOP + BOTTOM) / 2, 18, loss_name, "middle", ' transform="rotate(-90)"'),
    ]
    for loss in _loss_ticks(low, high):
        shapes += [
            _line(LEFT, y(loss), RIGHT, y(loss), GRID),
            _text(LEFT - 8, y(loss) + 4, f"{loss:g}", "end"),
        ]
    for epoch in _epoch_ticks(len(history)):
        shapes += [
            _line(x(epoch), BOTTOM, x(epoch), BOTTOM + 5, INK),
            _text(x(epoch), BOTTOM + 20, str(epoch), "middle"),
        ]
    shapes.append(_line(LEFT, BOTTOM, RIGHT, BOTTOM, INK))

    drawn = sorted(
        {*range(1, len(history), 1 + len(history) // MAX_POINTS), best_epoch, len(history)}
    )
    for k, (name, colour, values) in enumerate(curves):
        points = " ".join(f"{x(epoch):.1f},{y(values[epoch - 1]):.1f}" for epoch in drawn)
        shapes += [
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>',
            _line(LEFT + 120 * k, 46, LEFT + 120 * k + 22, 46, colour, ' stroke-width="3"'),
            _text(LEFT + 120 * k + 28, 50, name, "start"),
        ]

    at, level = x(best_epoch), y(curves[-1][2][best_epoch - 1])
    side, anchor = (8, "start") if at < (LEFT + RIGHT) / 2 else (-8, "end")
    shapes += [
        _line(at, TOP, at, BOTTOM, INK, ' stroke-dasharray="4 4"'),
        f'<circle cx="{at:.1f}" cy="{level:.1f}" r="5" fill="white" stroke="{INK}"/>',
        _text(
            at + side, TOP + 12, f"{'best' if validated else 'kept'} epoch: {best_epoch}", anchor
        ),
    ]
    size = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    style = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *shapes, "</svg>\n"]
    )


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


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, more: str = "") -> str:
    return (
        f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"{more}/>'
    )


def _text(x: float, y: float, text: str, anchor: str, more: str = "") -> str:
    content = escape(printable(text))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{content}</text>'
