"""Mistakes in Adam."""

from __future__ import annotations

from .mistake import Edit, Mistake, only, variant

ADAM = "engine.optimizers"

WEIGHT_GRADIENT = "(total + (alpha * p)) / rows"
BIAS_GRADIENTS = "[total / rows for total in sums.b]"
FIRST_MOMENT = "(BETA1 * m[k]) + (rest1 * g)"
SECOND_MOMENT = "(BETA2 * v[k]) + (rest2 * (g * g))"
UPDATE = "((step * m[k]) / (sqrt(v[k]) + EPSILON))"
POWERS = "from ..numerics.powers import power"

MISTAKES = (
    Mistake(
        "stuck-t",
        "adam",
        "Adam's step counter stays at 1",
        "Add 1 to t before each step, in the model itself and not in a copy of it.",
        (
            variant(
                "never stored",
                Edit(
                    ADAM, "m.t += 1\n    step = step_size(lr, m.t)", "step = step_size(lr, m.t + 1)"
                ),
            ),
            variant("always 1", Edit(ADAM, "m.t += 1", "m.t = 1")),
        ),
        changes_meaning=True,
    ),
    Mistake(
        "inexact-pow",
        "adam",
        "βᵗ comes from an inexact pow",
        "Compute βᵗ with pairs of doubles, as rule A2 shows.",
        tuple(
            variant(
                label,
                Edit(ADAM, POWERS, f"power = lambda beta, t: wrong.recorded_pow({key!r}, beta, t)"),
            )
            for label, key in (
                ("Math.pow of Node 20", "node"),
                ("StrictMath.pow of Java 17", "java"),
            )
        ),
    ),
    Mistake(
        "running-product",
        "adam",
        "βᵗ is a running product in one double",
        "Its error grows with t. Compute βᵗ with pairs of doubles, as rule A2 shows.",
        only(Edit(ADAM, POWERS, "power = wrong.running_product")),
    ),
    Mistake(
        "no-bias-correction",
        "adam",
        "Adam has no bias correction",
        "The step is lr × (√(1 − β₂ᵗ) / (1 − β₁ᵗ)).",
        only(Edit(ADAM, POWERS, "power = lambda beta, t: 0.0")),
        changes_meaning=True,
    ),
    Mistake(
        "epsilon-pytorch",
        "adam",
        "ε is placed as in PyTorch",
        "Add ε to the uncorrected √v. With torch.optim.Adam, set eps to 1e-8 / √(1 − β₂ᵗ) "
        "before step t.",
        tuple(
            variant(
                label,
                Edit(
                    ADAM,
                    "step = step_size(lr, m.t)",
                    "step = lr, 1.0 - power(BETA1, m.t), 1.0 - power(BETA2, m.t)",
                ),
                Edit(ADAM, UPDATE, update),
            )
            for label, update in (
                (
                    "with √v / √(1 − β₂ᵗ)",
                    "(step[0] / step[1]) * (m[k] / (sqrt(v[k]) / sqrt(step[2]) + EPSILON))",
                ),
                ("with m̂ and v̂", "step[0] * (m[k] / step[1]) / (sqrt(v[k] / step[2]) + EPSILON)"),
            )
        ),
        changes_meaning=True,
    ),
    Mistake(
        "epsilon-in-root",
        "adam",
        "ε is inside the square root",
        "Divide by √v + ε.",
        only(Edit(ADAM, "(sqrt(v[k]) + EPSILON)", "sqrt(v[k] + EPSILON)")),
        changes_meaning=True,
    ),
    Mistake(
        "literal-one-minus-beta",
        "adam",
        "1 − β is written as a literal",
        "Compute 1 − 0.9 and 1 − 0.999 in doubles. They are not the doubles nearest 0.1 and 0.001.",
        tuple(
            variant(rests, Edit(ADAM, "1.0 - BETA1, 1.0 - BETA2", rests))
            for rests in ("0.1, 0.001", "0.1, 1 - 0.999", "1 - 0.9, 0.001")
        ),
    ),
    Mistake(
        "adam-regrouped",
        "adam",
        "Adam's products are grouped differently",
        "Keep the parentheses of rules A2 to A4, and divide by the batch size.",
        (
            variant("((1 − β₂) × g) × g", Edit(ADAM, "(rest2 * (g * g))", "(rest2 * g * g)")),
            variant(
                "step × (m / …)", Edit(ADAM, UPDATE, "(step * (m[k] / (sqrt(v[k]) + EPSILON)))")
            ),
            variant(
                "(lr × √…) / …",
                Edit(
                    ADAM,
                    "lr * (sqrt(1.0 - power(BETA2, t)) /",
                    "((lr * sqrt(1.0 - power(BETA2, t))) /",
                ),
            ),
            variant(
                "× (1 / batch)",
                Edit(ADAM, WEIGHT_GRADIENT, "(total + (alpha * p)) * (1.0 / rows)"),
                Edit(ADAM, BIAS_GRADIENTS, "[total * (1.0 / rows) for total in sums.b]"),
            ),
        ),
    ),
    Mistake(
        "l2-on-biases",
        "adam",
        "the L2 penalty reaches the biases",
        "Add alpha × p for weights only. A framework's weight decay usually covers biases too.",
        only(
            Edit(
                ADAM,
                BIAS_GRADIENTS,
                "[(total + alpha * p) / rows for total, p in zip(sums.b, m.b)]",
            )
        ),
        changes_meaning=True,
    ),
    Mistake(
        "l2-after-division",
        "adam",
        "the L2 term is added after the division",
        "The gradient is (sum + alpha × p) / batch: the penalty is divided too.",
        only(Edit(ADAM, WEIGHT_GRADIENT, "total / rows + alpha * p")),
        changes_meaning=True,
    ),
)
