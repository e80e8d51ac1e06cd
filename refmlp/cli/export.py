"""refmlp export"""

from __future__ import annotations

import argparse

from ..checks import printable
from ..model.formats.loading import load
from . import options


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    options.add_output(parser, "FILE.py")


def run(arguments: argparse.Namespace) -> int:
    options.check_outputs([arguments.output], [arguments.model], arguments.force)
    load(arguments.model).export(arguments.output, arguments.force)
    print(f"Saved {printable(arguments.output)}; import it and call predict(rows)")
    return 0
