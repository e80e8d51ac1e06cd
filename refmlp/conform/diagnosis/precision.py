"""How many bits does a backend keep? Each probe's answer is 2⁻ᵏ for as long as that survives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from math import ldexp

from .finding import Finding
from .sums import Probe, Site

FORMATS = {
    8: "bfloat16",
    11: "half or tf32",
    24: "single precision",
    53: "double precision",
    64: "x87's long double",
}
MOST = 120  # Past this, a sum is taken to be exact.
SMALL = [ldexp(1.0, -k) for k in range(1, MOST)]


def kept_bits(answers: Sequence[float] | None, right: Sequence[float]) -> int | None:
    """None if even the first is wrong, since that is not about bits."""
    count = next(
        (k for k, pair in enumerate(zip(answers or [0.0], right)) if pair[0] != pair[1]), len(right)
    )
    return count + 1 if count > 2 else None


def forward_bits(probe: Probe, bits: int) -> dict[str, int | None]:
    """What survives of each kind of number in the forward pass, up to `bits`."""
    small = SMALL[: bits - 1]
    above, count = [1.0 + x for x in small], len(small)
    weights, pairs = [w for x in above for w in (x, -1.0)], [[1.0, x] for x in small]
    return {
        "inputs": kept_bits(
            probe.forward([2, 1], [1.0, -1.0], [0.0], [[x, 1.0] for x in above]), small
        ),
        "weights": kept_bits(
            probe.forward([2, count], weights, [0.0] * count, [[1.0, 1.0]]), small
        ),
        "biases": kept_bits(probe.forward([1, count], [-1.0] * count, above, [[1.0]]), small),
        "outputs": kept_bits(probe.forward([2, 1], [1.0, 1.0], [0.0], pairs), above),
        "hidden activations": kept_bits(
            probe.forward([2, 2, 1], [1.0, 1.0, 1.0, 0.0, 1.0, -1.0], [0.0] * 3, pairs), small
        ),
    }


def sum_bits(site: Site) -> int | None:
    """The fewest over each place of the small term, since an order may spare it in one."""
    ones = [1.0, -1.0]
    found = [
        kept_bits(site.totals([[*ones[:k], x, *ones[k:]] for x in SMALL]), SMALL) for k in range(3)
    ]
    return min((bits for bits in found if bits), default=None)


def bits_findings(probe: Probe, op: str, bits: int, exact: bool) -> Iterator[Finding]:
    """Under `close`, more bits than were asked for are no fault."""
    kept = forward_bits(probe, bits) if op in ("predict", "dense_predict") else {}
    sums = {site.name: sum_bits(site) for site in probe.sites(op)}
    kept.update({f"the running total of {name}": n for name, n in sums.items()})
    odd = {name: n for name, n in kept.items() if n and (n < bits or (exact and n > bits))}
    for count in sorted(set(odd.values())):
        names = [name for name, n in odd.items() if n == count]
        like = f", as {FORMATS[count]} does," if count in FORMATS else ""
        amount = (
            "loses no bits at all, as a compensated sum,"
            if count == MOST
            else f"keeps {count} bits{like}"
        )
        title = f"It {amount} in {', '.join(names)}; it should keep {bits}."
        yield Finding("bits", title, {"bits": count, "expected_bits": bits, "in": names})
    if exact and op in ("predict", "dense_predict"):
        nudge = SMALL[bits // 2]
        if probe.forward([1, 1], [1.0 + nudge], [-1.0 - 2.0 * nudge], [[1.0 + nudge]]) == [
            nudge * nudge
        ]:
            yield Finding(
                "fusion",
                "In a unit's sum (rule F1), a product is added without being rounded first.",
            )
