"""Mistakes in bit patterns, random numbers, initial values, the scaler and the files."""

from __future__ import annotations

from .mistake import Edit, Mistake, Variant, only, variant

BITS, ARITHMETIC = "conform.oracle.basics:_bits", "conform.oracle.basics:_arithmetic"
SPLITMIX, NEXT, U01 = "spec.rng:splitmix64", "spec.rng:Rng.next", "spec.rng:to_u01"
BELOW, SHUFFLE = "spec.rng:Rng.below", "spec.rng:Rng.shuffle"
NEW, FIT, APPLY = "spec.mlp:mlp_new", "spec.mlp:minmax_fit", "spec.mlp:minmax_apply"

READ_AS_DOUBLE = Edit(
    "documents:Field.int64", "int(self.value)", "wrong.through_double(int(self.value))"
)
BIAS = "m.b[m.b_off[layer] + j] = rng.uniform(bound)"
SCALED = "(x - mm.lo[c]) / span"
SAVED = 'json.dumps(document, separators=(",", ":"))'


def _printed(function: str) -> Edit:
    return Edit(BITS, "str(pattern)", f"str(wrong.{function}(pattern))")


def _saved(label: str, text: str) -> Variant:
    """Both files are written as `text`, an expression of the document."""
    return variant(
        label, *(Edit(f"spec.mlp:{name}_save", SAVED, text) for name in ("mlp", "minmax"))
    )


