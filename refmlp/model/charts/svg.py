"""The page that every chart shares, and its shapes. Text is always escaped."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from html import escape
from math import floor

from ...checks import figure, printable

WIDTH, HEIGHT = 720, 400
LEFT, RIGHT, TOP, BOTTOM = 76, 696, 68, 348  # the edges of the plotting area
BLUE, ORANGE, GRID, INK = "#0072b2", "#d55e00", "#e3e3e3", "#222222"
COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00")

Scale = Callable[[float], float]


def page(title: str, shapes: Sequence[str], height: int = HEIGHT) -> str:
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    style = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    start = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(LEFT, 26, shortened(title, 70), "start", ' font-size="16"'),
    ]
    return "\n".join([*start, *shapes, "</svg>\n"])


def shortened(words: str, most: int) -> str:
    return words if len(words) <= most else words[: most - 3] + "..."


def captions(across: str, up: str) -> list[str]:
    return [
        text((LEFT + RIGHT) / 2, HEIGHT - 12, across, "middle"),
        text(-(TOP + BOTTOM) / 2, 18, up, "middle", ' transform="rotate(-90)"'),
    ]


def square_axes(low: float, high: float) -> tuple[Scale, Scale, list[str]]:
    """Both run from low to high. It gives each one's scale, and their grid."""
    span = high / 2.0 - low / 2.0 or 0.5

    def x(value: float) -> float:
        return LEFT + (RIGHT - LEFT) * ((value / 2.0 - low / 2.0) / span)

    def y(value: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * ((value / 2.0 - low / 2.0) / span)

    steps = (float(f"{m}e{power}") for power in range(-320, 309) for m in (1, 2, 5))
    step, shapes = next(step for step in steps if span <= 3.5 * step), []
    for tick in (step * (floor(low / step) + k) for k in range(9)):
        if low <= tick <= high:
            shapes += [
                line(LEFT, y(tick), RIGHT, y(tick), GRID),
                line(x(tick), TOP, x(tick), BOTTOM, GRID),
            ]
            shapes += [
                text(LEFT - 6, y(tick) + 4, figure(tick), "end"),
                text(x(tick), BOTTOM + 20, figure(tick), "middle"),
            ]
    return x, y, shapes


def curve(points: Sequence[tuple[float, float]], k: int, name: str) -> list[str]:
    """The k-th curve of a chart, with its entry in the legend."""
    path, at = " ".join(f"{x:.1f},{y:.1f}" for x, y in points), LEFT + 124 * k
    return [
        f'<polyline points="{path}" fill="none" stroke="{COLOURS[k]}" stroke-width="2"/>',
        line(at, 46, at + 22, 46, COLOURS[k], ' stroke-width="3"'),
        text(at + 28, 50, shortened(name, 13), "start"),
    ]


def line(x1: float, y1: float, x2: float, y2: float, colour: str, more: str = "") -> str:
    return (
        f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"{more}/>'
    )


def text(x: float, y: float, words: str, anchor: str, more: str = "") -> str:
    content = escape(printable(words))
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{content}</text>'
