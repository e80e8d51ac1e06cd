"""refmlp predict"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from ..files import atomic_file
from ..model.formats.loading import load
from ..model.model import Model, Reader
from ..runtime import Verdict, class_probabilities, name_key, prediction
from ..tables.reader import open_table
from ..tables.writer import csv_line
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    options.add_table(parser)
    options.add_output(parser, "FILE.csv", required=False)
    options.add_names(parser, "--keep", "input columns to copy in front of the predictions")
    purpose = "for a classifier, each class's probability instead of the label"
    parser.add_argument("--probabilities", action="store_true", help=purpose)
    options.add_engine(parser)


def run(arguments: argparse.Namespace) -> int:
    options.check_outputs([arguments.output], [arguments.model, arguments.data], arguments.force)
    model = load(arguments.model)
    names, read = _output_columns(model, arguments.probabilities)
    expected = [*model.names, *arguments.keep]
    with open_table(arguments.data, expected, arguments.encoding, arguments.decimal) as table:
        table.find(model.names)  # A missing column is found before anything is written.
        kept = table.find(arguments.keep)
        taken = {name_key(table.names[k]) for k in kept}
        names = [f"predicted_{name}" if name_key(name) in taken else name for name in names]
        path = arguments.output
        with nullcontext(sys.stdout) if path is None else atomic_file(path, arguments.force) as out:
            out.write(csv_line([*(table.names[k] for k in kept), *names]))
            for (_, cells), values in model.stream(table, read, arguments.engine):
                out.write(csv_line([*(cells[k] for k in kept), *values]))
    return 0


def _output_columns(
    model: Model, probabilities: bool
) -> tuple[Sequence[str], Reader[Sequence[object]]]:
    """Their names, and the function that gives a row's cells."""
    if probabilities:
        return list(map(str, model.classes)), class_probabilities
    if model.task == "classify":
        return [model.output["name"]], lambda *row: [prediction(*row)]
    return Verdict._fields if model.task == "anomaly" else model.output["names"], prediction
