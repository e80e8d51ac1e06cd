"""A report for programs: JSON, and JUnit XML."""

from __future__ import annotations

import json
from dataclasses import asdict
from xml.etree import ElementTree

from ..checks import printable
from .report import Report, failure_lines, label
from .runner import FAULT, NOT_RUN, Result


def json_report(report: Report) -> str:
    document = {
        "format": "refmlp-report",
        "version": 1,
        "passed": report.passed,
        "profile": report.profile,
        "tolerance": report.tolerance,
        "counts": report.counts(),
        "diagnosis": [
            {
                "rung": rung,
                "mistake": finding.mistake.name,
                "title": finding.mistake.title,
                "form": finding.variant,
                "evidence": finding.evidence,
                "remedy": finding.mistake.remedy,
            }
            for rung, findings in report.findings.items()
            for finding in findings or ()
        ],
        "cases": [_case_document(report, result) for result in report.results],
    }
    return json.dumps(document, indent=1) + "\n"


def _case_document(report: Report, result: Result) -> dict[str, object]:
    case = result.case
    document: dict[str, object] = {
        "name": case.name,
        "rung": case.rung,
        "rules": case.rules,
        "status": result.status,
        "known_failure": result.known,
    }
    if result.difference:
        ulps = result.difference.ulps  # It can need 64 bits, so it is a string.
        document["difference"] = {
            **asdict(result.difference),
            "ulps": ulps if ulps is None else str(ulps),
        }
    if result.message:
        document.update(message=result.message, stderr=result.stderr)
    if not result.acceptable:
        document["rerun"] = report.rerun(case)
    return document


def junit_report(report: Report) -> str:
    suite = ElementTree.Element("testsuite", name=f"refmlp {report.profile}")
    for result in report.results:
        case = result.case
        test = ElementTree.SubElement(
            suite, "testcase", classname=case.rung, name=printable(case.name)
        )
        if not result.acceptable:
            kind = "error" if result.status in (FAULT, NOT_RUN) else "failure"
            lines = failure_lines(result, report.rerun(case))
            lines += [
                f"Likely mistake: {f.mistake.title}" for f in report.findings.get(case.rung) or ()
            ]
            ElementTree.SubElement(test, kind, message=label(result)).text = "\n".join(
                map(printable, lines)
            )
        elif result.known:
            ElementTree.SubElement(test, "skipped", message=label(result))
    suite.set("tests", str(len(report.results)))
    for attribute, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    return ElementTree.tostring(suite, encoding="unicode") + "\n"
