"""How many rows validate, when to stop, and which epoch was best (SPEC V1 to V3)."""

from __future__ import annotations

from dataclasses import dataclass

from ..numerics.rounding import round_half_up


def validation_size(n: int, val_frac: float) -> int:
    n_val = max(round_half_up(val_frac * n), 1)
    if n_val >= n:
        n_val = n // 5
    if n_val == 0:
        raise ValueError(
            f"too few rows for a validation split: n is {n} and val_frac is {val_frac}; "
            "add rows or turn early_stop off"
        )
    return n_val


@dataclass
class StopRule:
    tol: float
    patience: int
    best_rule: str
    mark: float = 0.0  # the criterion at the last gain
    stalls: int = 0  # epochs since then
    best_epoch: int = 0
    best_val: float = 0.0

    def observe(self, epoch: int, criterion: float) -> None:
        gain = epoch == 1 or criterion < (self.mark - self.tol)
        if gain:
            self.mark, self.stalls = criterion, 0
        else:
            self.stalls += 1
        lowest = epoch == 1 or criterion < self.best_val
        if gain if self.best_rule == "nurl" else lowest:
            self.best_epoch, self.best_val = epoch, criterion

    @property
    def tripped(self) -> bool:
        return self.stalls >= self.patience
