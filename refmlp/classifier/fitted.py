"""A fitted classifier: predictions and readouts. Matrices are lists of rows, and always copies."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Union

from .. import checks
from ..engine.arithmetic import PRECISIONS
from ..engine.choice import local_engine
from ..engine.losses import best_class
from ..engine.network import layer_spans
from ..engine.seam import Job, Row
from ..files import Path, document_text, read_document, write_text
from ..tables.rows import in_order
from .alignment import aligned_classes, aligned_rows
from .checkpoint import checkpoint_document, read_checkpoint
from .data import Dataset, Label
from .evaluation import Evaluation
from .fitting import Observation, finite_logits, measure
from .membership import check_apart, check_role
from .profile import Profile
from .record import Record

# A data set, or rows whose cells are named or in the fitted order.
Samples = Union[Dataset, Iterable[Sequence[float]]]


@dataclass(frozen=True)
class FittedClassifier:
    record: Record = field(repr=False)
    _seconds: float = field(default=0.0, compare=False, repr=False)

    def predict(self, samples: Samples) -> list[list[int]]:
        """N × 1 class IDs."""
        return [[best_class(logits)] for logits in self._logits(samples)]

    def predict_labels(self, samples: Samples) -> list[Label]:
        return [self.record.schema.classes[k] for (k,) in self.predict(samples)]

    def probabilities(self, samples: Samples) -> list[list[float]]:
        """N × C, with columns in the order of classes()."""
        softmax = PRECISIONS[self.precision()].softmax
        return [softmax(logits) for logits in self._logits(samples)]

    def evaluate(self, testing: Dataset) -> Evaluation:
        """Loss and accuracy on rows that neither trained nor scaled this model."""
        record = self.record
        checks.instance("the data to evaluate", testing, Dataset)
        check_apart("the data to evaluate", testing, record.trained_on, "training or scaling")
        check_role("the data to evaluate", testing, "test", "validation")
        actual = aligned_classes(testing, record.schema)
        found = measure(record.design(), self._logits(testing), actual)
        return Evaluation(testing, record.schema.classes, actual, found, record.fits[-1].loss)

    def _logits(self, samples: Samples) -> Iterator[Row]:
        record, m = self.record, self.record.outcome.state.network
        if isinstance(samples, Dataset):
            rows = aligned_rows(samples, record.schema)
        else:
            listed = checks.sequence("samples", samples)
            if record.schema.named:
                listed = in_order(listed, self.feature_names())
            rows = list(checks.rows("samples", listed, m.sizes[0]))
        X = record.scaling.apply("samples", rows)
        return finite_logits(
            local_engine("auto", Job(X, X[:0], record.design())), m, range(len(rows))
        )

    def save(self, path: Path) -> None:
        """Write a checkpoint to a new file in an existing folder."""
        write_text(path, document_text(checkpoint_document(self.record)), overwrite=False)

    def weights(self, layer: int) -> list[list[float]]:
        """inputs × outputs, for the dense layer with this index."""
        m = self.record.outcome.state.network
        w = m.w[layer_spans(m, checks.integer("layer", layer, 0, m.n_layers - 1))[0]]
        return [w[i :: m.sizes[layer]].tolist() for i in range(m.sizes[layer])]

    def bias(self, layer: int) -> list[list[float]]:
        m = self.record.outcome.state.network
        return [m.b[layer_spans(m, checks.integer("layer", layer, 0, m.n_layers - 1))[1]].tolist()]

    def center(self) -> list[list[float]]:
        return [list(self.record.scaling.center)]

    def scale(self) -> list[list[float]]:
        return [list(self.record.scaling.scale)]

    def classes(self) -> list[Label]:
        return list(self.record.schema.classes)

    def feature_names(self) -> list[str]:
        return self.record.schema.feature_names()

    def training_row_ids(self) -> list[int]:
        """Of every fit so far: rising within each source, and the sources in order of first use."""
        return [row for rows in self.record.trained_on.values() for row in sorted(rows)]

    def initial_loss(self) -> float:
        return self.record.outcome.initial_loss

    def training_loss(self) -> float:
        return self.record.outcome.training_loss

    def training_accuracy(self) -> float:
        return self.record.outcome.training_accuracy

    def training_seconds(self) -> float:
        """This fit's elapsed time. It is not saved, so a loaded model gives 0."""
        return self._seconds

    def history(self) -> list[Observation]:
        """Every epoch of the last fit."""
        return list(self.record.outcome.history)

    def completed_epochs(self) -> int:
        """Behind these weights, across warm starts. After select_best, the selected epoch."""
        return self.record.outcome.state.epochs

    def updates(self) -> int:
        return self.record.outcome.state.updates

    def dropout_seed(self) -> int | None:
        return self.record.dropout_seed.value if self.record.dropout_seed else None

    def execution(self) -> Profile:
        return self.record.profile

    def precision(self) -> str:
        return self.record.scaling.precision

    def summary(self) -> str:
        record, last = self.record, self.record.fits[-1]
        batch, seed = last.schedule.batch, record.dropout_seed
        facts = {
            "network": record.topology.summary(),
            "classes": checks.show_all(self.classes()),
            "execution": record.profile,
            "standardized": "yes" if record.standardize else "no",
            "last fit": f"{last.optimizer} at rate {last.schedule.rate:g}, {last.schedule.epochs} "
            f"epochs over {last.rows} rows, batch {batch or 'full'}",
            "weights": f"after epoch {self.completed_epochs()} and {self.updates()} updates"
            + (", selected by validation loss" if last.schedule.select_best else ""),
            "dropout seed": f"{seed.value} ({seed.source})" if seed else "none",
            last.loss: f"{self.initial_loss():.6g} before, {self.training_loss():.6g} after",
            "accuracy": f"{self.training_accuracy():.4f} on the training rows",
        }
        return "\n".join(["Dense classifier", *(f"  {k:14} {v}" for k, v in facts.items())])


def load(path: Path) -> FittedClassifier:
    """The classifier in a checkpoint, in its saved precision."""
    return FittedClassifier(read_document(path, read_checkpoint))
