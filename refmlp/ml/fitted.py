"""A Model under Aner's names. Matrices are lists of rows, and always copies."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, Union

from .. import checks, runtime
from ..aner.data import Dataset, Label
from ..aner.lineage import Lineage
from ..aner.membership import check_apart, check_role
from ..aner.profile import Profile
from ..engine.layout import layer_spans
from ..errors import FormatError
from ..files import Path, document_text, write_text
from ..model.features import unscaled_columns
from ..model.formats import loading
from ..model.formats.checkpoint import checkpoint_document
from ..model.model import Model
from ..model.readers import Reader
from ..spec.classifier import Design
from ..spec.classifier_fit import Observation, best_class, measure
from .alignment import aligned_classes, aligned_rows, by_feature, feature_names, holds_features
from .evaluation import Evaluation

T = TypeVar("T")
Samples = Union[Dataset, Iterable[Any]]


@dataclass(frozen=True)
class FittedClassifier:
    model: Model = field(repr=False)
    _seconds: float = field(default=0.0, compare=False, repr=False)

    def predict(self, samples: Samples) -> list[list[int]]:
        """N × 1 class IDs."""
        return self._results(samples, lambda _, __, logits: [best_class(runtime.finite(logits))])

    def predict_labels(self, samples: Samples) -> list[Label]:
        return self._results(samples, runtime.prediction)

    def probabilities(self, samples: Samples) -> list[list[float]]:
        """N × C, with columns in the order of classes()."""
        return self._results(samples, runtime.class_probabilities)

    def evaluate(self, testing: Dataset) -> Evaluation:
        """Loss and accuracy on rows that neither trained nor scaled this model."""
        state, what = self.model.state, "the data to evaluate"
        checks.instance(what, testing, Dataset)
        check_apart(what, testing, state.trained_on if state else {}, "training or scaling")
        check_role(what, testing, "test", "validation")
        actual = aligned_classes(testing, self.classes())
        design = Design((), self.precision(), state.fits[-1].loss if state else "cross_entropy")
        found = measure(design, self._results(testing, lambda _, __, logits: logits), actual)
        return Evaluation(testing, self.classes(), actual, found, design.objective)

    def _results(self, samples: Samples, read: Reader[T]) -> list[T]:
        model, named = self.model, self.model.state.named if self.model.state else True
        if isinstance(samples, Dataset):
            model, values = aligned_rows(samples, model, named)
            return list(model.results(values, read, "samples"))
        rows = checks.sequence("samples", samples)
        if not named:
            rows = [checks.sequence(f"samples row {k}", row) for k, row in enumerate(rows)]
        elif rows and holds_features(model, rows[0]):
            model = by_feature(model)
        return model.for_each(rows, read)

    def save(self, path: Path) -> None:
        """Write a checkpoint, or the model file that it came from, to a new file."""
        if self.model.state is None:
            self.model.save(path)
        else:
            write_text(
                path, document_text(checkpoint_document(self.model, self.model.state)), False
            )

    def weights(self, layer: int) -> list[list[float]]:
        """inputs × outputs, for the dense layer with this index."""
        m = self.model.network
        w = m.w[layer_spans(m, checks.integer("layer", layer, 0, m.n_layers - 1))[0]]
        return [w[i :: m.sizes[layer]].tolist() for i in range(m.sizes[layer])]

    def bias(self, layer: int) -> list[list[float]]:
        m = self.model.network
        return [m.b[layer_spans(m, checks.integer("layer", layer, 0, m.n_layers - 1))[1]].tolist()]

    def center(self) -> list[list[float]]:
        return [unscaled_columns(self.model.columns)[1][0]["center"]]

    def scale(self) -> list[list[float]]:
        return [unscaled_columns(self.model.columns)[1][0]["scale"]]

    def classes(self) -> list[Label]:
        return self.model.classes

    def feature_names(self) -> list[str]:
        return feature_names(self.model)

    def precision(self) -> str:
        return self.model.precision

    def training_seconds(self) -> float:
        """This fit's elapsed time. It is not saved, so a loaded model gives 0."""
        return self._seconds

    @property
    def _lineage(self) -> Lineage:
        if self.model.state is None:
            raise ValueError("only a checkpoint records this; a model file has no training state")
        return self.model.state

    def training_row_ids(self) -> list[int]:
        """Of every fit so far: rising within each source, and the sources in order of first use."""
        return [row for rows in self._lineage.trained_on.values() for row in sorted(rows)]

    def initial_loss(self) -> float:
        return self._lineage.outcome.initial_loss

    def training_loss(self) -> float:
        return self._lineage.outcome.training_loss

    def training_accuracy(self) -> float:
        return self._lineage.outcome.training_accuracy

    def history(self) -> Sequence[Observation]:
        """Every epoch of the last fit."""
        return list(self._lineage.outcome.history)

    def completed_epochs(self) -> int:
        """Behind these weights, across warm starts. After select_best, the selected epoch."""
        return self._lineage.outcome.state.epochs

    def updates(self) -> int:
        return self._lineage.outcome.state.updates

    def dropout_seed(self) -> int | None:
        seed = self.model.state.dropout_seed if self.model.state else None
        return seed.value if seed else None

    def execution(self) -> Profile:
        return self.model.state.profile if self.model.state else Profile(precision=self.precision())

    def summary(self) -> str:
        state = self.model.state
        facts = {
            "network": state.topology.summary() if state else self.model.layers_in_words(),
            "classes": checks.show_all(self.classes()),
            "execution": self.execution(),
        }
        if state:
            last, seed = state.fits[-1], state.dropout_seed
            facts |= {
                "standardized": "yes" if state.standardize else "no",
                "last fit": f"{last.optimizer} at rate {last.schedule.rate:g}, "
                f"{last.schedule.epochs} epochs over {last.rows} rows, "
                f"batch {last.schedule.batch or 'full'}",
                "weights": f"after epoch {self.completed_epochs()} and {self.updates()} updates"
                + (", selected by validation loss" if last.schedule.select_best else ""),
                "dropout seed": f"{seed.value} ({seed.source})" if seed else "none",
                last.loss: f"{self.initial_loss():.6g} before, {self.training_loss():.6g} after",
                "accuracy": f"{self.training_accuracy():.4f} on the training rows",
            }
        return "\n".join(["Dense classifier", *(f"  {k:14} {v}" for k, v in facts.items())])


def load(path: Path) -> FittedClassifier:
    """The classifier in a checkpoint or a model file, in its saved precision."""
    model = loading.load(path)
    if model.output["rule"] != "softmax":
        raise FormatError(
            f"{os.fspath(path)}: not a classifier with a logit for each class; use refmlp.load"
        )
    return FittedClassifier(model)
