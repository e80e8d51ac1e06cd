"""The rungs, lowest first, and what each stands on."""

from __future__ import annotations

RUNGS: dict[str, tuple[str, ...]] = {
    "bits": (),
    "generator": ("bits",),
    "shuffle": ("generator",),
    "initial": ("generator",),
    "scaler": ("bits",),
    "forward": ("bits",),
    "gradients": ("forward",),
    "adam": ("gradients",),
    "stopping": ("bits",),
    "training": ("shuffle", "adam", "stopping"),
    "restarts": ("initial", "training"),
    "files": ("bits",),
    "refusals": ("bits",),
    # The classifier
    "functions": ("forward",),  # Fused multiply-add is easier to recognise there.
    "dense-initial": ("initial",),
    "partition": ("shuffle", "stopping"),
    "standardize": ("forward",),
    "dropout": ("generator",),
    "dense-forward": ("functions",),
    "dense-gradients": ("dense-forward", "dropout", "gradients"),
    "dense-update": ("adam",),
    "dense-training": ("shuffle", "standardize", "dense-gradients", "dense-update"),
    "dense-refusals": ("dense-training",),
}


def height(rung: str) -> int:
    return list(RUNGS).index(rung)


def beneath(rung: str) -> set[str]:
    """Every rung whose failure could explain this one's."""
    return {lower for direct in RUNGS[rung] for lower in (direct, *beneath(direct))}
