"""The one Model, whatever trained, imported or loaded it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, tee
from typing import TYPE_CHECKING, Any, TypeVar

from .. import runtime
from ..engine.layout import layer_spans
from ..engine.matrices import DenseLayer, dense_layers
from ..engine.seam import prefers_plain_loops, run_length
from ..files import Path, document_text, write_text
from ..runtime import Floats, Record
from ..spec.mlp import Mlp
from ..tables.columns import Column
from ..tables.rows import table_of
from ..tables.table import Row, Table
from .features import encoded, placed, scaled_columns, standard

if TYPE_CHECKING:
    from ..aner.lineage import Lineage

T = TypeVar("T")
# From the model's record, a row's values and the network's outputs, to what is wanted of the row.
Reader = Callable[[Record, Sequence[Any], Floats], T]

TASKS = {"values": "regress", "softmax": "classify", "binary": "classify", "anomaly": "anomaly"}


@dataclass(frozen=True)
class Model:
    columns: Sequence[Record]  # how each cell becomes inputs
    network: Mlp
    activations: Sequence[Sequence[str]]  # what follows each layer's sums
    output: Record  # the rule that turns the last layer's values into a prediction
    precision: str = "Float64"
    training: dict[str, Any] = field(default_factory=dict, repr=False)  # where it came from
    state: Lineage | None = field(default=None, repr=False)  # what a warm start goes on from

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

    def predict(self, rows: Iterable[Any]) -> list[Any]:
        """For each row: a list of target values, a label, or a (score, flag, column) verdict.

        A row is a dict, or a list in the order of `names`.
        """
        return [result for _, result in self.stream(table_of(rows, self.names), runtime.prediction)]

    def probabilities(self, rows: Iterable[Any]) -> list[list[float]]:
        table, _ = table_of(rows, self.names), self.classes
        return [result for _, result in self.stream(table, runtime.class_probabilities)]

    def save(self, path: Path, overwrite: bool = False) -> None:
        from .formats.model_file import model_document

        write_text(path, document_text(model_document(self)), overwrite)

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
        return {**parts, "layers": layers}

    def stream(
        self, table: Table, read: Reader[T], engine: str = "auto"
    ) -> Iterator[tuple[Row, T]]:
        """Each row of a table with its result, holding only a few in memory at a time."""
        rows, again = tee(table.rows)
        return zip(again, self.results(self.typed(table, rows), read, table.source, engine))

    def typed(self, table: Table, rows: Iterable[Row]) -> Iterator[Row]:
        """The values of the model's columns in these rows of a table."""
        kinds = list(zip(table.find(self.names), (column["type"] for column in self.columns)))
        return ((row[0], [table.value(row, k, kind) for k, kind in kinds]) for row in rows)

    def results(
        self, rows: Iterator[Row], read: Reader[T], source: str, engine: str = "auto"
    ) -> Iterator[T]:
        """The same, for rows whose cells have been read."""
        while run := list(islice(rows, run_length(self.network))):
            outputs = self._forward([encoded(self.columns, row, source) for row in run], engine)
            for (number, values), last in zip(run, outputs):
                try:
                    yield read(self.record, values, last)
                except ValueError as problem:
                    raise placed(problem, source, number) from None

    def _forward(self, rows: Sequence[Floats], engine: str) -> Sequence[Floats]:
        r = runtime.rounding(self.record)
        plain = engine == "reference" or (engine == "auto" and prefers_plain_loops())
        for k, layer in enumerate(self.record["layers"]):
            if plain:
                rows = [runtime.dense(layer, row, r) for row in rows]
            else:
                rows = self._kernel_layers[k].forward(rows)
            rows = [runtime.activate(layer["activations"], row, r) for row in rows]
        return rows

    @cached_property
    def _kernel_layers(self) -> list[DenseLayer]:
        return dense_layers(self.network, self.precision)


def relu_layers(m: Mlp) -> list[list[str]]:
    """The regressor's activations: a ReLU after every layer but the last."""
    return [["relu"] for _ in range(m.n_layers - 1)] + [[]]


def values_rule(names: Sequence[str], scaling: Record) -> Record:
    center, scale = scaling["center"], scaling["scale"]
    return {"rule": "values", "names": list(names), "center": center, "scale": scale}


def class_rule(name: str, labels: Sequence[Any], rule: str = "softmax") -> Record:
    return {"rule": rule, "name": name, "labels": list(labels)}


def anomaly_rule(threshold: float, columns: Sequence[Column], minmax: Record) -> Record:
    """Min-max scaling hides any change in a constant column, so the score measures such a column
    in thousandths of its constant."""
    ranges = zip(minmax["lo"], minmax["hi"])
    spans = [(hi - lo) or abs(lo) / 1000.0 or 0.001 for lo, hi in ranges]
    targets = scaled_columns(columns, standard(minmax["lo"], spans))
    return {"rule": "anomaly", "threshold": threshold, "columns": targets}
