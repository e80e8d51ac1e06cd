"""Trials in processes of their own, and the ratio between two of them."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from statistics import median
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

Result = dict[str, float]
Trial = Callable[[], Result]


def workload(
    name: str = "regressor", python: str = sys.executable, tree: Path = ROOT, **keywords: Any
) -> Trial:
    command = [python, "-W", "ignore", "scripts/workloads.py", name, json.dumps(keywords)]
    return lambda: json.loads(subprocess.check_output(command, cwd=tree))


def whole_process(*arguments: object, tree: Path = ROOT) -> Trial:
    """Python with these arguments, in a source tree. The memory is that of its largest process."""

    def trial() -> Result:
        start, command = time.perf_counter(), [sys.executable, "-W", "ignore", *map(str, arguments)]
        quiet = subprocess.DEVNULL
        process = subprocess.Popen(command, cwd=tree, stdout=quiet, stderr=quiet)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        mebibytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        return {"seconds": time.perf_counter() - start, "rows": 1, "mebibytes": mebibytes}

    return trial


def compare(label: str, slow: Trial, quick: Trial, rounds: int, *units: str) -> None:
    """Alternate the two, so that both meet the same machine, and print slow's cost over quick's.

    The units are "s" and "MiB" for a whole trial, and "rows/s", which is the default.
    """
    pairs = [(slow(), quick()) for _ in range(rounds)]
    for unit in units or ["rows/s"]:
        ratios = [_cost(a, unit) / _cost(b, unit) for a, b in pairs]
        costs = [median(_cost(result, unit) for result in side) for side in zip(*pairs)]
        a, b = (f"{1 / c:,.0f}" if unit == "rows/s" else f"{c:.4g}" for c in costs)
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{label:58} {median(ratios):7.2f}x  ({spread}; {a} against {b} {unit})", flush=True)


def _cost(result: Result, unit: str) -> float:
    if unit == "MiB":
        return result["mebibytes"]
    return result["seconds"] / (result["rows"] if unit == "rows/s" else 1)


def installed(*modules: str) -> bool:
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        print(f"skipped: {', '.join(missing)} is not installed")
    return not missing


def checked_out(commit: str, folder: Path) -> Path:
    archive = subprocess.check_output(["git", "archive", commit, "refmlp", "scripts"], cwd=ROOT)
    with tarfile.open(fileobj=BytesIO(archive)) as files:
        files.extractall(folder / commit, filter="data")
    return folder / commit
