"""A model's record as a literal, laid out for people to read."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Mapping
from typing import Any

WIDTH = 99


def wrapped(items: Iterable[str], indent: str) -> str:
    """Lines of items that hold no space."""
    lines = textwrap.wrap(
        " ".join(items), WIDTH - len(indent), break_on_hyphens=False, break_long_words=False
    )
    return "".join(f"{indent}{line}\n" for line in lines)


def is_floats(value: Any) -> bool:
    is_list = not isinstance(value, (str, Mapping)) and isinstance(value, Iterable)
    return is_list and len(value) > 0 and all(isinstance(item, float) for item in value)


def literal(
    value: Any, atom: Callable[[Any], str], floats: Callable[[Any, str], str], indent: str = ""
) -> str:
    """Text only ever goes through `atom`, which is what keeps a name from becoming code."""
    if value is None or isinstance(value, (str, int, float)):
        return atom(value)
    if is_floats(value):
        return floats(value, indent)
    inner = indent + "    "
    if isinstance(value, Mapping):
        brackets = "{}"
        parts = [f"{atom(key)}: {literal(v, atom, floats, inner)}" for key, v in value.items()]
    else:
        brackets, parts = "[]", [literal(item, atom, floats, inner) for item in value]
    line = ", ".join(parts)
    if len(inner + line) < WIDTH - 12 and "\n" not in line:
        return brackets[0] + line + brackets[1]
    return (
        brackets[0] + "\n" + "".join(f"{inner}{part},\n" for part in parts) + indent + brackets[1]
    )
