"""refmlp conform"""

from __future__ import annotations

import argparse
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from .. import checks
from ..conform.cases import PROFILES, Case, cases_text, kit_folder, read_cases, select, vectors
from ..conform.check import tolerance_of
from ..conform.compare import TOLERANCES
from ..conform.exports import json_report, junit_report
from ..conform.generate.fuzz import MAX_CASES, Draw, fresh_draws, shrink
from ..conform.process import ProcessBackend
from ..conform.report import Report, failure_lines, make_report
from ..conform.runner import Result, check_known_failures, run_case, run_cases
from ..files import write_text
from ..floats import check_float_environment
from . import options

TIMEOUT = 20.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] -- COMMAND..."
    add = parser.add_argument
    add("command", nargs="*", metavar="COMMAND", help="starts the backend")
    add("--profile", choices=PROFILES, default="exact", help="default: exact")
    add("--precision", choices=TOLERANCES, default="double", help="under close (default: double)")
    options.add_names(parser, "--group", "only the cases in any of these groups", "GROUP")
    options.add_names(parser, "--without", "no case in any of these groups", "GROUP")
    options.add_names(parser, "--case", "only the cases with these names", "NAME")
    add("--cases", metavar="FILE", help="a case file to run instead of the vectors")
    add("--known-failures", metavar="FILE", help="names of cases that must fail, one to a line")
    add("--fuzz", type=int, metavar="N", help="run N fresh cases instead of the vectors")
    add("--seed", type=int, default=1, help="of the fresh cases (default: 1)")
    add("--save-failure", metavar="FILE", help="where the shrunk case goes (default: a new file)")
    add("--timeout", type=float, default=TIMEOUT, help=f"seconds per answer (default: {TIMEOUT:g})")
    add("--json", metavar="FILE", help="also write the report as JSON")
    add("--junit", metavar="FILE", help="also write the report as JUnit XML")
    add("--force", action="store_true", help="replace files that exist")
    add("--list", action="store_true", help="list the selected cases and their groups")
    add("--kit", action="store_true", help="print the folder of the specification and the ports")


def run(arguments: argparse.Namespace) -> int:
    if arguments.kit:
        print(kit_folder())
        return 0
    tolerance = tolerance_of(arguments.profile, arguments.precision)
    every = read_cases(arguments.cases) if arguments.cases else vectors()
    cases = select(every, arguments.profile, arguments.group, arguments.without, arguments.case)
    if arguments.list:
        for case in cases:
            print(checks.printable(f"{case.name:50} {' '.join(case.groups)}"))
        return 0
    if not arguments.command:
        raise ValueError("give the backend's command after --, as in: refmlp conform -- ./backend")
    if checks.positive("--timeout", arguments.timeout) > 1e6:
        raise ValueError("--timeout must be at most 1000000")
    known = _known_failures(arguments.known_failures)
    check_known_failures(known, every)
    outputs = [arguments.json, arguments.junit, arguments.save_failure]
    options.check_outputs(outputs, [arguments.cases, arguments.known_failures], arguments.force)
    check_float_environment()

    # The backend has a session of its own, so no signal meant for both of us reaches it.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    with closing(ProcessBackend(arguments.command, arguments.timeout)) as backend:
        if arguments.fuzz is None:
            results = run_cases(backend, cases, tolerance, known)
            report = make_report(results, arguments.profile, tolerance, partial(_rerun, arguments))
            print(report.text())
        else:
            report = _fuzz(arguments, backend)
    for path, render in ((arguments.json, json_report), (arguments.junit, junit_report)):
        if path is not None:
            write_text(path, render(report), arguments.force)
    return 0 if report.passed else 1


def _fuzz(arguments: argparse.Namespace, backend: ProcessBackend) -> Report:
    if (
        arguments.profile != "exact"
        or arguments.cases
        or arguments.case
        or arguments.known_failures
    ):
        raise ValueError("--fuzz makes its own cases, for the profile exact; only groups narrow it")
    count = checks.integer("--fuzz", arguments.fuzz, 1, MAX_CASES)
    seed = checks.integer("--seed", arguments.seed)
    draws = {d.case.name: d for d in fresh_draws(count, seed, arguments.group, arguments.without)}
    results = run_cases(backend, select([draw.case for draw in draws.values()]), None)
    report = make_report(results, "exact", None, partial(_rerun, arguments))
    print(report.text())
    if report.findings:
        first = report.failures(next(iter(report.findings)))[0]
        shrunk = first if first.hung else _shrunk(draws[first.case.name], first, backend)
        path = arguments.save_failure or _unused_name(f"fuzz-{seed}")
        write_text(path, cases_text([shrunk.case]), arguments.force)
        lines = failure_lines(shrunk, _command(arguments, ["--cases", path]))
        for line in ["", f"The first failure, shrunk, is in {path}", *lines]:
            print(checks.printable(line))
    return report


def _shrunk(draw: Draw, failure: Result, backend: ProcessBackend) -> Result:
    small = shrink(draw, lambda case: run_case(backend, case, None).status == failure.status)
    return run_case(backend, small, None)


def _unused_name(stem: str) -> str:
    number = 1
    while os.path.lexists(name := f"{stem}-failure-{number}.json"):
        number += 1
    return name


def _known_failures(path: str | None) -> set[str]:
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace") if path else ""
    return {line.split("#")[0].strip() for line in text.splitlines()} - {""}


def _rerun(arguments: argparse.Namespace, case: Case) -> str:
    if arguments.fuzz is not None:  # A fresh case exists only within its run.
        words = [f"--fuzz={arguments.fuzz}", f"--seed={arguments.seed}"]
        words += [f"--group={group}" for group in arguments.group]
        return _command(arguments, words + [f"--without={group}" for group in arguments.without])
    words = ["--cases", arguments.cases] if arguments.cases else []
    if arguments.profile == "close":
        words += ["--profile", "close", "--precision", arguments.precision]
    return _command(arguments, [*words, "--case", case.name])


def _command(arguments: argparse.Namespace, words: Sequence[str]) -> str:
    as_module = os.path.basename(sys.argv[0]) == "__main__.py"
    program = [os.path.basename(sys.executable), "-m", "refmlp"] if as_module else ["refmlp"]
    timeout = [] if arguments.timeout == TIMEOUT else [f"--timeout={arguments.timeout:g}"]
    return shlex.join([*program, "conform", *words, *timeout, "--", *arguments.command])
