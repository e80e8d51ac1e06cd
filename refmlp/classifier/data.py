"""Data sets, their identities, and stratified partitions (SPEC D1, D2)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Union

from .. import checks
from ..numerics.rng import Rng
from ..numerics.rounding import round_half_up
from ..tables.columns import Column

Label = Union[int, str]


@dataclass(frozen=True)
class Schema:
    """The features and the classes, each in its order."""

    columns: tuple[Column, ...]
    named: bool  # False if the names are only x0, x1, …, and columns go by position
    target: str
    classes: tuple[Label, ...]

    def feature_names(self) -> list[str]:
        return [
            f"{column.name}={category}" if column.categories else column.name
            for column in self.columns
            for category in column.categories or [""]
        ]


@dataclass(frozen=True)
class Source:
    """All the rows that a data set was made from. Its parts share this."""

    schema: Schema
    rows: Sequence[Sequence[float]]
    class_ids: Sequence[int]
    fingerprint: str


@dataclass(frozen=True, repr=False)
class Dataset:
    """Some rows of a source, in a role. Make one with the functions of refmlp.dataset."""

    source: Source
    ids: Sequence[int]
    part: str = "unspecified"

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        counts = f"{len(self.feature_names())} features, {len(self.classes())} classes"
        return f"<Dataset: {len(self)} rows, {counts}, role {self.part}>"

    def features(self) -> list[list[float]]:
        return [list(self.source.rows[row]) for row in self.ids]

    def class_ids(self) -> list[int]:
        return [self.source.class_ids[row] for row in self.ids]

    def labels(self) -> list[Label]:
        return [self.source.schema.classes[k] for k in self.class_ids()]

    def classes(self) -> list[Label]:
        """Those of the whole source, whether or not this part has a row of each."""
        return list(self.source.schema.classes)

    def feature_names(self) -> list[str]:
        return self.source.schema.feature_names()

    def row_ids(self) -> list[int]:
        """Each row's index in its source."""
        return list(self.ids)

    def role(self) -> str:
        """One of "train", "validation", "test" and "unspecified"."""
        return self.part

    def fingerprint(self) -> str:
        return self.source.fingerprint

    def partition(self, validation: float, test: float, seed: int) -> Partition:
        """Hold out these shares of every class."""
        if self.part not in ("unspecified", "train"):
            raise ValueError(
                f"these rows are held out for {self.part}, and cannot become training rows"
            )
        parts = stratify(self.class_ids(), validation, test, checks.integer("seed", seed))
        for role, share, positions in zip(("validation", "test"), (validation, test), parts[1:]):
            if share and not positions:
                raise ValueError(f"no class has enough rows for a {role} share of {share}")
        train, held, tested = (
            replace(self, ids=tuple(self.ids[k] for k in positions), part=role)
            for role, positions in zip(("train", "validation", "test"), parts)
        )
        return Partition(train, held, tested)


@dataclass(frozen=True)
class Partition:
    _train: Dataset
    _validation: Dataset
    _test: Dataset

    def train(self) -> Dataset:
        return self._train

    def validation(self) -> Dataset:
        return self._validation

    def test(self) -> Dataset:
        return self._test


def stratify(
    class_ids: Sequence[int], validation: float, test: float, seed: int
) -> tuple[list[int], list[int], list[int]]:
    """The positions for training, validation and the test. Every class keeps a training row."""
    validation, test = checks.share("validation", validation), checks.share("test", test)
    if validation + test >= 1.0:
        raise ValueError(f"validation + test must be below 1, not {validation + test}")
    members: dict[int, list[int]] = {}
    for position, class_id in enumerate(class_ids):
        members.setdefault(class_id, []).append(position)
    rng = Rng(seed)
    training, held, tested = [], [], []
    for _, rows in sorted(members.items()):
        n = len(rows)
        rng.shuffle(rows, n)
        n_test = min(round_half_up(test * n), n - 1)
        n_val = min(round_half_up(validation * n), n - 1 - n_test)
        tested += rows[:n_test]
        held += rows[n_test : n_test + n_val]
        training += rows[n_test + n_val :]
    return sorted(training), sorted(held), sorted(tested)
