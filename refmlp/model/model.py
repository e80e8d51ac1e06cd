"""A trained model, with all that it needs to predict from raw rows."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

from ..engine.choice import local_engine
from ..engine.design import design_of
from ..engine.seam import Job, Row, run_length
from ..errors import NotFiniteError
from ..files import Path, document_text, write_text
from ..tables.columns import encode
from ..tables.rows import table_of
from ..tables.table import Record, Table
from .export import python_source
from .file import Parts, model_document
from .outputs import Anomaly, Classes, finite

T = TypeVar("T")
Reader = Callable[[Row, Row], T]  # from a row's inputs and the network's outputs


class Model(Parts):
    @property
    def names(self) -> list[str]:
        """The input columns, in the order that plain rows must have."""
        return [column.name for column in self.columns]

    @property
    def task(self) -> str:
        if isinstance(self.output, Classes):
            return "classify"
        return "anomaly" if isinstance(self.output, Anomaly) else "regress"

    @property
    def classes(self) -> list[Any]:
        """A classifier's labels, in the order of its probabilities."""
        return list(self.class_rule().labels)

    def predict(self, rows: Iterable[Any]) -> list[Any]:
        """For each row: a list of target values, a label, or a (score, flag, column) verdict.

        A row is a dict, or a list in the order of `names`.
        """
        return self._read_rows(rows, self.output.read)

    def probabilities(self, rows: Iterable[Any]) -> list[list[float]]:
        return self._read_rows(rows, self.class_rule().probabilities)

    def save(self, path: Path, overwrite: bool = False) -> None:
        write_text(path, document_text(model_document(self)), overwrite)

    def export(self, path: Path, overwrite: bool = False) -> None:
        """Write one Python file that predicts the same bits without refmlp."""
        write_text(path, python_source(self), overwrite)

    def class_rule(self) -> Classes:
        if not isinstance(self.output, Classes):
            raise ValueError(
                f"only a classifier has probabilities; this model's task is {self.task}"
            )
        return self.output

    def stream(
        self, table: Table, read: Reader[T], engine: str = "auto"
    ) -> Iterator[tuple[Record, T]]:
        """Each record with its prediction, holding only a few in memory at a time."""
        positions = table.find(self.names)
        design = design_of(self.activations, self.precision)
        while records := list(islice(table.records, run_length(self.network))):
            inputs = [encode(table, record, self.columns, positions) for record in records]
            scaled = [self.scaler.apply(row) for row in inputs]
            job = Job(array("d", chain.from_iterable(scaled)), array("d"), design)
            outputs = local_engine(engine, job).outputs(self.network, range(len(records)))
            for record, row, scaled_row, output in zip(records, inputs, scaled, outputs):
                try:
                    finite(scaled_row)
                    prediction = read(row, output)
                except NotFiniteError as problem:
                    raise NotFiniteError(str(table.error(str(problem), record[0]))) from None
                yield record, prediction

    def _read_rows(self, rows: Iterable[Any], read: Reader[T]) -> list[T]:
        table = table_of(rows, self.names, self.names)
        return [prediction for _, prediction in self.stream(table, read)]
