"""Reading JSON that nobody has checked: bounded parsing, and fields that say what is wrong."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Collection
from itertools import accumulate
from math import inf
from typing import Any, TypeVar

from .checks import all_finite, show, show_all
from .errors import FormatError
from .numerics.bits import INT64_MAX, INT64_MIN, Buffer, from_hex

T = TypeVar("T")

MAX_DEPTH = 64
HEX_FLOAT = re.compile(r"[0-9a-f]{16}")
_DECIMAL = re.compile(r"-?[0-9]{1,19}")
_KINDS = {str: "text", int: "an integer", bool: "true or false", list: "a list", dict: "an object"}


def parse_json(text: str) -> Any:
    """Strict JSON, with the same limits on every interpreter."""
    if _depth(text) > MAX_DEPTH:
        raise FormatError(f"nested more than {MAX_DEPTH} levels deep")
    try:
        return json.loads(
            text, parse_int=_short_int, parse_constant=_no_constant, object_pairs_hook=_no_repeats
        )
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise FormatError(f"not valid JSON ({place}: {error.msg})") from None


def _depth(text: str) -> int:
    outside_strings = "".join(re.sub(r"\\.", "", text).split('"')[::2])
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", outside_strings))
    return max(accumulate(steps), default=0)


def _short_int(digits: str) -> float:
    # Converting a huge integer takes quadratic time, and no field accepts one.
    return int(digits) if len(digits) <= 20 else inf


def _no_constant(word: str) -> None:
    raise FormatError(f"not valid JSON ({word} is not a JSON value)")


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise FormatError(f"the key {show(key)} is repeated")
        result[key] = value
    return result


class Field:
    """A JSON value and its place in the document. Each method reads it as one kind of thing."""

    def __init__(self, value: Any, path: str = "") -> None:
        self.value = value
        self.path = path

    def error(self, problem: str) -> FormatError:
        return FormatError(f"{self.path or 'the document'} {problem}")

    def of(self, kind: type[T]) -> T:
        if type(self.value) is not kind:  # Exact, because True is an int to isinstance.
            raise self.error(f"must be {_KINDS[kind]}, not {show(self.value)}")
        return self.value

    def __contains__(self, key: str) -> bool:
        """Whether the key is there and not null."""
        return self.of(dict).get(key) is not None

    def __getitem__(self, key: str) -> Field:
        if key not in self.of(dict):
            raise self.error(f"has no key {key!r}")
        return Field(self.value[key], f"{self.path}.{key}" if self.path else key)

    def items(self, count: int | None = None) -> list[Field]:
        return [Field(item, f"{self.path}[{k}]") for k, item in enumerate(self._list(count))]

    def _list(self, count: int | None) -> list[Any]:
        values = self.of(list)
        if count is not None and len(values) != count:
            raise self.error(f"must have {count} entries, not {len(values)}")
        return values

    def text(self) -> str:
        if re.search("[\ud800-\udfff]", self.of(str)):
            raise self.error("holds half of a surrogate pair, which is not text")
        return self.of(str)

    def texts(self, count: int | None = None) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items(count))

    def choice(self, options: Collection[str]) -> str:
        if self.text() not in options:
            raise self.error(f"must be one of {show_all(options)}, not {show(self.value)}")
        return self.text()

    def integer(self, low: int = INT64_MIN, high: int = INT64_MAX) -> int:
        if not low <= self.of(int) <= high:
            raise self.error(f"must be from {low} to {high}, not {self.value}")
        return self.of(int)

    def integers(self, low: int = INT64_MIN, high: int = INT64_MAX) -> list[int]:
        return [item.integer(low, high) for item in self.items()]

    def int64(self) -> int:
        """A signed 64-bit integer, which we write as a string to keep it out of a double."""
        if not _DECIMAL.fullmatch(self.text()):
            raise self.error(f"must be a decimal integer in a string, not {show(self.value)}")
        return Field(int(self.value), self.path).integer()

    def bits(self) -> float:
        """Any float, written as 16 hex digits."""
        if not HEX_FLOAT.fullmatch(self.text()):
            raise self.error(f"must be 16 lower-case hex digits, not {show(self.value)}")
        return from_hex(self.value)

    def buffer(self, count: int | None = None) -> Buffer:
        floats = (Field(v, f"{self.path}[{k}]").bits() for k, v in enumerate(self._list(count)))
        return array("d", floats)

    def finite(self) -> float:
        if not all_finite([self.bits()]):
            raise self.error("is not finite")
        return self.bits()

    def finite_buffer(self, count: int | None = None) -> Buffer:
        values = self.buffer(count)
        if not all_finite(values):
            raise self.error("holds a value that is not finite")
        return values

    def scales(self, count: int) -> Buffer:
        values = self.finite_buffer(count)
        if any(value <= 0.0 for value in values):
            raise self.error("must hold only values above 0")
        return values

    def signed_buffer(self, count: int) -> Buffer:
        """Floats written as signed 64-bit integers, as in NURL's files."""
        patterns = (
            Field(v, f"{self.path}[{k}]").integer() for k, v in enumerate(self._list(count))
        )
        # Through bytes, since passing a signalling NaN around as a float may quieten it.
        return array("d", array("q", patterns).tobytes())

    def check_format(self, name: str, version: int) -> None:
        """Refuse a document of another format, or of a version that this release cannot read."""
        if "format" not in self:
            raise FormatError(f"not a {name} file")
        if self["format"].value != name:
            raise FormatError(f"not a {name} file: its format is {show(self['format'].value)}")
        found = self["version"].integer(1)
        if found > version:
            raise FormatError(
                f"{name} version {found} is newer than version {version}, "
                "the latest that this refmlp reads; upgrade refmlp"
            )
