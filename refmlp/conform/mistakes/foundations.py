"""Mistakes in bit patterns, random numbers, initial values, the scaler and the files."""

from __future__ import annotations

from .mistake import Edit, Mistake, only, variant

BASICS, RNG = "conform.oracle.basics", "numerics.rng"
INITIAL, SCALER, FILES = "regressor.initial", "regressor.scaler", "regressor.files"

READ_AS_DOUBLE = Edit(
    "documents", "Field(int(self.value),", "Field(wrong.through_double(int(self.value)),"
)
SHUFFLE = "for k in range(count - 1):\n            other = k + self.below(count - k)"
FILL_WEIGHTS = "w.extend(rng.uniform(bound) for _ in range(n_out * n_in))"
FILL_BIASES = "b.extend(rng.uniform(bound) for _ in range(n_out))"
SCALE = "return 0.0 if span == 0.0 else (x - lo) / span"
SAVED = 'json.dumps(fields, separators=(",", ":"))'


def _printed(function: str) -> Edit:
    return Edit(BASICS, "str(pattern)", f"str(wrong.{function}(pattern))")


def _saved(expression: str) -> Edit:
    """Each pattern p in a saved file becomes `expression`."""
    changed = f"lambda values: [{expression} for p in right_patterns(values)]"
    return Edit(
        FILES,
        'T = TypeVar("T")',
        f'T = TypeVar("T")\nright_patterns = signed_patterns\nsigned_patterns = {changed}',
    )


