"""Mistakes in Adam."""

from __future__ import annotations

from .mistake import Edit, Mistake, only, variant

STEP, SIZE, UPDATE = "spec.mlp:adam_step", "spec.mlp:step_size", "spec.mlp:adam_update"

WEIGHT_GRADIENT = "(sums.w[k] + (alpha * m.w[k])) / batch"
BIAS_GRADIENT = "sums.b[k] / batch"
MOVE = "((step * m[k]) / (sqrt(v[k]) + EPSILON))"


def _power(expression: str) -> Edit:
    return Edit("spec.powers:power", "if t >= SETTLED:", f"return {expression}\n    if False:")


MISTAKES = (
    Mistake(
        "stuck-t",
        "adam",
        "Adam's step counter stays at 1",
        "Add 1 to t before each step, in the model itself and not in a copy of it.",
        (
            variant(
                "never stored",
                Edit(STEP, "m.t += 1", "pass"),
                Edit(STEP, "lr, m.t)", "lr, m.t + 1)"),
            ),
            variant("always 1", Edit(STEP, "m.t += 1", "m.t = 1")),
        ),
        changes_meaning=True,
    ),
    Mistake(
        "inexact-pow",
        "adam",
        "βᵗ comes from an inexact pow",
        "Compute βᵗ with pairs of doubles, as rule A2 shows.",
        (
            variant("Math.pow of Node 20", _power("wrong.recorded_pow('node', beta, t)")),
            variant("StrictMath.pow of Java 17", _power("wrong.recorded_pow('java', beta, t)")),
        ),
    ),
    Mistake(
        "running-product",
        "adam",
        "βᵗ is a running product in one double",
        "Its error grows with t. Compute βᵗ with pairs of doubles, as rule A2 shows.",
        only(_power("wrong.running_product(beta, t)")),
    ),
    Mistake(
        "no-bias-correction",
        "adam",
        "Adam has no bias correction",
        "The step is lr × (√(1 − β₂ᵗ) / (1 − β₁ᵗ)).",
        only(_power("0.0")),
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
                    STEP,
                    "step_size(lr, m.t)",
                    "lr, 1.0 - power(BETA1, m.t), 1.0 - power(BETA2, m.t)",
                ),
                Edit(UPDATE, MOVE, f"({move} if type(step) is tuple else {MOVE})"),
            )
            for label, move in (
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
        only(Edit(UPDATE, "(sqrt(v[k]) + EPSILON)", "sqrt(v[k] + EPSILON)")),
        changes_meaning=True,
    ),
    Mistake(
        "literal-one-minus-beta",
        "adam",
        "1 − β is written as a literal",
        "Compute 1 − 0.9 and 1 − 0.999 in doubles. They are not the doubles nearest 0.1 and 0.001.",
        tuple(
            variant(
                f"{one}, {two}", Edit(UPDATE, "1.0 - BETA1", one), Edit(UPDATE, "1.0 - BETA2", two)
            )
            for one, two in (("0.1", "0.001"), ("0.1", "1 - 0.999"), ("1 - 0.9", "0.001"))
        ),
    ),
    Mistake(
        "adam-regrouped",
        "adam",
        "Adam's products are grouped differently",
        "Keep the parentheses of rules A2 to A4, and divide by the batch size.",
        (
            variant("((1 − β₂) × g) × g", Edit(UPDATE, "(g * g)", "g * g")),
            variant(
                "step × (m / …)", Edit(UPDATE, MOVE, "(step * (m[k] / (sqrt(v[k]) + EPSILON)))")
            ),
            variant("(lr × √…) / …", Edit(SIZE, "lr * (sqrt(", "(lr * sqrt(")),
            variant(
                "× (1 / batch)",
                Edit(STEP, WEIGHT_GRADIENT, "(sums.w[k] + (alpha * m.w[k])) * (1.0 / batch)"),
                Edit(STEP, BIAS_GRADIENT, "sums.b[k] * (1.0 / batch)"),
            ),
        ),
    ),
    Mistake(
        "l2-on-biases",
        "adam",
        "the L2 penalty reaches the biases",
        "Add alpha × p for weights only. A framework's weight decay usually covers biases too.",
        only(Edit(STEP, BIAS_GRADIENT, "(sums.b[k] + alpha * m.b[k]) / batch")),
        changes_meaning=True,
    ),
    Mistake(
        "l2-after-division",
        "adam",
        "the L2 term is added after the division",
        "The gradient is (sum + alpha × p) / batch: the penalty is divided too.",
        only(Edit(STEP, WEIGHT_GRADIENT, "sums.w[k] / batch + alpha * m.w[k]")),
        changes_meaning=True,
    ),
)
