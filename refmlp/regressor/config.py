"""Training settings, and which of them are valid (SPEC T1)."""

from __future__ import annotations

from dataclasses import dataclass

from .. import checks

BEST_RULES = ("lowest", "nurl")


@dataclass
class MlpCfg:
    lr: float = 0.001  # Adam's learning rate
    alpha: float = 0.0001  # L2 penalty on the weights
    max_iter: int = 500  # most epochs
    batch: int = 0  # rows per step; 0 means 200
    early_stop: bool = True  # hold out validation rows, and restore the best weights
    val_frac: float = 0.1  # the share to hold out
    n_no_change: int = 10  # epochs without a gain before training stops
    tol: float = 0.0001  # the least fall in the criterion that is a gain
    seed: int = 42
    verbose: bool = False  # print a line per epoch
    best_rule: str = "lowest"  # the best epoch is the "lowest", or the last gain ("nurl")


def mlp_cfg_default() -> MlpCfg:
    return MlpCfg()


def checked_cfg(cfg: MlpCfg) -> MlpCfg:
    """A private copy that holds only valid, plain Python values."""
    checks.instance("cfg", cfg, MlpCfg)
    checked = MlpCfg(
        lr=checks.positive("lr", cfg.lr),
        alpha=checks.not_negative("alpha", cfg.alpha),
        max_iter=checks.integer("max_iter", cfg.max_iter, 1),
        batch=checks.integer("batch", cfg.batch, 0),
        early_stop=checks.flag("early_stop", cfg.early_stop),
        val_frac=checks.number("val_frac", cfg.val_frac),
        n_no_change=checks.integer("n_no_change", cfg.n_no_change, 1),
        tol=checks.not_negative("tol", cfg.tol),
        seed=checks.integer("seed", cfg.seed),
        verbose=checks.flag("verbose", cfg.verbose),
        best_rule=checks.choice("best_rule", cfg.best_rule, BEST_RULES),
    )
    if checked.early_stop and not 0.0 < checked.val_frac < 1.0:
        raise ValueError(f"val_frac must be above 0 and below 1, not {checked.val_frac}")
    return checked