MISTAKES = (
    Mistake(
        "int64-through-double",
        "bits",
        "64-bit integers pass through doubles",
        "A double holds only 53 bits. Parse and print seeds and bit patterns as 64-bit integers. "
        "In JavaScript use BigInt, and do not read a model file's numbers with JSON.parse.",
        (
            variant("on reading", READ_AS_DOUBLE),
            variant("on reading and writing", READ_AS_DOUBLE, _printed("through_double")),
            variant("as JavaScript numbers", READ_AS_DOUBLE, _printed("as_javascript_prints")),
            variant(
                "the seed",
                Edit(
                    RNG, "splitmix64(seed, k) for", "splitmix64(wrong.through_double(seed), k) for"
                ),
            ),
            variant(
                "on loading a file",
                Edit(
                    "documents",
                    'array("q", patterns)',
                    'array("q", map(wrong.through_double, patterns))',
                ),
            ),
            variant("on saving a file", _saved("wrong.as_javascript_prints(p)")),
        ),
    ),
    Mistake(
        "unsigned-patterns",
        "bits",
        "bit patterns written as unsigned integers",
        "Print a pattern as a signed 64-bit integer: a negative float gives a negative number.",
        (
            variant("in the protocol", Edit(BASICS, "str(pattern)", "str(pattern % (1 << 64))")),
            variant("in files", _saved("p % (1 << 64)")),
        ),
    ),
    Mistake(
        "flush-to-zero",
        "bits",
        "subnormal numbers are flushed to zero",
        "Do not build or link with -ffast-math or -Ofast, and clear the FTZ and DAZ flags.",
        only(
            Edit(
                BASICS,
                "hex_list(x + y for",
                "hex_list(wrong.flushed(wrong.flushed(x) + wrong.flushed(y)) for",
            ),
            Edit(
                BASICS,
                "hex_list(x * y for",
                "hex_list(wrong.flushed(wrong.flushed(x) * wrong.flushed(y)) for",
            ),
            Edit(BASICS, "hex_list(x / y for", "hex_list(wrong.flushed(wrong.flushed(x) / y) for"),
            Edit(BASICS, "sqrt(abs(x))", "sqrt(abs(wrong.flushed(x)))"),
        ),
    ),
    Mistake(
        "signed-shift",
        "generator",
        "right shifts copy the sign bit",
        "Keep the generator's words unsigned, or use the logical shift (>>> in Java).",
        only(
            Edit(RNG, "(z >> 30)", "(wrong.signed(z) >> 30)"),
            Edit(RNG, "(z >> 27)", "(wrong.signed(z) >> 27)"),
            Edit(RNG, "z ^ (z >> 31)", "(z ^ (wrong.signed(z) >> 31)) & MASK64"),
        ),
    ),
    Mistake(
        "other-xoshiro",
        "generator",
        "another member of the xoshiro family",
        "The output is rotl(s1 × 5, 7) × 9: xoshiro256**, not + or ++.",
        (
            variant("xoshiro256+", Edit(RNG, "(rotl((s1 * 5) & MASK64, 7) * 9)", "(s0 + s3)")),
            variant(
                "xoshiro256++",
                Edit(
                    RNG, "(rotl((s1 * 5) & MASK64, 7) * 9)", "(rotl((s0 + s3) & MASK64, 23) + s0)"
                ),
            ),
        ),
    ),
    Mistake(
        "u01-bits",
        "generator",
        "u01 does not use exactly the top 53 bits",
        "Shift the output right by 11, convert it, and divide by 2⁵³.",
        (
            variant(
                "all 64 bits, rounded", Edit(RNG, "(output >> 11) /", "float(output) / 2048.0 /")
            ),
            variant("52 bits", Edit(RNG, "(output >> 11) /", "(output >> 12 << 1) /")),
        ),
    ),
    Mistake(
        "below-modulo",
        "generator",
        "below(n) takes a remainder",
        "Mask the output, and draw again until it is below n.",
        only(Edit(RNG, "self.next() & mask", "self.next() % n")),
    ),
    Mistake(
        "below-short-mask",
        "generator",
        "the mask in below(n) covers only n − 1",
        "The mask is the smallest 2ᵏ − 1 that is at least n: 15 for n = 8, not 7.",
        only(Edit(RNG, "n.bit_length()", "(n - 1).bit_length()")),
    ),
    Mistake(
        "backward-shuffle",
        "shuffle",
        "the shuffle runs from the back",
        "For k rising from 0, swap position k with k + below(count − k).",
        only(
            Edit(
                RNG,
                SHUFFLE,
                "for k in range(count - 1, 0, -1):\n            other = self.below(k + 1)",
            )
        ),
    ),
    Mistake(
        "shuffle-extra-draw",
        "shuffle",
        "the shuffle also draws for the last position",
        "Stop at k = count − 2. below(1) moves nothing, but it uses up outputs.",
        only(Edit(RNG, "range(count - 1)", "range(count)")),
    ),
    Mistake(
        "zero-biases",
        "initial",
        "biases start at zero",
        "Draw each layer's biases after its weights, with the same bound.",
        only(Edit(INITIAL, FILL_BIASES, "b.extend([0.0] * n_out)")),
    ),
    Mistake(
        "initial-order",
        "initial",
        "initial values are drawn in another order",
        "Layer by layer: all its weights in storage order (outputs × inputs), then its biases.",
        (
            variant(
                "inputs × outputs",
                Edit(
                    INITIAL,
                    FILL_WEIGHTS,
                    "v = [rng.uniform(bound) for _ in range(n_out * n_in)]; "
                    "w.extend(x for j in range(n_out) for x in v[j::n_out])",
                ),
            ),
            variant(
                "every layer's weights first",
                Edit(
                    INITIAL,
                    FILL_BIASES,
                    "pass\n    for n_in, n_out in zip(sizes, sizes[1:]):\n"
                    f"        bound = sqrt(6.0 / (n_in + n_out)); {FILL_BIASES}",
                ),
            ),
        ),
    ),
    Mistake(
        "uniform-regrouped",
        "initial",
        "the uniform draw is bound × (2u − 1)",
        "Compute (2 × (bound × u01)) − bound, in that order.",
        only(Edit(RNG, "(2.0 * (bound * self.u01())) - bound", "bound * (2.0 * self.u01() - 1.0)")),
    ),
    Mistake(
        "scaler-reciprocal",
        "scaler",
        "the scaler multiplies by a reciprocal",
        "Divide x − lo by hi − lo. Multiplying by 1 / (hi − lo) rounds twice.",
        only(Edit(SCALER, "(x - lo) / span", "(x - lo) * (1.0 / span)")),
    ),
    Mistake(
        "scaler-clamps",
        "scaler",
        "the scaler clamps to [0, 1]",
        "Let values outside the fitted range scale to below 0 or above 1.",
        only(Edit(SCALER, "(x - lo) / span", "min(max((x - lo) / span, 0.0), 1.0)")),
    ),
    Mistake(
        "scaler-constant-column",
        "scaler",
        "a constant column is divided by 1",
        "Where hi − lo is 0 the result is +0, whatever x is.",
        only(Edit(SCALER, SCALE, "return (x - lo) / (span or 1.0)")),
    ),
    Mistake(
        "scaler-ties",
        "scaler",
        "an equal value replaces lo or hi",
        "Compare with strict < and >, so that the first of −0 and +0 stays.",
        only(Edit(SCALER, "x < lo[c]", "x <= lo[c]"), Edit(SCALER, "x > hi[c]", "x >= hi[c]")),
    ),
    Mistake(
        "file-white-space",
        "files",
        "white space in a saved file",
        "Write no spaces and no final newline.",
        (
            variant("spaces", Edit(FILES, SAVED, "json.dumps(fields)")),
            variant("a final newline", Edit(FILES, SAVED, SAVED + " + chr(10)")),
        ),
    ),
)
