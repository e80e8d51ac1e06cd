"""refmlp predict"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from itertools import tee

from ..errors import TableError
from ..files import atomic_file
from ..model.formats.loading import load
from ..model.model import Model, Reader
from ..model.oddities import Tally
from ..runtime import Verdict, cell_text, class_probabilities, name_key, prediction
from ..tables.reader import open_table
from ..tables.table import Table
from ..tables.writer import csv_line
from . import options
from .terminal import say


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    options.add_table(parser)
    options.add_output(parser, "FILE.csv", required=False)
    options.add_names(parser, "--keep", "input columns to copy in front of the predictions")
    purpose = "for a classifier, each class's probability instead of the label"
    parser.add_argument("--probabilities", action="store_true", help=purpose)
    purpose = "refuse gaps, unseen categories and far-out values"
    parser.add_argument("--strict", action="store_true", help=purpose)
    options.add_engine(parser)


def run(arguments: argparse.Namespace) -> int:
    options.check_outputs([arguments.output], [arguments.model, arguments.data], arguments.force)
    model = load(arguments.model)
    names, read = _output_columns(model, arguments.probabilities)
    expected = [*model.names, *arguments.keep]
    spelling = options.spelling(arguments, model.header)
    with open_table(arguments.data, expected, spelling, live=True) as table:
        rows, again = tee(table.rows)
        tally = Tally(model.columns, table.source, arguments.strict)
        typed = tally(model.typed(table, rows))
        if not table.live:
            _check_sample(model, table)
        kept = table.find(arguments.keep)
        taken = {name_key(table.names[k]) for k in kept}
        names = [f"predicted_{name}" if name_key(name) in taken else name for name in names]
        path = arguments.output
        with nullcontext(sys.stdout) if path is None else atomic_file(path, arguments.force) as out:
            out.write(csv_line([*(table.names[k] for k in kept), *names]))
            results = model.results(typed, read, table.source, arguments.engine)
            for values, (_, cells) in zip(results, again):
                out.write(csv_line([*(cell_text(cells[k]) for k in kept), *values]))
                if table.live:
                    out.flush()
            tally.check_file()
    for line in (*table.notes, *tally.lines()):
        say(line)
    return 0


def _check_sample(model: Model, table: Table) -> None:
    """The wrong file is refused before anything is written. A sorted one must not be."""
    sample = list(table.sample())
    if not table.has_more():
        tally = Tally(model.columns, table.source)
        with suppress(TableError):  # The row is reported when its turn comes.
            list(tally(model.typed(table, sample)))
        tally.check_file()


def _output_columns(
    model: Model, probabilities: bool
) -> tuple[Sequence[str], Reader[Sequence[object]]]:
    """Their names, and the function that gives a row's cells."""
    if probabilities:
        return list(map(str, model.classes)), class_probabilities
    if model.task == "classify":
        return [model.output["name"]], lambda *row: [prediction(*row)]
    return Verdict._fields if model.task == "anomaly" else model.output["names"], prediction
