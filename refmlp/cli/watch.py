"""Watching a training run: progress, the time limit and Ctrl-C."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..nurl import Epoch
from .terminal import StatusLine


class Watch:
    """The epoch callback of the train command."""

    def __init__(self, max_seconds: float | None, verbose: bool) -> None:
        self.deadline = None if max_seconds is None else time.monotonic() + max_seconds
        self.verbose = verbose
        self.reason: str | None = None  # why training must end
        self.status = StatusLine()

    def __call__(self, epoch: Epoch) -> bool:
        now = time.monotonic()
        line = f"epoch {epoch.number}  loss {epoch.loss:.4g}  criterion {epoch.criterion:.4g}"
        if epoch.restart:
            line = f"restart {epoch.restart}  {line}"
        if self.verbose:
            print(line, file=sys.stderr)
        else:
            self.status(line)
        if self.deadline is not None and now >= self.deadline:
            self.reason = self.reason or "--max-seconds"
        return self.reason is not None

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Within this block the first Ctrl-C asks for a clean end, and the second interrupts."""

        def first_interrupt(*_: object) -> None:
            self.reason = "Ctrl-C"
            signal.signal(signal.SIGINT, signal.default_int_handler)

        earlier = signal.signal(signal.SIGINT, first_interrupt)
        try:
            with self.status:
                yield
        finally:
            signal.signal(signal.SIGINT, earlier)
