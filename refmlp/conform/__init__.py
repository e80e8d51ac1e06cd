"""The conformance kit: golden vectors, a runner, and a diagnosis of what went wrong.

A backend written in Python can be checked from its own test suite; see `check` and `Functions`.
"""

from .cases import Case, read_cases
from .check import check
from .functions import Functions
from .kit import vectors
from .oracle import answer
from .protocol import Unsupported, serve
from .report import Report

__all__ = [
    "Case",
    "Functions",
    "Report",
    "Unsupported",
    "answer",
    "check",
    "read_cases",
    "serve",
    "vectors",
]
