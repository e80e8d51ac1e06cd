"""The training report, for people."""

from __future__ import annotations

from typing import Any

from .terminal import aligned


def report_lines(report: dict[str, Any]) -> list[str]:
    shape = "-".join(map(str, report["sizes"]))
    lines = [
        f"Rows: {report['training_rows']} for training, {report['validation_rows']} for "
        f"validation, {report['test_rows']} for the test."
    ]
    if report["dropped_rows"]:
        lines.append(f"Incomplete rows dropped: {report['dropped_rows']}.")
    kept = f"Network {shape}: kept epoch {report['best_epoch']} of {report['epochs']}"
    restarts = len(report.get("epochs_by_restart", ()))
    lines.append(kept + (f", from the best of {restarts} restarts." if restarts > 1 else "."))
    if report["stopped_by"] == "update limit":
        lines.append("The epochs were cut to stay within the classifier's limit on updates.")
    if report["task"] == "anomaly":
        lines += _anomaly_lines(report)
    elif report["test"]:
        scores = _regression_lines if report["task"] == "regress" else _classification_lines
        lines += ["", *scores(report["test"]), ""]
    return lines


def _anomaly_lines(report: dict[str, Any]) -> list[str]:
    seen = report["rows"] - report["test_rows"]
    lines = [
        f"Threshold {report['threshold']:.4g}: it flags {report['flagged_rows']} of {seen} rows."
    ]
    if report["test"]:
        lines.append(
            f"It flags {report['test']['flagged_rows']} of {report['test_rows']} test rows."
        )
    return lines


def _classification_lines(test: dict[str, Any]) -> list[str]:
    labels = list(map(str, test["classes"]))
    matrix = [[label, *row] for label, row in zip(labels, test["confusion_matrix"])]
    return [
        f"Accuracy on the test rows: {test['accuracy']:.3f} "
        f"(always guessing the commonest class: {test['commonest_class_accuracy']:.3f})",
        "",
        *aligned([["actual \\ predicted", *labels], *matrix]),
    ]


def _regression_lines(test: dict[str, Any]) -> list[str]:
    rows: list[list[object]] = [["On the test rows", "RMSE", "R²"]]
    for name, scores in test.items():
        rows.append([name, scores["rmse"], _r2(scores["r2"])])
        rows.append(["  predicting the mean", scores["mean_rmse"], _r2(scores["mean_r2"])])
    return aligned(rows)


def _r2(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"
