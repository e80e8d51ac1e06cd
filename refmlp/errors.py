"""The errors that refmlp raises besides plain ValueError and TypeError."""

from __future__ import annotations


class FormatError(ValueError):
    """A saved file or a protocol message is malformed."""


class TableError(ValueError):
    """A table cannot be read without guessing. The message names the place and the remedy."""


class NotFiniteError(ValueError, ArithmeticError):
    """Finite input led to a result that is infinite or NaN."""


class DivergenceError(NotFiniteError):
    """Training overflowed. `epoch` counts from 1."""

    def __init__(self, epoch: int) -> None:
        super().__init__(epoch)
        self.epoch = epoch

    def __str__(self) -> str:
        return (
            f"training diverged in epoch {self.epoch}: a loss, parameter or moment overflowed; "
            "scale the data or lower the learning rate"
        )


class FloatEnvironmentError(RuntimeError):
    """This process does not do plain IEEE 754 arithmetic, so its bits would be wrong."""


class WorkerError(RuntimeError):
    """A process of the pool died or did not start."""
