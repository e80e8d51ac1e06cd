"""Text for people: messages on stderr, and aligned columns."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ..checks import printable


def say(message: str) -> None:
    print(f"refmlp: {printable(message)}", file=sys.stderr)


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
