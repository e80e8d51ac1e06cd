"""Reports on training and on scores, for people."""

from __future__ import annotations

import textwrap
from typing import Any

from ..checks import figure, printable
from .terminal import aligned, with_error

MAX_MATRIX = 20  # classes


def note_lines(notes: list[str]) -> list[str]:
    wrapped = (textwrap.wrap(printable(note), 100, subsequent_indent="  ") for note in notes)
    return [line for lines in wrapped for line in lines]


def report_lines(report: dict[str, Any]) -> list[str]:
    learned, shape = report["rows"] - report["test_rows"], "-".join(map(str, report["sizes"]))
    kept = f"kept epoch {report['best_epoch']} of {report['epochs']}"
    kept += ", since none beat the old weights" * (report["best_epoch"] == 0)
    if len(restarts := report["epochs_by_restart"]) > 1:
        kept += f", from the best of {len(restarts)} restarts"
    mean = f", the mean of {report['members']}" if report["members"] > 1 else ""
    lines = [
        *note_lines(report["notes"]),
        f"Rows: {learned:,} to learn from, {report['test_rows']:,} for the test.",
        f"Network {shape}{mean}: {kept}.",
    ]
    if report["task"] == "anomaly":
        flagged = f"{report['flagged_rows']:,} of {learned:,} rows"
        lines.append(f"Threshold {figure(report['threshold'])}: it flags {flagged}.")
    elif report["test"] is None and "cross_validation" not in report:
        lines.append("Nothing was tested, so there is no telling how well it does on new rows.")
    task, rows = report["task"], report["test_rows"]
    if report.get("before"):
        lines += score_lines(task, report["before"], rows, "The old model, on the test rows")
    if report["test"]:
        lines += score_lines(
            task,
            report["test"],
            rows,
            "The new model, on the same" if "before" in report else "On the test rows",
        )
    if crossed := report.get("cross_validation"):
        lines += score_lines(
            task, crossed["scores"], crossed["rows"], f"Over {crossed['folds']} folds"
        )
    return lines


def score_lines(task: str, scores: dict[str, Any], rows: int, heading: str) -> list[str]:
    if task == "anomaly":
        flags = f"{heading}, it flags {scores['flagged_rows']:,} of {rows:,}."
        return [flags, printable(_detection_line(scores))] if "label" in scores else [flags]
    if task == "multilabel":
        parts = (score_lines("classify", s, rows, f"{heading}: {n}") for n, s in scores.items())
        return [line for part in parts for line in part]
    lines = _regression_lines if task == "regress" else _classification_lines
    return ["", *lines(scores, heading)]


def _detection_line(s: dict[str, Any]) -> str:
    found = f"It catches {s['caught']:,} rows of {s['label']!r} and misses {s['missed']:,}"
    return (
        f"{found}. False alarms: {s['false_alarms']:,}. AUC {with_error(s['auc'], s['auc_se'], 3)}."
    )


def _regression_lines(scores: dict[str, Any], heading: str) -> list[str]:
    rows = [[heading, "RMSE", "MAE", "R²"]]
    figures = (("rmse", None), ("mae", None), ("r2", 3))
    for name, s in scores.items():
        rows.append(
            [name, *(with_error(s[key], s[f"{key}_se"], digits) for key, digits in figures)]
        )
        rows.append(
            [
                "  predicting the mean",
                *(with_error(s[f"mean_{key}"], None, digits) for key, digits in figures),
            ]
        )
    return aligned(rows)


def _classification_lines(s: dict[str, Any], heading: str) -> list[str]:
    labels = list(map(str, s["classes"]))
    baseline = s["commonest_class_accuracy"], s["auc"] and 0.5, s["baseline_loss"]
    overall = [
        [heading, "accuracy", "AUC", "log loss"],
        [
            "the model",
            *(with_error(s[key], s[f"{key}_se"], 3) for key in ("accuracy", "auc", "loss")),
        ],
        ["  always the commonest class", *(with_error(x, None, 3) for x in baseline)],
    ]
    shown = len(labels) if len(labels) <= MAX_MATRIX else 0
    by_class: list[list[object]] = [
        ["actual \\ predicted" if shown else "class", *labels[:shown], "recall", "precision"]
    ]
    for k, (label, counts) in enumerate(zip(labels, s["confusion_matrix"])):
        shares = (with_error(s[key][k], s[f"{key}_se"][k], 2) for key in ("recall", "precision"))
        by_class.append([label, *counts[:shown], *shares])
    return [*aligned(overall), "", *aligned(by_class)]
