"""The package uses the standard library alone, and none of its platform-dependent arithmetic."""

import ast
import sys
from pathlib import Path

import pytest
from support import ROOT, ok, run

SOURCES = sorted((ROOT / "refmlp").rglob("*.py"))
EXACT_MATH = {"sqrt", "isfinite", "isnan", "inf", "nan", "copysign", "frexp", "ldexp", "floor"}


def nodes():
    for path in SOURCES:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            yield path, node


def imported_modules():
    for _, node in nodes():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module


def test_every_import_resolves_without_site_packages():
    modules = set(imported_modules())
    assert {"array", "json"} <= modules
    assert not modules & {"ctypes", "statistics", "random"}
    ok(run([sys.executable, "-I", "-S", "-c", "import " + ", ".join(modules)]))


def test_no_power_sum_or_inexact_math():
    for path, node in nodes():
        if path.name == "wrong.py":  # Imitating mistakes is its job.
            continue
        where = f"{path}:{getattr(node, 'lineno', 0)}"
        assert not isinstance(getattr(node, "op", None), ast.Pow), where
        assert not (isinstance(node, ast.Name) and node.id in {"sum", "pow", "round"}), where
        if isinstance(node, ast.Import):
            assert "math" not in [alias.name for alias in node.names], where
        if isinstance(node, ast.ImportFrom) and node.module == "math":
            assert {alias.name for alias in node.names} <= EXACT_MATH, where


# A part imports only those in the rows above its own. The second row's also import each other.
LEVELS = [
    {"spec", "runtime"},
    {"checks", "documents", "errors", "files", "floats"},
    {"engine", "tables"},
    {"nurl", "aner"},
    {"model", "conform"},
    {"ml", "nn", "dataset"},
    {"__init__"},
    {"cli"},
    {"__main__"},
]
LEVEL_OF = {part: k for k, level in enumerate(LEVELS) for part in level}


def parts_imported(path, node):
    """The top-level parts of refmlp that this statement imports, however it is spelled."""
    if isinstance(node, ast.Import):
        full = [alias.name.split(".") for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        base = list(path.parts[: -node.level]) if node.level else []
        module = base + (node.module.split(".") if node.module else [])
        full = [[*module, alias.name] for alias in node.names]
    else:
        return set()
    inside = [[*name, "__init__"][1] for name in full if name[0] == "refmlp"]
    return {part if part in LEVEL_OF else "__init__" for part in inside}


def wrong_way(path, node):
    own = path.parts[1].removesuffix(".py")
    others = parts_imported(path, node) - {own}
    beside = LEVEL_OF[own] == 1
    return {part for part in others if LEVEL_OF[part] >= LEVEL_OF[own] + beside}


def test_imports_run_one_way():
    for path, node in nodes():
        assert not wrong_way(path.relative_to(ROOT), node), f"{path}:{node.lineno}"


@pytest.mark.parametrize(
    "statement",
    ["from .. import cli", "from ..cli.main import x", "import refmlp.cli", "from .. import train"],
)
def test_the_layering_test_sees_every_spelling(statement):
    assert wrong_way(Path("refmlp/engine/fast.py"), ast.parse(statement).body[0])
