"""Mistakes in the stop rule, the training loop and the restarts."""

from __future__ import annotations

from .mistake import Edit, Mistake, only, variant

SPLIT, STOP = "spec.mlp:validation_size", "spec.mlp:StopRule.trips"
ROWS, EPOCH, TRAIN = "spec.mlp:split_rows", "spec.mlp:train_epoch", "spec.mlp:mlp_train"
RESTART = "spec.mlp:restart"

ROUNDED = "round_half_up(val_frac * n)"
SHUFFLE = "rng.shuffle(order, len(order))"
BEST = 'gain if self.cfg.best_rule == "nurl" else lowest'

MISTAKES = (
    Mistake(
        "halves-to-even",
        "stopping",
        "halves are rounded to even",
        "Round val_frac × n with halves away from zero: C's round, not rint or Python's round.",
        only(Edit(SPLIT, ROUNDED, "wrong.nearest_even(val_frac * n)")),
    ),
    Mistake(
        "split-not-rounded",
        "stopping",
        "the validation size is not rounded to the nearest",
        "Round val_frac × n to the nearest integer, halves away from zero.",
        (
            variant("down", Edit(SPLIT, ROUNDED, "int(val_frac * n)")),
            variant("up, as in scikit-learn", Edit(SPLIT, ROUNDED, "-int(-(val_frac * n) // 1)")),
        ),
    ),
    Mistake(
        "patience-exceeded",
        "stopping",
        "training stops only when the stalls exceed the patience",
        "Stop once the count is ≥ n_no_change. scikit-learn uses >.",
        only(
            Edit(STOP, "self.stalls >= self.cfg.n_no_change", "self.stalls > self.cfg.n_no_change")
        ),
    ),
    Mistake(
        "gain-not-strict",
        "stopping",
        "a fall of exactly tol counts as a gain",
        "An epoch is a gain only if criterion < mark − tol.",
        only(Edit(STOP, "criterion < (self.mark", "criterion <= (self.mark")),
    ),
    Mistake(
        "mark-follows-lowest",
        "stopping",
        "the mark moves without a gain",
        "Move the mark only at a gain, so that small falls can add up to one.",
        only(
            Edit(
                STOP,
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
            variant("always the lowest", Edit(STOP, BEST, "lowest")),
            variant("always the last gain", Edit(STOP, BEST, "gain")),
        ),
    ),
    Mistake(
        "last-batch-dropped",
        "training",
        "a short last batch is dropped",
        "Take a step on the remaining rows, however few.",
        only(Edit(EPOCH, "0, len(order), size", "0, max(len(order) - size + 1, 1), size")),
        changes_meaning=True,
    ),
    Mistake(
        "last-batch-size",
        "training",
        "a short last batch is divided by the full batch size",
        "Divide by the number of rows that the batch really has.",
        only(Edit(EPOCH, "len(rows), cfg.lr", "min(size, len(order)), cfg.lr")),
        changes_meaning=True,
    ),
    Mistake(
        "loss-per-batch",
        "training",
        "the epoch's loss adds up per-batch totals",
        "Keep one running total through all the batches of an epoch.",
        only(
            Edit(EPOCH, "zeros(m.n_b), squared_error", "zeros(m.n_b), 0.0"),
            Edit(EPOCH, "= sums.loss", "+= sums.loss"),
        ),
    ),
    Mistake(
        "order-reset",
        "training",
        "each epoch shuffles the original order",
        "Shuffle the training rows as the last epoch left them.",
        only(
            Edit(
                TRAIN,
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
        only(Edit(ROWS, "rng.shuffle(order, n)", "rng.shuffle(order, n if cfg.early_stop else 0)")),
    ),
    Mistake(
        "validation-from-front",
        "training",
        "the validation rows come from the front",
        "The last n_val positions of the shuffled order are the validation rows.",
        only(Edit(ROWS, "order[: n - n_val], order[n - n_val :]", "order[n_val:], order[:n_val]")),
    ),
    Mistake(
        "last-weights-kept",
        "training",
        "the last epoch's weights are kept",
        "With early stopping, restore the best epoch's weights and biases, even if max_iter ended "
        "the run. Save a copy of them, not a reference.",
        (
            variant("always", Edit(TRAIN, "m.w, m.b = best", "pass")),
            variant(
                "when max_iter ends the run",
                Edit(TRAIN, "m.w, m.b = best", "m.w, m.b = best if tripped else (m.w, m.b)"),
            ),
        ),
    ),
    Mistake(
        "t-restarts",
        "training",
        "t restarts from 0 in each call",
        "Carry t on from call to call, with the moments. NURL itself does not, so the group nurl "
        "leaves these cases out.",
        only(Edit(TRAIN, "rng = Rng(cfg.seed)", "rng = Rng(cfg.seed); m.t = 0")),
    ),
    Mistake(
        "restart-seed",
        "restarts",
        "a restart does not use seed + r throughout",
        "Restart r seeds both its initial values and its training with seed + r.",
        (
            variant(
                "training keeps the first seed", Edit(RESTART, "replace(cfg, seed=seed)", "cfg")
            ),
            variant(
                "initial values keep the first seed",
                Edit(RESTART, "mlp_new(sizes, seed)", "mlp_new(sizes, cfg.seed)"),
            ),
        ),
    ),
    Mistake(
        "restart-tie",
        "restarts",
        "the latest of tied restarts wins",
        "Replace the winner only for a strictly lower best_val.",
        only(Edit("spec.mlp:mlp_fit", "best_val < best", "best_val <= best")),
    ),
)