def _each_pattern(expression: str) -> str:
    """An expression for the usual text, in which each pattern p is `expression`."""
    changed = f"v if k in ('sizes', 'n_cols') else [{expression} for p in v]"
    return SAVED.replace("document", f"{{k: {changed} for k, v in document.items()}}")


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
                    "spec.rng:Rng.__init__",
                    "splitmix64(seed, k) for",
                    "splitmix64(wrong.through_double(seed), k) for",
                ),
            ),
            variant(
                "on loading a file",
                Edit(
                    "spec.strict_json:int64", "return value", "return wrong.through_double(value)"
                ),
            ),
            _saved("on saving a file", _each_pattern("wrong.as_javascript_prints(p)")),
        ),
    ),
    Mistake(
        "unsigned-patterns",
        "bits",
        "bit patterns written as unsigned integers",
        "Print a pattern as a signed 64-bit integer: a negative float gives a negative number.",
        (
            variant("in the protocol", Edit(BITS, "str(pattern)", "str(pattern % (1 << 64))")),
            _saved("in files", _each_pattern("p % (1 << 64)")),
        ),
    ),
    Mistake(
        "flush-to-zero",
        "bits",
        "subnormal numbers are flushed to zero",
        "Do not build or link with -ffast-math or -Ofast, and clear the FTZ and DAZ flags.",
        only(
            Edit(
                ARITHMETIC,
                "hex_list(x + y for",
                "hex_list(wrong.flushed(wrong.flushed(x) + wrong.flushed(y)) for",
            ),
            Edit(
                ARITHMETIC,
                "hex_list(x * y for",
                "hex_list(wrong.flushed(wrong.flushed(x) * wrong.flushed(y)) for",
            ),
            Edit(
                ARITHMETIC, "hex_list(x / y for", "hex_list(wrong.flushed(wrong.flushed(x) / y) for"
            ),
            Edit(ARITHMETIC, "sqrt(abs(x))", "sqrt(abs(wrong.flushed(x)))"),
        ),
    ),
    Mistake(
        "signed-shift",
        "generator",
        "right shifts copy the sign bit",
        "Keep the generator's words unsigned, or use the logical shift (>>> in Java).",
        only(
            Edit(SPLITMIX, "(z >> 30)", "(wrong.signed(z) >> 30)"),
            Edit(SPLITMIX, "(z >> 27)", "(wrong.signed(z) >> 27)"),
            Edit(SPLITMIX, "z ^ (z >> 31)", "(z ^ (wrong.signed(z) >> 31)) & MASK64"),
        ),
    ),
    Mistake(
        "other-xoshiro",
        "generator",
        "another member of the xoshiro family",
        "The output is rotl(s1 × 5, 7) × 9: xoshiro256**, not + or ++.",
        (
            variant("xoshiro256+", Edit(NEXT, "(rotl((s1 * 5) & MASK64, 7) * 9)", "(s0 + s3)")),
            variant(
                "xoshiro256++",
                Edit(
                    NEXT, "(rotl((s1 * 5) & MASK64, 7) * 9)", "(rotl((s0 + s3) & MASK64, 23) + s0)"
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
                "all 64 bits, rounded", Edit(U01, "(output >> 11) /", "float(output) / 2048.0 /")
            ),
            variant("52 bits", Edit(U01, "(output >> 11) /", "(output >> 12 << 1) /")),
        ),
    ),
    Mistake(
        "below-modulo",
        "generator",
        "below(n) takes a remainder",
        "Mask the output, and draw again until it is below n.",
        only(Edit(BELOW, "self.next() & mask", "self.next() % n")),
    ),
    Mistake(
        "below-short-mask",
        "generator",
        "the mask in below(n) covers only n − 1",
        "The mask is the smallest 2ᵏ − 1 that is at least n: 15 for n = 8, not 7.",
        only(Edit(BELOW, "n.bit_length()", "(n - 1).bit_length()")),
    ),
    Mistake(
        "backward-shuffle",
        "shuffle",
        "the shuffle runs from the back",
        "For k rising from 0, swap position k with k + below(count − k).",
        only(
            Edit(SHUFFLE, "range(count - 1)", "range(count - 1, 0, -1)"),
            Edit(SHUFFLE, "k + self.below(count - k)", "self.below(k + 1)"),
        ),
    ),
    Mistake(
        "shuffle-extra-draw",
        "shuffle",
        "the shuffle also draws for the last position",
        "Stop at k = count − 2. below(1) moves nothing, but it uses up outputs.",
        only(Edit(SHUFFLE, "range(count - 1)", "range(count)")),
    ),
    Mistake(
        "zero-biases",
        "initial",
        "biases start at zero",
        "Draw each layer's biases after its weights, with the same bound.",
        only(Edit(NEW, BIAS, "pass")),
    ),
    Mistake(
        "initial-order",
        "initial",
        "initial values are drawn in another order",
        "Layer by layer: all its weights in storage order (outputs × inputs), then its biases.",
        (
            variant(
                "inputs × outputs",
                Edit(NEW, "[layer] + k]", "[layer] + k % n_out * n_in + k // n_out]"),
            ),
            variant(
                "every layer's weights first",
                Edit(NEW, BIAS, "pass"),
                Edit(
                    NEW,
                    "return m",
                    "shapes = zip(sizes, sizes[1:]); "
                    "bounds = [sqrt(6.0 / (i + o)) for i, o in shapes for _ in range(o)]; "
                    "m.b = type(m.b)('d', map(rng.uniform, bounds)); return m",
                ),
            ),
        ),
    ),
    Mistake(
        "uniform-regrouped",
        "initial",
        "the uniform draw is bound × (2u − 1)",
        "Compute (2 × (bound × u01)) − bound, in that order.",
        only(
            Edit(
                "spec.rng:Rng.uniform",
                "(2.0 * (bound * self.u01())) - bound",
                "bound * (2.0 * self.u01() - 1.0)",
            )
        ),
    ),
    Mistake(
        "scaler-reciprocal",
        "scaler",
        "the scaler multiplies by a reciprocal",
        "Divide x − lo by hi − lo. Multiplying by 1 / (hi − lo) rounds twice.",
        only(Edit(APPLY, SCALED, "(x - mm.lo[c]) * (1.0 / span)")),
    ),
    Mistake(
        "scaler-clamps",
        "scaler",
        "the scaler clamps to [0, 1]",
        "Let values outside the fitted range scale to below 0 or above 1.",
        only(Edit(APPLY, SCALED, f"min(max({SCALED}, 0.0), 1.0)")),
    ),
    Mistake(
        "scaler-constant-column",
        "scaler",
        "a constant column is divided by 1",
        "Where hi − lo is 0 the result is +0, whatever x is.",
        only(Edit(APPLY, "0.0 if span", "x - mm.lo[c] if span")),
    ),
    Mistake(
        "scaler-ties",
        "scaler",
        "an equal value replaces lo or hi",
        "Compare with strict < and >, so that the first of −0 and +0 stays.",
        only(Edit(FIT, "x < lo[c]", "x <= lo[c]"), Edit(FIT, "x > hi[c]", "x >= hi[c]")),
    ),
    Mistake(
        "file-white-space",
        "files",
        "white space in a saved file",
        "Write no spaces and no final newline.",
        (
            _saved("spaces", "json.dumps(document)"),
            _saved("a final newline", SAVED + " + chr(10)"),
        ),
    ),
)
