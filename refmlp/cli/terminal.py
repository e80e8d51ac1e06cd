"""Text for people: messages on stderr, and aligned columns."""

from __future__ import annotations

import os
import re
import shlex
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from ..checks import figure, printable

REDRAW_SECONDS = 0.1


def say(message: str) -> None:
    to_stderr(f"refmlp: {printable(message)}\n")


def to_stderr(text: str) -> None:
    """No work is lost because nobody is listening any more."""
    try:
        if sys.stderr is not None:
            sys.stderr.write(text)
            sys.stderr.flush()
    except (OSError, ValueError):
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Python flushes once more at exit, and that must not fail."""
    with suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def command_line(words: Sequence[str]) -> str:
    """Quoted for this platform's shell, which on Windows is cmd."""
    return " ".join(map(_for_cmd, words)) if os.name == "nt" else shlex.join(words)


def _for_cmd(word: str) -> str:
    """A quote is doubled, and so are the backslashes before one. Only outside quotes can a percent
    sign be escaped."""
    if re.fullmatch(r"[\w./:=\\+-]+", word):
        return word
    parts = (re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", part) for part in word.split("%"))
    return "^%".join(f'"{part}"' for part in parts)


class StatusLine:
    """One line of progress, drawn over itself if stderr is a terminal, and wiped at the end."""

    def __init__(self) -> None:
        self.drawn_at: float | None = None

    def __call__(self, line: str) -> None:
        now = time.monotonic()
        if now >= (self.drawn_at or 0.0) + REDRAW_SECONDS and sys.stderr and sys.stderr.isatty():
            self.drawn_at = now
            to_stderr(f"\r{printable(line):79.79}\r")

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
    return figure(value) if isinstance(value, float) else str(value)


def with_error(x: float | None, error: float | None, digits: int | None = None) -> str:
    """x ± twice its standard error, which holds the truth about 19 times in 20."""
    if x is None:
        return "-"
    text = figure(x) if digits is None else f"{x:.{digits}f}"
    if error is None:
        return text
    if "e" in text:
        return f"{text} ± {2.0 * error:.2g}"
    four_digits = max(3 - int(f"{x:.3e}".partition("e")[2]), 0)
    places = four_digits if digits is None else digits
    return f"{x:,.{places}f} ± {2.0 * error:,.{places}f}"
