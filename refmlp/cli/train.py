"""refmlp train"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from typing import Any

from .. import checks
from ..engine.pool import Execution, ParallelContext
from ..files import write_text
from ..model.training.fitting import Outcome, Runtime
from ..model.training.plot import loss_plot
from ..model.training.tasks import TASKS, task_settings, train_table
from ..tables.examples import Selection
from ..tables.reader import open_table
from . import options
from .report import report_lines
from .terminal import say
from .watch import Watch

# Each setting's flags, its type, and what it does. The first flag gives the setting's name.
SETTINGS: list[tuple[list[str], Callable[[str], Any], str]] = [
    (["--seed"], int, "the seed of every random choice"),
    (["--test"], float, "the share of rows set aside for the test; 0 for none"),
    (["--hidden"], options.widths, "the hidden layers' widths, such as 64,32, or none"),
    (["--lr"], float, "Adam's learning rate"),
    (["--batch"], int, "rows per step; 0 means 200"),
    (["--epochs", "--max-iter"], int, "the most epochs to run"),
    (["--val-frac"], float, "the share of the other rows that picks the best epoch; 0 for none"),
    (["--restarts"], int, "how many networks to train; the best is kept"),
    (["--alpha"], float, "the L2 penalty"),
    (["--patience", "--n-no-change"], int, "epochs without a gain before training stops"),
    (["--tol"], float, "the least fall in the error that counts as a gain"),
    (["--best-rule"], str, "which epoch to keep: the lowest error, or the last gain (nurl)"),
    (["--percentile"], float, "the percentile of the training rows' scores that is the threshold"),
    (["--threshold"], float, "for anomaly, the threshold itself, in place of a percentile"),
]


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    options.add_output(parser, "MODEL")
    parser.add_argument("--task", choices=TASKS, default="regress", help="default: regress")
    options.add_names(parser, "--target", "the columns to predict")
    options.add_names(parser, "--ignore", "columns that are not inputs")
    options.add_names(parser, "--categorical", "columns of categories, however they look")
    parser.add_argument(
        "--drop-incomplete", action="store_true", help="skip rows that lack a value"
    )
    parser.add_argument("--max-seconds", type=float, help="stop at the first epoch past this time")
    parser.add_argument("--plot", metavar="FILE.svg", help="also draw the loss curves")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--verbose", action="store_true", help="print every epoch to stderr")
    options.add_engine(parser)
    parser.add_argument("--workers", type=int, default=1, help="processes to use (default: 1)")
    group = parser.add_argument_group("settings")
    for flags, kind, purpose in SETTINGS:
        group.add_argument(*flags, type=kind, help=purpose + _defaults(_name(flags)))


def run(arguments: argparse.Namespace) -> int:
    selection = Selection(
        arguments.target, arguments.ignore, arguments.categorical, arguments.drop_incomplete
    )
    given = {_name(flags): getattr(arguments, _name(flags)) for flags, _, _ in SETTINGS}
    settings = task_settings(
        arguments.task, selection, {name: v for name, v in given.items() if v is not None}
    )
    if arguments.max_seconds is not None:
        checks.not_negative("--max-seconds", arguments.max_seconds)
    options.check_outputs([arguments.output, arguments.plot], [arguments.data], arguments.force)

    watch = Watch(arguments.max_seconds, arguments.verbose)
    pool = ParallelContext(arguments.workers)
    with open_table(
        arguments.data, selection.names(), arguments.encoding, arguments.decimal
    ) as table:
        table.rows = iter(list(table.rows))  # While reading, Ctrl-C still ends it at once.
    with watch.watching(), pool:
        runtime = Runtime(watch, Execution(arguments.engine, pool))
        outcome = train_table(table, selection, arguments.task, settings, runtime)
        outcome.model.save(arguments.output, arguments.force)
        if arguments.plot is not None:
            write_text(arguments.plot, _plot(outcome), arguments.force)

    if outcome.report["stopped_by"] == "caller":
        say(f"{watch.reason} stopped training at a whole epoch; the best model so far is saved")
    if arguments.json:
        print(json.dumps({"format": "refmlp-training", "version": 1, **outcome.report}))
    else:
        print(*report_lines(outcome.report), sep="\n")
        print(f"Saved {checks.printable(arguments.output)}")
    return 0


def _plot(outcome: Outcome) -> str:
    report = outcome.report
    targets = ", ".join(outcome.model.training["settings"]["target"])
    title = f"{targets or 'Autoencoder'}: a {'-'.join(map(str, report['sizes']))} network"
    loss = "cross entropy" if report["task"] == "classify" else "mean squared error (scaled)"
    validated = report["validation_rows"] > 0
    return loss_plot(outcome.history, report["best_epoch"], validated, title, loss)


def _name(flags: list[str]) -> str:
    return flags[0][2:].replace("-", "_")


def _defaults(name: str) -> str:
    """The setting's default under each task that has it."""
    tasks: dict[str, list[str]] = {}
    for task, described in TASKS.items():
        value = getattr(described.settings, name, None)
        if value is not None:
            text = ",".join(map(str, value)) if isinstance(value, tuple) else str(value)
            tasks.setdefault(text or "chosen to fit the inputs", []).append(task)
    if list(tasks.values()) == [list(TASKS)]:
        return f" (default: {next(iter(tasks))})"
    listed = "; ".join(f"{', '.join(names)}: {text}" for text, names in tasks.items())
    return listed and f" ({listed})"
