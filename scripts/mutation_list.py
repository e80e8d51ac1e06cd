"""The list of mutants that no case can kill."""

from __future__ import annotations

from mutation_edits import source_of

LIST = "scripts/equivalent-mutants.txt"


def listed_mutants() -> dict[str, str]:
    """Each one's name, and its kind: the word in brackets that starts its group's reason."""
    kinds, kind = {}, None
    for line in source_of(LIST).splitlines():
        if line.startswith("["):
            kind = line[1 : line.index("]")]
        elif line.startswith("- "):
            if kind is None or line[2:] in kinds:
                raise ValueError(f"{LIST} repeats this, or gives it no reason: {line}")
            kinds[line[2:]] = kind
    return kinds
