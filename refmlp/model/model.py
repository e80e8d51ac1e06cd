"""A trained model with all that it needs to predict from raw rows."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

from ..checks import all_finite
from ..engine.choice import local_engine
from ..engine.network import Mlp
from ..engine.seam import Job, Row
from ..errors import NotFiniteError
from ..files import Path, document_text, write_text
from ..tables.columns import Column, encode
from ..tables.table import Record, Table, table_of
from .outputs import Output
from .scalers import Scaler

T = TypeVar("T")
Reader = Callable[[Row, Row], T]  # from a row's inputs and the network's outputs

CHUNK_ROWS = 256


@dataclass
class Model:
    columns: Sequence[Column]
    scaler: Scaler
    network: Mlp
    activations: Sequence[tuple[str, ...]]  # what follows each layer's sums
    output: Output
    training: dict[str, Any] = field(default_factory=dict, repr=False)  # settings and report

    @property
    def names(self) -> list[str]:
        """The input columns, in the order that plain rows must have."""
        return [column.name for column in self.columns]

    def predict(self, rows: Iterable[Any]) -> list[Any]:
        """One prediction for each row. A row is a dict, or a list in the order of `names`."""
        return self._read_rows(rows, self.output.read)

    def save(self, path: Path, overwrite: bool = False) -> None:
        from .file import model_document  # It imports this module.

        write_text(path, document_text(model_document(self)), overwrite)

    def stream(
        self, table: Table, read: Reader[T], engine: str = "auto"
    ) -> Iterator[tuple[Record, T]]:
        """Each record with its prediction, holding only a few in memory at a time."""
        positions = table.find(self.names)
        while records := list(islice(table.records, CHUNK_ROWS)):
            inputs = [encode(table, record, self.columns, positions) for record in records]
            yield from zip(records, self.read_encoded(table, records, inputs, read, engine))

    def read_encoded(
        self,
        table: Table,
        records: Sequence[Record],
        inputs: Sequence[Row],
        read: Reader[T],
        engine: str = "auto",
    ) -> Iterator[T]:
        scaled = [self.scaler.apply(row) for row in inputs]
        job = Job(array("d", chain.from_iterable(scaled)), array("d"))
        outputs = local_engine(engine, job).outputs(self.network, range(len(inputs)))
        for (number, _), row, scaled_row, output in zip(records, inputs, scaled, outputs):
            try:
                if not all_finite(scaled_row):
                    raise NotFiniteError("a scaled value is not finite: it is too large")
                yield read(row, output)
            except NotFiniteError as problem:
                raise NotFiniteError(str(table.error(str(problem), number))) from None

    def _read_rows(self, rows: Iterable[Any], read: Reader[T]) -> list[T]:
        table = table_of(rows, self.names, self.names)
        return [prediction for _, prediction in self.stream(table, read)]
