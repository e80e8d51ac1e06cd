"""Opening any file that refmlp or NURL saves."""

from __future__ import annotations

import io
from typing import IO, TYPE_CHECKING, Any

from ...documents import Field, with_checksum
from ...files import Path, read_document
from ..model import Model
from . import model_file

if TYPE_CHECKING:
    from .others import Saved


def load(source: Path | IO[Any]) -> Model:
    """The model in a model file, a classifier's checkpoint or NURL's network file.

    `source` is a path, an open file, or the text itself.
    """
    if (
        isinstance(source, str)
        and source.lstrip("\ufeff \t\r\n").startswith("{")
        and source.rstrip().endswith("}")
    ):
        return loads(source)
    return read_document(source, _read_model)


def loads(text: str | bytes) -> Model:
    return load(io.StringIO(text) if isinstance(text, str) else io.BytesIO(text))


def load_saved(source: Path | IO[Any]) -> tuple[Saved, bool]:
    """Whatever the file holds, as it stands; and whether it still has its checksum, if it has
    one."""

    def read(document: Field) -> tuple[Saved, bool]:
        saved = _read_saved(document, checked=False)
        contents = document.of(dict)
        needs_one = contents.get("format") == model_file.FORMAT and contents["version"] > 1
        return saved, not needs_one or contents == with_checksum(contents)

    return read_document(source, read)


def _read_model(document: Field) -> Model:
    if isinstance(saved := _read_saved(document, checked=True), Model):
        return saved
    from .others import as_model

    return as_model(saved)


def _read_saved(document: Field, checked: bool) -> Saved:
    if document.of(dict).get("format") == model_file.FORMAT:
        return model_file.read_model(document, checked)
    from .others import read_other

    return read_other(document)
