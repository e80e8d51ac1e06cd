"""The source of some of refmlp's functions and classes, with everything that they use."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import cache
from importlib.util import resolve_name
from typing import Any

from ..files import own_source


def excerpt(wanted: Iterable[Any]) -> str:
    """Imports first, and then each definition after those that it depends on."""
    imports: dict[str, set[str]] = {}
    definitions: dict[str, str] = {}
    seen: set[tuple[str, str]] = set()

    def include(module: str, name: str) -> None:
        node = _bindings(module).get(name)
        if node is None or (module, name) in seen:  # None for local and built-in names
            return
        seen.add((module, name))
        if isinstance(node, ast.Import):
            imports.setdefault("", set()).add(name)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            imports.setdefault(node.module or "", set()).add(name)
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            include(resolve_name(relative, module.rpartition(".")[0]), name)
        else:
            for used in _free_names(node):
                include(module, used)
            definitions[name] = _text(module, node)

    for item in wanted:
        include(item.__module__, item.__name__)
    lines = [f"import {name}\n" for name in sorted(imports.pop("", ()))]
    lines += [
        f"from {m} import {', '.join(sorted(names))}\n" for m, names in sorted(imports.items())
    ]
    return "\n\n".join(["".join(lines), *definitions.values()])


@cache
def _bindings(module: str) -> dict[str, ast.stmt]:
    """Each top-level name, and the statement that binds it."""
    bindings: dict[str, ast.stmt] = {}
    for node in ast.parse(own_source(module)).body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            bindings[node.name] = node
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            bindings.update((alias.name, node) for alias in node.names)
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            bindings[node.targets[0].id] = node
    return bindings


def _free_names(node: ast.stmt) -> list[str]:
    names = [n for n in ast.walk(node) if isinstance(n, ast.Name)]
    local = {n.id for n in names if isinstance(n.ctx, ast.Store)}
    local.update(n.arg for n in ast.walk(node) if isinstance(n, ast.arg))
    return sorted({n.id for n in names} - local)


def _text(module: str, node: ast.stmt) -> str:
    first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return "".join(own_source(module).splitlines(keepends=True)[first - 1 : node.end_lineno])
