"""A model as C: a header, and a source file of the runtime and then the model's constants."""

from __future__ import annotations

import re

from ...files import own_text
from ...runtime import Record
from .c_constants import ModelConstants, class_names, result_names
from .c_self_test import self_test_rows
from .c_text import identifier, string


def c_sources(model: Record, stem: str) -> list[str]:
    """The source has the header's text too, so that it stands alone under any name."""
    prefix = identifier(stem)

    def template(name: str) -> str:
        text = own_text("model/exporters/templates/" + name)
        return re.sub(r"\bMODEL_", prefix.upper() + "_", re.sub(r"\bmodel_", prefix + "_", text))

    before, after = template("model.h").split("/* sizes */\n")
    header = before + _sizes(model, prefix.upper()) + after
    first, last = template("runtime.c").split("/* constants */\n")
    constants = ModelConstants(model, prefix).whole()
    tests = template("self_test.c").replace("/* rows */\n", self_test_rows(model))
    return [f"{header}\n{first}{constants}{last}\n{tests}", header]


def _of_kind(model: Record, is_text: bool) -> list[Record]:
    return [column for column in model["columns"] if (column["type"] == "category") == is_text]


def _sizes(model: Record, prefix: str) -> str:
    """Each array's length, under a list of what it holds."""
    rule, text = model["output"], ""
    numbers, texts = (_of_kind(model, is_text) for is_text in (False, True))
    notes = {
        column["name"]: ", in seconds since 1970" for column in numbers if column["type"] == "date"
    }
    for array, names in {
        "numbers": [string(column["name"]) + notes.get(column["name"], "") for column in numbers],
        "texts": [string(column["name"]) for column in texts],
        "results": list(map(string, result_names(rule))),
        "classes": list(map(string, class_names(rule))),
    }.items():
        text += "".join(f"/* {array}[{k}] is {name} */\n" for k, name in enumerate(names))
        text += f"#define {prefix}_{array.upper()} {len(names)}\n"
    return text + f"#define {prefix}_WINDOW {rule.get('window', 1)}\n"
