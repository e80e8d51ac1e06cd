"""The settings of everyday training, with defaults that suit small standardised tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from ... import checks
from ...spec.mlp import BEST_RULES, MlpCfg


@dataclass
class Settings:
    """What every task has. Making one checks it, and leaves only plain Python values."""

    seed: int = 42
    test: float = 0.2  # the share of rows set aside first
    hidden: Sequence[int] = (64,)
    lr: float = 0.003
    batch: int = 32
    epochs: int = 500
    val_frac: float = 0.2  # the share of the rest that picks the best epoch; 0 for none

    def __post_init__(self) -> None:
        self.seed = checks.integer("seed", self.seed)
        self.test = checks.share("test", self.test)
        widths = checks.sequence("hidden", self.hidden)
        self.hidden = [checks.integer("each width in hidden", width, 1) for width in widths]
        self.lr = checks.positive("lr", self.lr)
        self.batch = checks.integer("batch", self.batch, 0)
        self.epochs = checks.integer("epochs", self.epochs, 1)
        self.val_frac = checks.share("val_frac", self.val_frac)

    def document(self) -> dict[str, Any]:
        return {**asdict(self), "seed": str(self.seed)}


@dataclass
class RegressSettings(Settings):
    restarts: int = 1
    alpha: float = 0.0001
    patience: int = 30
    tol: float = 0.0001
    best_rule: str = "lowest"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.restarts = checks.integer("restarts", self.restarts, 1)
        self.alpha = checks.not_negative("alpha", self.alpha)
        self.patience = checks.integer("patience", self.patience, 1)
        self.tol = checks.not_negative("tol", self.tol)
        self.best_rule = checks.choice("best_rule", self.best_rule, BEST_RULES)

    def cfg(self) -> MlpCfg:
        return MlpCfg(
            lr=self.lr,
            alpha=self.alpha,
            max_iter=self.epochs,
            batch=self.batch,
            early_stop=self.val_frac > 0.0,
            val_frac=self.val_frac,
            n_no_change=self.patience,
            tol=self.tol,
            seed=self.seed,
            best_rule=self.best_rule,
        )


@dataclass
class AnomalySettings(RegressSettings):
    """Errors are in min-max units, so they are small, and `tol` must be smaller still."""

    test: float = 0.0
    hidden: Sequence[int] = ()  # none means 32, half the inputs, 32
    epochs: int = 100
    val_frac: float = 0.1
    restarts: int = 3
    patience: int = 10
    tol: float = 0.00001
    percentile: float = 95.0
    threshold: float | None = None  # in place of the percentile

    def __post_init__(self) -> None:
        super().__post_init__()
        self.percentile = checks.not_negative("percentile", self.percentile)
        if self.percentile > 100.0:
            raise ValueError(f"percentile must be at most 100, not {self.percentile}")
        if self.threshold is not None:
            self.threshold = checks.not_negative("threshold", self.threshold)


@dataclass
class ClassifySettings(Settings):
    lr: float = 0.01
    epochs: int = 100
