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
    if report["test"]:
        lines += ["", *_regression_lines(report["test"]), ""]
    return lines


def _regression_lines(test: dict[str, Any]) -> list[str]:
    rows: list[list[object]] = [["On the test rows", "RMSE", "R²"]]
    for name, scores in test.items():
        rows.append([name, scores["rmse"], _r2(scores["r2"])])
        rows.append(["  predicting the mean", scores["mean_rmse"], _r2(scores["mean_r2"])])
    return aligned(rows)


def _r2(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"
