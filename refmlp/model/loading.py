"""Opening a saved model."""

from __future__ import annotations

from ..files import Path, read_document
from .file import read_model
from .model import Model


def load(path: Path) -> Model:
    return read_document(path, read_model)
