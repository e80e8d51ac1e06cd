"""A run's verdict, and its text for people."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..checks import printable, show_all
from .cases import Case
from .compare import Difference
from .diagnosis import Finding, diagnose, root_rungs
from .ladder import RUNGS, beneath
from .runner import FAULT, NOT_RUN, PASSED, UNSUPPORTED, WRONG, Result

WIDTH = 96
STDERR_LINES = 12


@dataclass(repr=False)
class Report:
    results: list[Result]
    profile: str
    tolerance: float | None
    rerun: Callable[[Case], str]  # the command that runs one case again
    findings: dict[str, list[Finding] | None]  # for each root rung

    @property
    def passed(self) -> bool:
        some = any(result.status == PASSED for result in self.results)
        return some and all(result.acceptable for result in self.results)

    @property
    def mistakes(self) -> list[str]:
        """The names of the mistakes that were found."""
        found = (finding for findings in self.findings.values() for finding in findings or ())
        return list(dict.fromkeys(finding.mistake.name for finding in found))

    def counts(self) -> dict[str, int]:
        return dict(Counter(map(label, self.results)))

    def failures(self, rung: str) -> list[Result]:
        on_rung = (result for result in self.results if result.case.rung == rung)
        return [result for result in on_rung if label(result) in (WRONG, FAULT)]

    def __repr__(self) -> str:
        return self.text()

    def text(self) -> str:
        sections = [_ladder(self.results)]
        for rung, findings in self.findings.items():
            failures = self.failures(rung)
            # Of wrong answers and of faults, the first of each.
            for first in {r.status: r for r in reversed(failures)}.values():
                sections.append(failure_lines(first, self.rerun(first.case)))
                if first.status == WRONG:
                    sections.append(_diagnosis(findings))
        sections += [_consequences(self), *_leftovers(self), [self._verdict()]]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)

    def _verdict(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in self.counts().items())
        within = "" if self.tolerance is None else f", tolerance {self.tolerance:g}"
        verdict = "PASS" if self.passed else "FAIL"
        return f"{verdict} ({self.profile}{within}): {counts or 'no case was selected'}"


def make_report(
    results: list[Result], profile: str, tolerance: float | None, rerun: Callable[[Case], str]
) -> Report:
    findings = {rung: diagnose(rung, results, tolerance) for rung in root_rungs(results)}
    return Report(results, profile, tolerance, rerun, findings)


def label(result: Result) -> str:
    if not result.known:
        return result.status
    return "passed though listed as failing" if result.status == PASSED else "known to fail"


def failure_lines(result: Result, rerun: str) -> list[str]:
    case = result.case
    lines = [f"{label(result).upper()} {case.name} (rules {', '.join(case.rules)})"]
    if result.difference:
        lines += difference_lines(result.difference)
    lines += _wrapped(result.message)
    if tail := result.stderr.splitlines()[-STDERR_LINES:]:
        lines += ["  Its stderr ended with:", *(f"  | {line.expandtabs()}" for line in tail)]
    return [*lines, f"  Rerun: {rerun}"]


def difference_lines(difference: Difference) -> list[str]:
    lines = [
        f"  First difference: {difference.place}",
        f"    expected  {difference.expected}",
        f"    got       {difference.got}",
    ]
    if difference.ulps is not None:
        note = "" if difference.ulps else " (the sign of zero differs)"
        if difference.allowed is not None:
            note = f"; the tolerance here is {difference.allowed:.3g}"
        lines.append(f"    distance  {difference.ulps:,} ULP{note}")
    return lines


def _ladder(results: Sequence[Result]) -> list[str]:
    lines = []
    for rung in RUNGS:
        if on_rung := [result for result in results if result.case.rung == rung]:
            counts = Counter(map(label, on_rung))
            passed = counts.pop(PASSED, 0)
            rest = ", ".join(f"{count} {name}" for name, count in counts.items())
            lines.append(f"{rung:18} {passed:4}/{len(on_rung):<4} {rest or 'ok'}")
    return lines


def _diagnosis(findings: list[Finding] | None) -> list[str]:
    if findings is None:
        return ["No diagnosis: these cases are too large to replay. Try the standard vectors."]
    if not findings:
        return ["No catalogued mistake matches these answers. Start from the rules cited above."]
    lines = []
    for finding in findings:
        mistake = finding.mistake
        lines.append(f"Likely mistake: {mistake.title} [{mistake.name}]")
        lines += _wrapped(f"Form: {finding.variant}." if finding.variant else "")
        lines += _wrapped(finding.evidence) + _wrapped(f"Remedy: {mistake.remedy}")
    return lines


def _consequences(report: Report) -> list[str]:
    lines = []
    for rung in RUNGS:
        if rung not in report.findings and (failures := report.failures(rung)):
            causes = ", ".join(root for root in report.findings if root in beneath(rung))
            lines.append(f"  {rung}: {len(failures)} (stands on {causes})")
    return ["Failures that may follow from the above:", *lines] if lines else []


def _leftovers(report: Report) -> list[list[str]]:
    def having(name: str) -> list[Result]:
        return [result for result in report.results if label(result) == name]

    sections = []
    if unsupported := having(UNSUPPORTED):
        reasons = {result.case.op: result.message for result in unsupported}
        heading = "Unsupported, which is not a pass. Narrow the run with --group or --without:"
        sections.append([heading, *(f"  {op}: {reason}" for op, reason in reasons.items())])
    if stale := [r.case.name for r in report.results if r.known and r.status == PASSED]:
        sections.append([f"These pass now; take them off the known failures: {show_all(stale)}"])
    if having(NOT_RUN):
        last = [result for result in report.results if result.status == FAULT][-1]
        if last.case.rung not in report.findings:
            sections.append(failure_lines(last, report.rerun(last.case)))
        sections.append([f"Gave up on the backend at {last.case.name}."])
    return sections


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, initial_indent="  ", subsequent_indent="  ")
