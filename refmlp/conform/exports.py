"""A report for programs: JSON, and JUnit XML."""

from __future__ import annotations

import json
from dataclasses import asdict
from xml.etree import ElementTree

from ..checks import printable
from ..spec.classifier import add_up
from .diagnosis.finding import Diagnosis, Finding
from .report import Report, failure_lines, label
from .runner import FAULT, NOT_CHECKED, NOT_RUN, Result


def json_report(report: Report) -> str:
    document = {
        "format": "refmlp-report",
        "version": 2,
        "passed": report.passed,
        "profile": report.standard.profile,
        "precision": report.standard.precision,
        "dialect": report.standard.dialect,
        "tolerance": report.standard.tolerance,
        "limits": dict(report.limits),
        "counts": report.counts(),
        "diagnosis": [
            {
                "rung": diagnosis.failure.case.rung,
                "case": diagnosis.failure.case.name,
                **asdict(finding),
            }
            for diagnosis in report.diagnoses
            for finding in [*diagnosis.findings, *_shrunk(diagnosis)]
        ],
        "cases": [_case_document(report, result) for result in report.results],
    }
    return json.dumps(document, indent=1) + "\n"


def _shrunk(diagnosis: Diagnosis) -> list[Finding]:
    if diagnosis.small is None:
        return []
    case = diagnosis.small.case
    numbers = {
        "op": case.op,
        "input": case.input,
        "output": case.output,
        "got": diagnosis.small.got,
    }
    return [Finding("shrunk", "The smallest failing request found.", numbers)]


def _is_spelled_out(report: Report, result: Result) -> bool:
    """Finding where a large case differs takes time, so it is done for those that lead a rung."""
    return not result.case.is_seeded or any(d.failure is result for d in report.diagnoses)


def _case_document(report: Report, result: Result) -> dict[str, object]:
    case = result.case
    document: dict[str, object] = {
        "name": case.name,
        "rung": case.rung,
        "rules": case.rules,
        "status": result.status,
        "known_failure": result.known,
    }
    if _is_spelled_out(report, result) and result.difference:
        ulps = result.difference.ulps  # It can need 64 bits, so it is a string.
        document["difference"] = {
            **asdict(result.difference),
            "ulps": ulps if ulps is None else str(ulps),
        }
    if result.message:
        document.update(message=result.message, stderr=result.stderr)
    if not result.acceptable:
        document["rerun"] = report.rerun(result)
    return document


def junit_report(report: Report) -> str:
    suite = ElementTree.Element("testsuite", name=f"refmlp {report.standard.profile}")
    for result in report.results:
        case = result.case
        test = ElementTree.SubElement(
            suite,
            "testcase",
            classname=case.rung,
            name=printable(case.name),
            time=f"{result.seconds:.3f}",
        )
        if not result.acceptable:
            kind = "error" if result.status in (FAULT, NOT_RUN) else "failure"
            lines = failure_lines(result, report.rerun(result), _is_spelled_out(report, result))
            lines += [
                ("Likely mistake: " if finding.mistake else "") + finding.title
                for diagnosis in report.diagnoses
                if diagnosis.failure.case.rung == case.rung
                for finding in diagnosis.findings
            ]
            ElementTree.SubElement(test, kind, message=label(result)).text = "\n".join(
                map(printable, lines)
            )
        elif result.known or result.status == NOT_CHECKED:
            ElementTree.SubElement(test, "skipped", message=label(result))
    suite.set("time", f"{add_up([r.seconds for r in report.results], float):.3f}")
    suite.set("tests", str(len(report.results)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    return ElementTree.tostring(suite, encoding="unicode") + "\n"
