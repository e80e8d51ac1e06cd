"""Bounded progress lines on stderr."""

from __future__ import annotations

import sys

from ..spec.classifier_fit import Observation

MAX_LINES = 64


class Progress:
    def __init__(self, epochs: int) -> None:
        """With 0 epochs it is silent."""
        self.every = -(-epochs // (MAX_LINES - 1))  # One line is kept for the end.
        self.count = 0

    def epoch(self, seen: Observation) -> None:
        self.count += 1
        if self.every and self.count % self.every == 0:
            line = f"epoch {seen.epoch}  loss {seen.loss:.6g}"
            if seen.validation_loss is not None:
                line += f"  validation loss {seen.validation_loss:.6g}"
            print(line, file=sys.stderr)

    def finish(self, loss: float, epoch: int) -> None:
        if self.every:
            print(f"final loss {loss:.6g}, of epoch {epoch}", file=sys.stderr)
