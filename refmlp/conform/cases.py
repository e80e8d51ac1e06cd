"""Cases, the files that hold them, and choosing among them."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from .. import checks, files
from ..documents import Field
from .ladder import RUNGS, height

FORMAT = "refmlp-cases"
VERSION = 1
PROFILES = ("exact", "close")

Json = dict[str, Any]


@dataclass(frozen=True)
class Case:
    name: str
    rung: str
    rules: Sequence[str]  # of SPEC.md
    groups: Sequence[str]  # besides the rung, which is a group too
    profiles: Sequence[str]
    probes: str | None  # a mistake that this case was built to show by itself
    op: str
    input: Json
    output: Json

    def is_in(self, group: str) -> bool:
        return group == self.rung or group in self.groups


def kit_folder() -> Path:
    """Where SPEC.md, the vectors and the ports are: inside a wheel, or beside a checkout."""
    package = Path(__file__).resolve().parent.parent
    inside = package / "conformance"
    return inside if inside.is_dir() else package.parent / "conformance"


def vectors() -> list[Case]:
    """The golden vectors, lowest rung first."""
    folder = kit_folder() / "vectors"
    return [case for rung in RUNGS for case in read_cases(folder / file_name(rung))]


def file_name(rung: str) -> str:
    return f"{height(rung) + 1:02}-{rung}.json"


def cases_text(cases: Iterable[Case]) -> str:
    lines = ",\n".join(json.dumps(asdict(case), separators=(",", ":")) for case in cases)
    return f'{{"format":"{FORMAT}","version":{VERSION},"cases":[\n{lines}\n]}}\n'


def read_cases(path: files.Path) -> list[Case]:
    return files.read_document(path, _read)


def _read(document: Field) -> list[Case]:
    document.check_format(FORMAT, VERSION)
    return [_read_case(item) for item in document["cases"].items()]


def _read_case(item: Field) -> Case:
    if not item["output"].of(dict):
        raise item["output"].error("is empty, so any answer would pass")
    return Case(
        name=item["name"].text(),
        rung=item["rung"].choice(RUNGS),
        rules=item["rules"].texts(),
        groups=item["groups"].texts(),
        profiles=[profile.choice(PROFILES) for profile in item["profiles"].items()],
        probes=item["probes"].text() if "probes" in item else None,
        op=item["op"].text(),
        input=item["input"].of(dict),
        output=item["output"].of(dict),
    )


def groups_of(cases: Iterable[Case]) -> list[str]:
    return list(dict.fromkeys(group for case in cases for group in (case.rung, *case.groups)))


def select(
    cases: Sequence[Case],
    profile: str = "exact",
    groups: Collection[str] = (),
    without: Collection[str] = (),
    names: Collection[str] = (),
) -> list[Case]:
    """The profile's cases that are in any of `groups` or `names`, and in none of `without`."""
    known_groups, known_names = groups_of(cases), {case.name for case in cases}
    for group in (*groups, *without):
        if group not in known_groups:
            raise ValueError(f"no group {checks.show(group)}; there are {', '.join(known_groups)}")
    for name in names:
        if name not in known_names:
            raise ValueError(f"no case is named {checks.show(name)}")
    chosen = [
        case
        for case in cases
        if profile in case.profiles
        and (case.name in names or any(map(case.is_in, groups)) or not (groups or names))
        and not any(map(case.is_in, without))
    ]
    return sorted(chosen, key=lambda case: height(case.rung))
