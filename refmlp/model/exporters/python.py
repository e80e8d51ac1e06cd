"""A model as one Python file: refmlp's runtime, whole, and then the model's record."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from typing import Any

from ...files import own_source
from ...runtime import Record

HEADER = """\
# A trained model, exported by refmlp. It needs only Python 3.9 or later.
# Call predict(rows). A row is a dict by column name, or a list in the order of MODEL["columns"].
"""
PREDICT = '''
def predict(rows):
    """For each row: a list of target values, a label, or a (score, flag, column) verdict."""
    return run(MODEL, rows, prediction)
'''
PROBABILITIES = '''
def probabilities(rows):
    """For each row, the probability of each of MODEL["output"]["labels"]."""
    return run(MODEL, rows, class_probabilities)
'''


def python_source(model: Record) -> str:
    entries = [PREDICT, PROBABILITIES] if "labels" in model["output"] else [PREDICT]
    return "\n".join([HEADER + own_source("runtime"), *entries, f"\nMODEL = {_literal(model)}\n"])


def _literal(value: Any, indent: str = "") -> str:
    """Text only ever goes through repr, which is what keeps a column's name from becoming code."""
    if value is None or isinstance(value, (str, int, float)):
        return repr(value)
    inner = indent + "    "
    if isinstance(value, Mapping):
        brackets, parts = "{}", [f"{key!r}: {_literal(v, inner)}" for key, v in value.items()]
    else:
        brackets, parts = "[]", [_literal(item, inner) for item in value]
    line = ", ".join(parts)
    if len(inner + line) <= 80 and "\n" not in line:
        return brackets[0] + line + brackets[1]
    if all(isinstance(item, float) for item in value):
        wrapped = textwrap.wrap(line, 99 - len(inner), break_on_hyphens=False)
        parts = [part.rstrip(",") for part in wrapped]
    return (
        brackets[0] + "\n" + "".join(f"{inner}{part},\n" for part in parts) + indent + brackets[1]
    )
