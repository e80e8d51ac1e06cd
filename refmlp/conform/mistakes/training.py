"""Mistakes in the stop rule, the training loop and the restarts."""

from __future__ import annotations

from .mistake import Edit, Mistake, only, variant

STOPPING, TRAINING, RESTARTS = "regressor.stopping", "regressor.training", "regressor.restarts"

ROUNDED = "round_half_up(val_frac * n)"
BATCH = "yield order[start : start + size]"
SHUFFLE = "rng.shuffle(order, len(order))"
BEST = 'gain if self.best_rule == "nurl" else lowest'

MISTAKES = (
    Mistake(
        "halves-to-even",
        "stopping",
        "halves are rounded to even",
        "Round val_frac × n with halves away from zero: C's round, not rint or Python's round.",
        only(Edit(STOPPING, ROUNDED, "wrong.nearest_even(val_frac * n)")),
    ),
    Mistake(
        "split-not-rounded",
        "stopping",
        "the validation size is not rounded to the nearest",
        "Round val_frac × n to the nearest integer, halves away from zero.",
        (
            variant("down", Edit(STOPPING, ROUNDED, "int(val_frac * n)")),
            variant(
                "up, as in scikit-learn", Edit(STOPPING, ROUNDED, "-int(-(val_frac * n) // 1)")
            ),
        ),
    ),
    Mistake(
        "patience-exceeded",
        "stopping",
        "training stops only when the stalls exceed the patience",
        "Stop once the count is ≥ n_no_change. scikit-learn uses >.",
        only(Edit(STOPPING, "self.stalls >= self.patience", "self.stalls > self.patience")),
    ),
    Mistake(
        "gain-not-strict",
        "stopping",
        "a fall of exactly tol counts as a gain",
        "An epoch is a gain only if criterion < mark − tol.",
        only(Edit(STOPPING, "criterion < (self.mark", "criterion <= (self.mark")),
    ),
    Mistake(
        "mark-follows-lowest",
        "stopping",
        "the mark moves without a gain",
        "Move the mark only at a gain, so that small falls can add up to one.",
        only(
            Edit(
                STOPPING,
                "self.stalls += 1",
                "self.stalls += 1; self.mark = min(self.mark, criterion)",
            )
        ),
    ),
    Mistake(
        "best-rule-ignored",
        "stopping",
        "best_rule is ignored",
        'Under "lowest" keep the lowest criterion, and under "nurl" the last gain.',
        (
            variant("always the lowest", Edit(STOPPING, BEST, "lowest")),
            variant("always the last gain", Edit(STOPPING, BEST, "gain")),
        ),
    ),
    Mistake(
        "last-batch-dropped",
        "training",
        "a short last batch is dropped",
        "Take a step on the remaining rows, however few.",
        only(Edit(TRAINING, BATCH, f"if start == 0 or start + size <= len(order): {BATCH}")),
        changes_meaning=True,
    ),
    Mistake(
        "last-batch-size",
        "training",
        "a short last batch is divided by the full batch size",
        "Divide by the number of rows that the batch really has.",
        only(
            Edit(
                TRAINING,
                BATCH,
                "yield wrong.Batch(order[start : start + size], min(size, len(order)))",
            ),
            Edit(TRAINING, "adam_step(m, sums, len(rows),", "adam_step(m, sums, rows.nominal,"),
        ),
        changes_meaning=True,
    ),
    Mistake(
        "loss-per-batch",
        "training",
        "the epoch's loss adds up per-batch totals",
        "Keep one running total through all the batches of an epoch.",
        only(
            Edit(TRAINING, "zero_sums(m, squared_error)", "zero_sums(m)"),
            Edit(TRAINING, "return sums.loss", "return squared_error + sums.loss"),
        ),
    ),
    Mistake(
        "order-reset",
        "training",
        "each epoch shuffles the original order",
        "Shuffle the training rows as the last epoch left them.",
        only(
            Edit(
                TRAINING,
                SHUFFLE,
                f"first = order[:] if epoch == 1 else first; order = first[:]; {SHUFFLE}",
            )
        ),
    ),
    Mistake(
        "first-shuffle-skipped",
        "training",
        "the first shuffle happens only with early stopping",
        "Shuffle all n rows once before the first epoch, whether or not any are held out.",
        only(
            Edit(
                TRAINING, "rng.shuffle(order, n)", "rng.shuffle(order, n if cfg.early_stop else 0)"
            )
        ),
    ),
    Mistake(
        "validation-from-front",
        "training",
        "the validation rows come from the front",
        "The last n_val positions of the shuffled order are the validation rows.",
        only(
            Edit(TRAINING, "order[: n - n_val], order[n - n_val :]", "order[n_val:], order[:n_val]")
        ),
    ),
    Mistake(
        "last-weights-kept",
        "training",
        "the last epoch's weights are kept",
        "With early stopping, restore the best epoch's weights and biases, even if max_iter ended "
        "the run. Save a copy of them, not a reference.",
        (
            variant("always", Edit(TRAINING, "m.w, m.b = best", "pass")),
            variant(
                "when max_iter ends the run",
                Edit(
                    TRAINING, "m.w, m.b = best", "m.w, m.b = best if rule.tripped else (m.w, m.b)"
                ),
            ),
        ),
    ),
    Mistake(
        "t-restarts",
        "training",
        "t restarts from 0 in each call",
        "Carry t on from call to call, with the moments. NURL itself does not, so the group nurl "
        "leaves these cases out.",
        only(Edit(TRAINING, "rng = Rng(cfg.seed)", "rng = Rng(cfg.seed); m.t = 0")),
    ),
    Mistake(
        "restart-seed",
        "restarts",
        "a restart does not use seed + r throughout",
        "Restart r seeds both its initial values and its training with seed + r.",
        (
            variant(
                "training keeps the first seed", Edit(RESTARTS, "replace(cfg, seed=seed)", "cfg")
            ),
            variant(
                "initial values keep the first seed",
                Edit(RESTARTS, "mlp_new(sizes, seed)", "mlp_new(sizes, cfg.seed)"),
            ),
        ),
    ),
    Mistake(
        "restart-tie",
        "restarts",
        "the latest of tied restarts wins",
        "Replace the winner only for a strictly lower best_val.",
        only(Edit(RESTARTS, "min(runs,", "min(list(runs)[::-1],")),
    ),
)
