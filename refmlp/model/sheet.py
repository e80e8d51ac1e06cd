"""A table's predictions as lines of CSV or JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, tee
from typing import Any

from ..runtime import Verdict, cell_text, class_probabilities, name_key
from ..tables.table import Row, Table
from ..tables.writer import csv_line
from .model import Model
from .oddities import Tally
from .readers import Reader, prediction_reader


@dataclass(frozen=True)
class Sheet:
    model: Model
    names: Sequence[str]  # of the table's columns
    kept: Sequence[int]  # those that are copied in front
    probabilities: bool
    threshold: float | None
    interval: float | None
    as_json: bool
    engine: str

    def header(self) -> list[str]:
        """A prediction that has the name of a kept column gets a prefix."""
        kept, rule = [self.names[k] for k in self.kept], self.model.output
        own: Sequence[str] = Verdict._fields
        if self.probabilities:
            own = list(map(str, self.model.classes))
        elif self.model.task != "anomaly":
            own = rule.get("names") or [rule["name"]]
        taken = set(map(name_key, kept))
        suffixes = ("",) if self.interval is None else ("", "_low", "_high")
        for name in own:
            while any(name_key(name + suffix) in taken for suffix in suffixes):
                name = "predicted_" + name
            kept += [name + suffix for suffix in suffixes]
        return kept

    def reader(self) -> Reader[Sequence[Any]]:
        read = prediction_reader(
            self.model.output, self.model.training, self.threshold, self.interval
        )
        if self.probabilities and self.threshold is not None:
            raise ValueError("a threshold changes labels, and not --probabilities")
        if self.probabilities:
            return class_probabilities
        return (lambda *row: [read(*row)]) if self.model.task == "classify" else read

    def lines(self, table: Table, tally: Tally) -> Iterator[str]:
        """What is wrong with the request or the columns is raised at once, before any line."""
        rows, again = tee(table.rows)
        header = [] if self.as_json else [csv_line(self.header())]
        return chain(
            header, self.row_lines(tally(self.model.typed(table, rows)), again, table.source)
        )

    def row_lines(self, typed: Iterator[Row], rows: Iterable[Row], source: str) -> Iterator[str]:
        results, header = (
            self.model.results(typed, self.reader(), source, self.engine),
            self.header(),
        )
        cells = (
            [*(cell_text(row[k]) for k in self.kept), *found]
            for found, (_, row) in zip(results, rows)
        )
        if self.as_json:
            return (json.dumps(dict(zip(header, row))) + "\n" for row in cells)
        return map(csv_line, cells)
