"""refmlp's own answers to the protocol's operations."""

from __future__ import annotations

from ...checks import show
from ...documents import Field
from ...errors import DivergenceError, FormatError
from ...floats import check_float_environment
from ..cases import Json
from ..protocol import Unsupported
from . import basics, classifier, regressor

OPERATIONS = {**basics.OPERATIONS, **regressor.OPERATIONS, **classifier.OPERATIONS}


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
