"""refmlp predict"""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext

from ..files import atomic_file
from ..model.loading import load
from ..tables.reader import open_table
from ..tables.writer import csv_line
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    options.add_table(parser)
    options.add_output(parser, "FILE.csv", required=False)
    options.add_engine(parser)
    options.add_names(parser, "--keep", "input columns to copy in front of the predictions")


def run(arguments: argparse.Namespace) -> int:
    options.check_outputs([arguments.output], [arguments.model, arguments.data], arguments.force)
    model = load(arguments.model)
    expected = [*model.names, *arguments.keep]
    with open_table(arguments.data, expected, arguments.encoding, arguments.decimal) as table:
        table.find(model.names)  # A missing column is found before anything is written.
        kept = table.find(arguments.keep)
        path = arguments.output
        with nullcontext(sys.stdout) if path is None else atomic_file(path, arguments.force) as out:
            out.write(csv_line([*(table.names[k] for k in kept), *model.output.names]))
            for (_, cells), values in model.stream(table, model.output.read, arguments.engine):
                out.write(csv_line([*(cells[k] for k in kept), *values]))
    return 0
