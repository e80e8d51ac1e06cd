"""The rows of the self-test in C, with the bits that refmlp gives for them."""

from __future__ import annotations

from collections.abc import Sequence

from ... import runtime
from ...floats import to_hex
from ...runtime import Record
from .c_constants import class_names
from .c_text import Constants, fields
from .made_up import made_up_rows, value_of

TEST_ROWS = 12


def self_test_rows(model: Record) -> str:
    """Each with the bits of its results and then its probabilities. A refused row is left out."""
    rule, columns, constants = model["output"], model["columns"], Constants()
    history: list[Sequence[object]] = []
    cases = []
    for row in made_up_rows(model, TEST_ROWS + min(rule.get("window", 1) - 1, 100)):
        try:
            values = list(map(value_of, columns, row))
            outputs = runtime.forward(model, runtime.encode_row(columns, values))
            expected = _as_numbers(model, runtime.windowed(rule, history, values), outputs)
        except ValueError:
            continue
        cases.append(
            fields(
                numbers=constants.numbers(
                    "test_numbers", (x for x in row if not isinstance(x, str))
                ),
                texts=constants.strings("test_texts", (x for x in row if isinstance(x, str))),
                bits=constants.array(
                    "uint64_t", "test_bits", [f"0x{to_hex(x)}u" for x in expected]
                ),
            )
        )
    if not cases:
        raise ValueError("cannot export this model to C: it refuses every row made up to test it")
    return (
        constants.text
        + "static const struct test tests[] = {\n"
        + "".join(f"    {case},\n" for case in cases)
        + "};\n"
    )


def _as_numbers(model: Record, values: Sequence[object], outputs: runtime.Floats) -> list[float]:
    rule, found = model["output"], runtime.prediction(model, values, outputs)
    if rule["rule"] == "anomaly":
        return [found.score, found.flag, [c["name"] for c in model["columns"]].index(found.column)]
    results = [rule["labels"].index(found)] if "labels" in rule else found
    return [
        *results,
        *(runtime.class_probabilities(model, values, outputs) if class_names(rule) else ()),
    ]
