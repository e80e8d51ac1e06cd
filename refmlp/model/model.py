"""The one Model, whatever trained, imported or loaded it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any, TypeVar

from .. import checks, runtime
from ..engine.layout import layer_spans
from ..engine.matrices import DenseLayer, dense_layers
from ..engine.seam import prefers_plain_loops
from ..files import Path, document_text, write_text
from ..runtime import Floats, Record
from ..spec.mlp import Mlp
from ..tables.rows import table_of
from ..tables.table import Row, Table
from ..tables.typed import RowReader
from .encoders import Encoder, encoder_of, spans_of
from .features import placed
from .oddities import ENOUGH_ROWS, Tally
from .readers import Reader, prediction_reader

if TYPE_CHECKING:
    from ..aner.lineage import Lineage
    from ..engine.pool import ParallelContext
    from .training.verification import Verification

T = TypeVar("T")
Rows = Any  # a list of rows, or a data frame
MAX_WINDOW = 10_000

TASKS = {"values": "regress", "softmax": "classify", "binary": "classify", "anomaly": "anomaly"}


@dataclass(frozen=True, repr=False)
class Model:
    columns: Sequence[Record]  # how each cell becomes inputs
    network: Mlp
    activations: Sequence[Sequence[str]]  # what follows each layer's sums
    output: Record  # the rule that turns the last layer's values into a prediction
    precision: str = "Float64"
    training: dict[str, Any] = field(default_factory=dict)  # where it came from
    state: Lineage | None = None  # what a warm start goes on from
    unused: Sequence[int] = ()  # the places, among the training table's inputs, of those left out
    separator: str = ","  # of the training table
    header: bool = True  # whether that had one

    @property
    def names(self) -> list[str]:
        """The input columns, in the order that plain rows must have."""
        return [column["name"] for column in self.columns]

    @property
    def task(self) -> str:
        return TASKS[self.output["rule"]]

    @property
    def classes(self) -> list[Any]:
        """A classifier's labels, in the order of its probabilities."""
        if self.task != "classify":
            raise ValueError(f"only a classifier has probabilities; this one's task is {self.task}")
        return list(self.output["labels"])

    def __repr__(self) -> str:
        what = self.output.get("names") or [self.output.get("name")]
        subject = "" if self.task == "anomaly" else f" {runtime.show_all(what, 3)}"
        shape = "-".join(map(str, self.network.sizes))
        return f"<Model: {self.task}{subject} from {len(self.columns)} columns, network {shape}>"

    def predict(
        self, rows: Rows, *, strict: bool = False, threshold: float | None = None,
        interval: float | None = None,
    ) -> list[Any]:  # fmt: skip
        """For each row: a list of target values, a label, or a (score, flag, column) verdict.

        A row is a dict, or a list in the order of `names`; a data frame will do for the rows.
        With `strict`, a gap, an unseen category or a far-out value is an error. `threshold` is the
        score of an anomaly, or the probability of the second of two classes, that must be passed.
        With an `interval` such as 0.9, a low and a high value follow each target's.
        """
        read = prediction_reader(self.output, self.training, threshold, interval)
        return self.for_each(rows, read, strict)

    def probabilities(self, rows: Rows, *, strict: bool = False) -> list[list[float]]:
        """For each row, the probability of each of `classes`."""
        return self.classes and self.for_each(rows, runtime.class_probabilities, strict)

    def for_each(self, rows: Rows, read: Reader[T], strict: bool = False) -> list[T]:
        table = table_of(rows, self.names, self.unused)
        typed = list(self.typed(table, table.rows))
        if strict or len(typed) >= ENOUGH_ROWS:
            tally = Tally(self.columns, table.source, strict)
            typed = list(tally(typed))
            tally.check_file()
        return list(self.results(iter(typed), read, table.source))

    def evaluate(self, rows: Rows, target: str | Sequence[str] = ()) -> dict[str, Any]:
        """The scores on labelled rows. A list has the targets after the inputs."""
        from .evaluation import evaluation, target_records

        given = checks.names("target", target)
        names = [*self.names, *(record["name"] for record in target_records(self, given))]
        return evaluation(self, table_of(rows, names), given)[0]

    def explain(self, rows: Rows, row: int | None = None) -> dict[str, Any]:
        """The columns by their importance over these rows; or their parts in the row of this
        index."""
        from .explanation import one_row, ranking

        table = table_of(rows, self.names, self.unused)
        if not (typed := list(self.typed(table, table.rows))):
            raise table.error("no rows of data")
        if row is None:
            return ranking(self, typed, table.source)
        return one_row(self, typed, checks.integer("row", row, 0, len(typed) - 1), table.source)

    def update(self, rows: Rows, **settings: Any) -> Model:
        """A new model that goes on from this one. The keywords are those of `train`."""
        from .training.door import train

        return train(rows, start=self, **settings)

    def verify(
        self, rows: Rows, *, columns: Sequence[str] | None = None, start: Model | None = None,
        execution: ParallelContext | None = None,
    ) -> Verification:  # fmt: skip
        """True if training on these rows gives this model; its `differences` say why not."""
        from .training.door import verify

        return verify(self, rows, columns, start, execution)

    def dumps(self) -> str:
        """The text of the model file."""
        from .formats.model_file import model_document

        return document_text(model_document(self))

    def save(self, path: Path | IO[Any], overwrite: bool = False) -> None:
        """To a path, or to a file that is open for text or for bytes."""
        if isinstance(path, (str, os.PathLike)):
            write_text(path, self.dumps(), overwrite)
        else:
            path.write(self.dumps() if hasattr(path, "encoding") else self.dumps().encode())

    def export(self, path: Path, overwrite: bool = False) -> None:
        """Write one Python file that predicts the same bits without refmlp."""
        from .exporters.python import python_source

        write_text(path, python_source(self.record), overwrite)

    def layers_in_words(self) -> str:
        sizes = self.network.sizes
        layers = (" ".join([str(n), *names]) for n, names in zip(sizes[1:], self.activations))
        return " > ".join([str(sizes[0]), *layers])

    @cached_property
    def record(self) -> Record:
        """All that prediction needs, as the plain data that the runtime takes."""
        m, layers = self.network, []
        for layer, names in enumerate(self.activations):
            (weights, biases), n_in = layer_spans(m, layer), m.sizes[layer]
            units = [m.w[k : k + n_in] for k in range(weights.start, weights.stop, n_in)]
            layers.append({"activations": names, "biases": m.b[biases], "weights": units})
        parts = {"precision": self.precision, "columns": self.columns, "output": self.output}
        return {**parts, "unused": self.unused, "layers": layers}

    def typed(self, table: Table, rows: Iterable[Row]) -> Iterator[Row]:
        """The values of the model's columns in these rows of a table."""
        return RowReader(table, self.columns, self.separator)(rows)

    def results(
        self, rows: Iterator[Row], read: Reader[T], source: str, engine: str = "auto"
    ) -> Iterator[T]:
        """What `read` makes of each row of values, as soon as that row has come."""
        plain = engine == "reference" or (engine == "auto" and prefers_plain_loops())
        forward, record = self._plain_forward if plain else self._quick_forward, self.record
        history: list[Any] = []
        for number, values in rows:
            try:
                yield read(record, runtime.windowed(self.output, history, values), forward(values))
            except ValueError as problem:
                raise placed(problem, source, number) from None

    def _plain_forward(self, values: Sequence[Any]) -> Floats:
        return runtime.forward(self.record, runtime.encode_row(self.columns, values))

    def _quick_forward(self, values: Sequence[Any]) -> Floats:
        try:
            entries = [entry for f, value in zip(self.encoders, values) for entry in f(value)]
        except ValueError:
            return self._plain_forward(values)  # That names the column.
        return self.after_first_sums(self.kernel_layers[0].forward_entries(entries))

    def after_first_sums(self, sums: Floats) -> Floats:
        r = runtime.rounding(self.record)
        outputs = runtime.activate(self.activations[0], sums, r)
        for layer, names in zip(self.kernel_layers[1:], self.activations[1:]):
            outputs = runtime.activate(names, layer.forward([outputs])[0], r)
        return outputs

    @cached_property
    def encoders(self) -> list[Encoder]:
        return [encoder_of(c, span.start) for c, span in zip(self.columns, spans_of(self.columns))]

    def __getstate__(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @cached_property
    def kernel_layers(self) -> list[DenseLayer]:
        return dense_layers(self.network, self.precision)


def relu_layers(m: Mlp) -> list[list[str]]:
    """The regressor's activations: a ReLU after every layer but the last."""
    return [["relu"] for _ in range(m.n_layers - 1)] + [[]]


def values_rule(names: Sequence[str], scaling: Record) -> Record:
    center, scale = scaling["center"], scaling["scale"]
    return {"rule": "values", "names": list(names), "center": center, "scale": scale}


def class_rule(name: str, labels: Sequence[Any], rule: str = "softmax") -> Record:
    return {"rule": rule, "name": name, "labels": list(labels)}
