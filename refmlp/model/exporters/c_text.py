"""Numbers, text and constant arrays as C source."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from math import isnan

from .literals import WIDTH, wrapped


def number(x: float) -> str:
    return "NAN" if isnan(x) else repr(float(x))


def string(text: str) -> str:
    """All but the plainest bytes are escaped, so it can neither end a comment nor hold a
    trigraph."""
    plain = text.encode("utf-8", "surrogatepass").decode("latin-1")
    return '"' + re.sub(r"[^ !#-)+->A-\[\]^_a-~]", lambda c: f"\\{ord(c[0]):03o}", plain) + '"'


def identifier(stem: str) -> str:
    name = re.sub("[^a-z0-9]+", "_", stem.lower()).strip("_")
    return name if name[:1].isalpha() else ("model_" + name).rstrip("_")


class Constants:
    """Arrays, each defined once and before its first use."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}
        self.text = ""

    def array(self, kind: str, name: str, items: Sequence[str]) -> str:
        """Its name; or NULL, since C has no empty array."""
        if not items:
            return "NULL"
        body = " ".join(item + "," for item in items)[:-1]
        if len(kind + name + body) > WIDTH - 28:
            each_line = "".join(f"    {item},\n" for item in items)
            body = "\n" + (each_line if " " in "".join(items) else wrapped(body.split(), "    "))
        if kind + body not in self.names:
            self.names[kind + body] = f"{name}_{len(self.names)}"
            self.text += f"static const {kind} {self.names[kind + body]}[] = {{{body}}};\n"
        return self.names[kind + body]

    def numbers(self, name: str, values: Iterable[float]) -> str:
        return self.array("double", name, list(map(number, values)))

    def strings(self, name: str, texts: Iterable[str]) -> str:
        return self.array("char *const", name, [*map(string, texts), "NULL"])


def fields(**values: object) -> str:
    """A struct's initialiser, without the fields that are zero anyway."""
    given = (f".{key} = {value}" for key, value in values.items() if value not in (0, "NULL"))
    return "{" + (", ".join(given) or "0") + "}"
