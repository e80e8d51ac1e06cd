"""Mistakes that only the classifier can make."""

from __future__ import annotations

from .mistake import Edit, Mistake, only, variant

ELEMENTARY, ACTIVATIONS, LOSSES = "numerics.elementary", "engine.activations", "engine.losses"
FLOAT32, ARITHMETIC, FITTING = "engine.float32", "engine.arithmetic", "classifier.fitting"
TOPOLOGY, STANDARDIZE = "classifier.topology", "numerics.standardize"

SIGMOID = "def sigmoid("
PRODUCTS32 = "f32(m.w[w0 + j * n_in + i] * a[in0 + i])"


def _platform(*names: str) -> Edit:
    """Rebinding a name after its definition redirects every caller."""
    lines = "".join(f"{name} = wrong.platform_function({name!r})\n" for name in names)
    return Edit(ELEMENTARY, SIGMOID, lines + SIGMOID)


MISTAKES = (
    Mistake(
        "platform-functions",
        "functions",
        "exp, log or tanh comes from the platform's library",
        "Libraries differ in the last bit. Port the short functions of rules M1 to M3.",
        only(_platform("exp", "log", "tanh")),
    ),
    Mistake(
        "one-branch-sigmoid",
        "functions",
        "the sigmoid is 1 / (1 + exp(−x)) for negative x too",
        "For x < 0, compute e / (1 + e) with e = exp(x).",
        only(Edit(ELEMENTARY, "(e if x < 0.0 else 1.0) / (1.0 + e)", "1.0 / (1.0 + exp(-x))")),
    ),
    Mistake(
        "layer-seed",
        "dense-initial",
        "a layer's generator is not seeded with seed + its index",
        "Each dense layer has a new generator. Only dense layers count towards the index.",
        (
            variant(
                "one seed for all", Edit(TOPOLOGY, "Rng(topology.seed + k)", "Rng(topology.seed)")
            ),
            variant(
                "one generator for all",
                Edit(TOPOLOGY, "Rng(topology.seed + k)", "rng if k else Rng(topology.seed)"),
            ),
        ),
    ),
    Mistake(
        "partition-unsorted",
        "partition",
        "the parts keep their shuffled order",
        "Put each part's rows back in the order of the source.",
        only(
            Edit(
                "classifier.data",
                "sorted(training), sorted(held), sorted(tested)",
                "training, held, tested",
            )
        ),
    ),
    Mistake(
        "sample-deviation",
        "standardize",
        "the scale is the sample standard deviation",
        "Divide the sum of squares by n, not n − 1.",
        only(Edit(STANDARDIZE, "squares) / len(values)", "squares) / (len(values) - 1)")),
    ),
    Mistake(
        "plain-variance",
        "standardize",
        "deviations are squared without being divided by the largest",
        "Divide each deviation by the largest before squaring, and multiply the root by it.",
        only(Edit(STANDARDIZE, "max(abs(x) for x in values)", "1.0")),
    ),
    Mistake(
        "constant-by-variance",
        "standardize",
        "a constant column is recognised by its variance",
        "Compare the values themselves. The rounded mean of equal values may differ from them.",
        only(Edit(STANDARDIZE, "all(x == column[0] for x in column)", "False")),
    ),
    Mistake(
        "dropout-unscaled",
        "dropout",
        "kept units are not scaled",
        "Multiply each kept unit by 1 / (1 − p) in training, and do nothing outside it.",
        only(Edit(ACTIVATIONS, "return 1.0 / (1.0 - probability)", "return 1.0")),
    ),
    Mistake(
        "dropout-keeps-p",
        "dropout",
        "p is taken as the chance of keeping a unit",
        "A unit is dropped if its draw is below p.",
        (
            variant(
                "kept below p",
                Edit(ARITHMETIC, "draw < stage.probability", "draw >= stage.probability"),
            ),
            variant(
                "kept below 1 − p",
                Edit(ARITHMETIC, "draw < stage.probability", "draw >= 1 - stage.probability"),
            ),
        ),
    ),
    Mistake(
        "softmax-unshifted",
        "dense-forward",
        "softmax does not subtract the largest logit",
        "Subtract it before exp. Otherwise the bits differ, and large logits overflow.",
        only(Edit(LOSSES, "top = max(logits)", "top = 0.0")),
    ),
    Mistake(
        "softmax-reciprocal",
        "dense-forward",
        "softmax multiplies by a reciprocal",
        "Divide each power by the denominator.",
        only(Edit(LOSSES, "power / denominator", "power * (1.0 / denominator)")),
    ),
    Mistake(
        "last-of-tied-classes",
        "dense-forward",
        "the last of tied classes is predicted",
        "Replace the best class only for a strictly larger logit.",
        only(Edit(LOSSES, "max(range(len(logits))", "max(reversed(range(len(logits)))")),
    ),
    Mistake(
        "float32-rounded-late",
        "dense-forward",
        "Float32 sums keep extra precision",
        "Round after every product and every addition. In C use float throughout; in JavaScript "
        "wrap each operation in Math.fround. Fused multiply-add has this effect too.",
        (
            variant("products are not rounded", Edit(FLOAT32, PRODUCTS32, PRODUCTS32[3:])),
            variant(
                "the sum is a double",
                Edit(
                    FLOAT32,
                    "total32(m.b[b0 + j], products)",
                    "f32(wrong.total(m.b[b0 + j], products))",
                ),
            ),
        ),
    ),
    Mistake(
        "log-of-probability",
        "dense-gradients",
        "cross entropy is −log of the probability",
        "Compute log(denominator) − (logit − top), which stays finite when the probability is 0.",
        only(Edit(LOSSES, "log(denominator) - (logits[label] - top)", "-log(deltas[label])")),
    ),
    Mistake(
        "mse-skips-softmax",
        "dense-gradients",
        "the squared error's deltas skip the derivative of softmax",
        "Each logit moves every probability: its delta is p × (slope − the mean slope).",
        only(Edit(LOSSES, "[p * (slope - mean_slope) for", "[slope for")),
        changes_meaning=True,
    ),
    Mistake(
        "derivative-of-output",
        "dense-gradients",
        "an activation is applied again inside its derivative",
        "Use the stage's output a: 1 − a² for tanh, and a × (1 − a) for the sigmoid.",
        only(
            Edit(ACTIVATIONS, "(1.0 - (a * a))", "(1.0 - (tanh(a) * tanh(a)))"),
            Edit(ACTIVATIONS, "(a * (1.0 - a))", "(sigmoid(a) * (1.0 - sigmoid(a)))"),
        ),
        changes_meaning=True,
    ),
    Mistake(
        "dropout-not-in-backward",
        "dense-gradients",
        "deltas ignore dropout",
        "Multiply each delta by the factor that its unit had in the forward pass.",
        only(
            Edit(
                ARITHMETIC, "(factors, values), factors", "(factors, values), [1.0] * len(factors)"
            )
        ),
    ),
    Mistake(
        "dropout-by-position",
        "dense-gradients",
        "a mask depends on the row's position instead of its ID",
        "Key each mask by the row's ID in its source.",
        only(Edit(ARITHMETIC, "design.row_ids[row]", "row")),
    ),
    Mistake(
        "float32-constants",
        "dense-update",
        "1 − β is subtracted before rounding to Float32",
        "Round β first, as in C's 1.0f - 0.999f, which is 0.00099998713 and not 0.001.",
        only(
            Edit(FLOAT32, "f32(1.0 - BETA1), f32(1.0 - BETA2)", "f32(1.0 - 0.9), f32(1.0 - 0.999)")
        ),
    ),
    Mistake(
        "shuffle-seed",
        "dense-training",
        "an epoch's shuffle does not use seed + completed epochs",
        "Seed a new generator each epoch, and count completed epochs across warm starts.",
        (
            variant(
                "the same seed every epoch",
                Edit(FITTING, "Rng(schedule.seed + completed_epochs)", "Rng(schedule.seed)"),
            ),
            variant(
                "counted within the fit",
                Edit(FITTING, "schedule, state.epochs)", "schedule, state.epochs - start.epochs)"),
            ),
        ),
    ),
    Mistake(
        "dropout-update-restarts",
        "dense-training",
        "the update that keys dropout restarts in a later fit",
        "Count updates across warm starts, apart from Adam's t.",
        only(Edit(FITTING, "sums, state.updates)", "sums, state.updates - start.updates)")),
    ),
    Mistake(
        "optimizer-not-reset",
        "dense-training",
        "Adam's state survives a change of optimiser",
        "Zero the moments and t when the optimiser differs from the last fit's.",
        only(Edit(FITTING, "if optimizer != start.optimizer:", "if False:")),
    ),
    Mistake(
        "selected-latest",
        "dense-training",
        "the latest of equally good epochs is selected",
        "Replace the selected epoch only for a strictly lower validation loss.",
        only(Edit(FITTING, "held.loss < lowest", "held.loss <= lowest")),
    ),
)
