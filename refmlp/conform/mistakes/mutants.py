"""Private copies of refmlp that make a mistake.

A mutant is the package imported once more under another name, with some modules' source edited
on the way in. That works because all imports inside refmlp are relative.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

from ...files import own_source
from ..protocol import Backend
from . import wrong
from .mistake import Variant

PACKAGE = __name__.rsplit(".", 3)[0]
ALIAS = "_refmlp_mutant"
HOLLOW = ("", ".conform")  # packages whose __init__ imports far more than a mutant needs
SHARED = (".errors", ".conform.cases", ".conform.protocol")  # so that exceptions are the same


@lru_cache(maxsize=256)
def mutant(variants: tuple[Variant, ...]) -> Backend:
    """The oracle with these edits."""
    importer = _Importer(edited_sources(variants))
    for suffix in HOLLOW:
        package = sys.modules[ALIAS + suffix] = ModuleType(ALIAS + suffix)
        package.__path__ = import_module(PACKAGE + suffix).__path__
    for suffix in SHARED:
        sys.modules[ALIAS + suffix] = import_module(PACKAGE + suffix)
    sys.meta_path.insert(0, importer)
    try:
        answer: Backend = import_module(f"{ALIAS}.conform.oracle").answer
        return answer
    finally:
        sys.meta_path.remove(importer)
        for name in [name for name in sys.modules if name.startswith(ALIAS)]:
            del sys.modules[name]


def edited_sources(variants: Iterable[Variant]) -> dict[str, str]:
    sources: dict[str, str] = {}
    for edit in (edit for variant in variants for edit in variant.edits):
        source = sources.get(edit.module) or own_source(f"{PACKAGE}.{edit.module}")
        if source.count(edit.old) != 1:
            raise LookupError(f"{edit.module} does not hold {edit.old!r} exactly once")
        sources[edit.module] = source.replace(edit.old, edit.new)
    return sources


def can_combine(*variants: Variant) -> bool:
    """Two variants that rewrite the same text cannot both be made."""
    try:
        edited_sources(variants)
    except LookupError:
        return False
    return True


class _Importer(MetaPathFinder, Loader):
    def __init__(self, sources: dict[str, str]) -> None:
        self.sources = {f"{ALIAS}.{module}": source for module, source in sources.items()}

    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in self.sources else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["wrong"] = wrong
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))
