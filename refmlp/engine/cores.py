"""How many cores this process may really use."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def usable_cores(root: Path = Path("/")) -> int:
    """The fewest that its affinity and any control group's quota allow."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return max(1, min([cores, *(int(quota + 0.5) for quota in _quotas(root))]))


def _quotas(root: Path) -> Iterator[float]:
    """Of its own group and those above it, under version 2 or version 1 of Linux's cgroups."""
    groups = [PurePosixPath("/")]
    with suppress(OSError, IndexError):
        lines = (root / "proc/self/cgroup").read_text().splitlines()
        groups += [PurePosixPath(line.split(":", 2)[2]) for line in lines]
    for group in {str(path).lstrip("/") for own in groups for path in (own, *own.parents)}:
        for folder, names in (
            ("", ["cpu.max"]),
            ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]),
        ):
            with suppress(OSError, ValueError, ZeroDivisionError):  # No limit is "max", or −1.
                texts = (
                    (root / "sys/fs/cgroup" / folder / group / name).read_text() for name in names
                )
                quota, period = map(int, " ".join(texts).split())
                yield from [quota / period] * (quota > 0)
