"""refmlp's own answers to the protocol's operations."""

from __future__ import annotations

from collections.abc import Callable

from ...checks import show
from ...documents import Field
from ...errors import DivergenceError, FormatError
from ...floats import check_float_environment
from ...spec.mlp import read_minmax, read_mlp
from ...spec.strict_json import parse_json
from ..cases import Json
from ..protocol import Unsupported
from . import basics, classifier, regressor

OPERATIONS = {**basics.OPERATIONS, **regressor.OPERATIONS, **classifier.OPERATIONS}
READERS: dict[str, Callable[[object], object]] = {"load": read_mlp, "minmax_load": read_minmax}


def answer(op: str, given: Json, engine: str = "reference") -> Json:
    """The right output. Input of the wrong form raises FormatError; bad values are refused."""
    if op not in OPERATIONS:
        raise Unsupported(f"no operation {show(op)}")
    check_float_environment()
    try:
        return OPERATIONS[op](Field(given, "input"), engine)
    except FormatError:
        raise
    except DivergenceError as error:
        return {"diverged": error.epoch}
    except ValueError:
        return {"refused": True}


def reason(op: str, given: Json) -> str:
    """Why there is no result, or nothing if there is one."""
    try:
        OPERATIONS[op](Field(given, "input"), "auto")
        if op in READERS:
            READERS[op](parse_json(given["text"]))
    except (DivergenceError, ValueError) as error:
        return str(error)
    return ""
