"""How a fitted classifier did on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..aner.data import Dataset, Label
from ..checks import printable
from ..model.scores import confusion_matrix
from ..spec.classifier_fit import Measure


@dataclass(frozen=True, repr=False)
class Evaluation:
    _data: Dataset
    _classes: Sequence[Label]
    _actual: Sequence[int]
    _measure: Measure
    _loss_name: str

    def loss(self) -> float:
        return self._measure.loss

    def accuracy(self) -> float:
        return self._measure.accuracy

    def confusion_matrix(self) -> list[list[int]]:
        """Row i, column j counts the rows of class i that were predicted as class j."""
        return confusion_matrix(self._actual, self._measure.predicted, len(self._classes))

    def classes(self) -> list[Label]:
        return list(self._classes)

    def row_ids(self) -> list[int]:
        return self._data.row_ids()

    def role(self) -> str:
        return self._data.role()

    def fingerprint(self) -> str:
        return self._data.fingerprint()

    def summary(self) -> str:
        names = [printable(str(label)) for label in self._classes]
        indent, width = max(map(len, names)), len(str(len(self._actual))) + 1
        return "\n".join(
            [
                f"Evaluation on {len(self._actual)} rows (role {self.role()})",
                f"  {self._loss_name} {self.loss():.6g}, accuracy {self.accuracy():.4f}",
                "  confusion (actual down, predicted across):",
                *(
                    f"    {name:{indent}} " + "".join(f"{count:{width}}" for count in row)
                    for name, row in zip(names, self.confusion_matrix())
                ),
            ]
        )
