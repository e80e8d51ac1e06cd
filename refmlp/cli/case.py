"""refmlp case"""

from __future__ import annotations

import argparse
from array import array
from dataclasses import fields

from .. import checks
from ..conform.cases import cases_text
from ..conform.generate.own_run import own_cases
from ..engine.seam import Job
from ..files import read_document, write_text
from ..spec.mlp import BEST_RULES, MlpCfg, read_mlp
from ..spec.shapes import parameter_counts
from ..tables.reader import open_table
from . import options

NUMBERS = ("lr", "alpha", "max_iter", "batch", "val_frac", "n_no_change", "tol", "seed")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    options.add_output(parser, "CASES.json")
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--sizes", type=options.widths, help="every width, such as 4,16,1")
    start.add_argument("--weights", metavar="FILE", help="initial weights, from mlp_save")
    options.add_names(parser, "--target", "the columns of Y (default: Y is X, an autoencoder)")
    options.add_names(parser, "--ignore", "columns that are in neither X nor Y")
    purpose = "the epoch to record step by step (default: 1)"
    parser.add_argument("--steps-of", type=int, default=1, metavar="EPOCH", help=purpose)
    group = parser.add_argument_group("MlpCfg, with NURL's defaults")
    for name in NUMBERS:
        default = getattr(MlpCfg, name)
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, type=type(default), default=default, help=f"default: {default}")
    group.add_argument("--no-early-stop", dest="early_stop", action="store_false")
    group.add_argument("--best-rule", choices=BEST_RULES, default=MlpCfg.best_rule)


def run(arguments: argparse.Namespace) -> int:
    options.check_outputs([arguments.output], [arguments.data, arguments.weights], arguments.force)
    cfg = MlpCfg(
        **{f.name: getattr(arguments, f.name) for f in fields(MlpCfg) if f.name != "verbose"}
    )
    steps_of = checks.integer("--steps-of", arguments.steps_of, 1, max(cfg.max_iter, 1))
    start = (
        read_document(arguments.weights, lambda field: read_mlp(field.value))
        if arguments.weights
        else None
    )
    sizes = start.sizes if start else arguments.sizes
    parameter_counts(sizes)  # It refuses bad sizes before the table is read.
    checks.integer("seed", cfg.seed)
    cases = own_cases(sizes, start, _read_job(arguments, sizes), cfg, steps_of)
    write_text(arguments.output, cases_text(cases), arguments.force)
    print(checks.printable(f"Saved {len(cases)} cases in {arguments.output}"))
    print("Run them with: refmlp conform --cases FILE -- COMMAND...")
    return 0


def _read_job(arguments: argparse.Namespace, sizes: list[int]) -> Job:
    """The numbers as they stand: no scaling and no encoding."""
    named = [*arguments.target, *arguments.ignore]
    with open_table(arguments.data, named, arguments.encoding, arguments.decimal) as table:
        excluded = table.find(named)
        inputs = [k for k in range(len(table.names)) if k not in excluded]
        targets = excluded[: len(arguments.target)] or inputs
        if (len(inputs), len(targets)) != (sizes[0], sizes[-1]):
            raise table.error(
                f"{len(inputs)} inputs and {len(targets)} targets do not fit a network "
                f"with {sizes[0]} inputs and {sizes[-1]} outputs"
            )
        X, Y = array("d"), array("d")
        for row in table.rows:
            X.extend(table.value(row, k) for k in inputs)
            Y.extend(table.value(row, k) for k in targets)
        if not X:
            raise table.error("no rows of data")
    return Job(X, Y)
