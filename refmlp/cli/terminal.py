"""Text for people: messages on stderr, and aligned columns."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

from ..checks import printable

REDRAW_SECONDS = 0.1


def say(message: str) -> None:
    print(f"refmlp: {printable(message)}", file=sys.stderr)


class StatusLine:
    """One line of progress, drawn over itself if stderr is a terminal, and wiped at the end."""

    def __init__(self) -> None:
        self.drawn_at: float | None = None

    def __call__(self, line: str) -> None:
        now = time.monotonic()
        if now >= (self.drawn_at or 0.0) + REDRAW_SECONDS and sys.stderr.isatty():
            self.drawn_at = now
            print(f"\r{printable(line):79.79}\r", end="", file=sys.stderr, flush=True)

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *_: object) -> None:
        if self.drawn_at is not None:
            self.drawn_at = None
            self("")


def aligned(rows: Sequence[Sequence[object]]) -> list[str]:
    """Lines in which the first column is flush left and the others are flush right."""
    texts = [[printable(_cell(value)) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in texts
    ]


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
