"""Which values of an answer are wrong, and in what way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from math import frexp, isfinite, ldexp
from typing import Any

from ...floats import from_hex, ulps_apart
from ...spec.float32 import f32
from ..cases import Json
from ..compare import BIAS_BUFFERS, BY_ROW, WEIGHT_BUFFERS, Mismatch
from ..runner import Result
from .finding import Finding, spans

MAX_KEYS = 4


def first_wrong_record(result: Result) -> tuple[Json, dict[str, list[Mismatch]]]:
    """The right record of the first moment that is wrong, and its mismatches by key."""
    found = result.standard.mismatches(result.case, result.got)
    first = next(found)
    by_key = {first.key: [first]}
    for wrong in takewhile(lambda other: other.moment == first.moment, found):
        by_key.setdefault(wrong.key, []).append(wrong)
    record = result.case.output
    for items in record.values():
        for item in items if first.moment and isinstance(items, list) else ():
            if isinstance(item, dict) and first.moment == "{} {}".format(*next(iter(item.items()))):
                return item, by_key
    return record, by_key


def pattern_findings(result: Result) -> Iterator[Finding]:
    (record, by_key), given = first_wrong_record(result), result.case.input
    right = [key for key in record if key not in by_key and key not in ("epoch", "step", "fit")]
    for count, (key, wrong) in enumerate(list(by_key.items())[:MAX_KEYS]):
        if key not in record:
            continue
        total = len(record[key]) if isinstance(record[key], list) else 1
        places = _places(given, key, [m.index for m in wrong if m.index is not None], total)
        where = "; ".join(f"{name} {text}" for name, text in places.items())
        amount = key if wrong[0].index is None else f"{len(wrong):,} of {total:,} in {key}"
        moment = f" at {wrong[0].moment}" if wrong[0].moment else ""
        numbers: Json = {"key": key, "wrong": len(wrong), "of": total, **places}
        notes = list(_manner(wrong, record[key], result.single, numbers))
        if right and count == min(len(by_key), MAX_KEYS) - 1:
            notes.append(f"Right{moment}: {', '.join(right)}.")
        yield Finding(
            "pattern",
            f"Wrong{moment}: {amount}{f' ({where})' * bool(where)}.",
            numbers,
            " ".join(notes),
        )


def coordinates(
    given: Json, key: str, total: int
) -> tuple[list[str], Callable[[int], Sequence[int]]]:
    """The names of a list's axes, and the way from an index to a place on each."""
    sizes, is_weight = given.get("sizes"), key in WEIGHT_BUFFERS

    def in_network(index: int) -> Sequence[int]:
        for layer, (n_in, n_out) in enumerate(zip(sizes or (), (sizes or ())[1:])):
            if index < (count := n_out * n_in if is_weight else n_out):
                return (layer, *divmod(index, n_in)) if is_weight else (layer, index)
            index -= count
        return ()

    if sizes and (is_weight or key in BIAS_BUFFERS):
        return ["layer", "unit", "input"][: 2 + is_weight], in_network
    if sizes and key in BY_ROW:
        return ["row", "unit"], lambda index: divmod(index, sizes[-1])
    if key == "scaled" and "d" in given:
        return ["row", "column"], lambda index: divmod(index, given["d"])
    return ["index"], lambda index: (index,)


def _places(given: Json, key: str, indices: Sequence[int], total: int) -> dict[str, str]:
    """Each axis on which only some places are wrong."""
    axes, place = coordinates(given, key, total)
    wrong, every = list(map(place, indices)), list(map(place, range(total)))
    if axes[0] == "layer":
        layers = {at[0] for at in wrong}
        every = [at for at in every if at[0] in layers]
    found = {}
    for k, axis in enumerate(axes if wrong else ()):
        hit = {at[k] for at in wrong}
        if hit != {at[k] for at in every} or (axis == "layer" and len(given["sizes"]) > 2):
            found[axis] = spans(hit)
    return found


def _manner(wrong: Sequence[Mismatch], right: Any, single: bool, numbers: Json) -> Iterator[str]:
    """What the wrong floats have in common."""
    pairs = [pair for mismatch in wrong if (pair := mismatch.floats)]
    if len(pairs) != len(wrong):
        if (
            all(type(m.got) is type(m.expected) is int for m in wrong)
            and len({m.got - m.expected for m in wrong}) == 1
        ):
            yield f"Off by {wrong[0].got - wrong[0].expected:+,}."
        return
    worst = max(ulps_apart(x, y, single) or 0 for x, y in pairs)
    if not all(isfinite(y) for _, y in pairs):
        yield "Some are infinite or NaN."
    elif all(x == y for x, y in pairs):
        yield "Only the sign of zero differs."
    elif all(y == 0.0 for _, y in pairs):
        least = ldexp(1.0, -126 if single else -1022)
        subnormal = all(abs(x) < least for x, _ in pairs)
        yield "They are 0" + ", where the right values are subnormal" * subnormal + "."
    elif (
        single
        and wrong[0].allowed is None
        and any(f32(y) != y for _, y in pairs)
        and all(f32(x) == x for x, _ in pairs)
    ):
        yield "They are not binary32 numbers, so a rounding is missing."
    elif (
        not single
        and all(f32(y) == y and abs(x - y) < 1e-4 * abs(x) for x, y in pairs)
        and _has_digits(pairs)
    ):
        yield "They are binary32 numbers, so they have been through single precision."
    elif wrong[0].allowed is None and worst < 1 << (8 if single else 16):
        numbers["worst_ulps"] = worst
        yield f"The worst is off by {worst:,} ULP, which is a matter of rounding."
    else:
        yield from _gross(wrong, pairs, right, numbers)


def _has_digits(pairs: Sequence[tuple[float, float]]) -> bool:
    """Whether any wrong value needs more than a few bits, as 1 and 0.5 do not."""
    return any(not ldexp(frexp(y)[0], 8).is_integer() for _, y in pairs)


def _gross(
    wrong: Sequence[Mismatch], pairs: Sequence[tuple[float, float]], right: Any, numbers: Json
) -> Iterator[str]:
    ratios, offsets = [y / x for x, y in pairs if x], [y - x for x, y in pairs]
    for name, values, words in (
        ("ratio", ratios, "is {:.6g} times the right value"),
        ("offset", offsets, "is off by {:+.6g}"),
    ):
        if (
            len(values) == len(pairs)
            and all(map(isfinite, values))
            and max(values) - min(values)
            <= (1e-6 if wrong[0].allowed is None else 1e-4) * abs(values[0])
            and abs(values[0] - 1.0) > 1e-4
        ):
            numbers[name] = values[0]
            yield ("Each " if len(pairs) > 1 else "It ") + words.format(values[0]) + "."
            return
    if isinstance(right, list) and len(set(right)) > len(right) // 2 > 0:
        home = {value: k for k, value in enumerate(right)}
        if all(m.got in home and from_hex(m.got) for m in wrong):
            shift, count = Counter(home[m.got] - (m.index or 0) for m in wrong).most_common(1)[0]
            numbers["shift"] = shift if count == len(wrong) else None
            yield (
                "They are right values in the wrong places"
                + f", from index {shift:+,}" * (count == len(wrong))
                + "."
            )
            return
    worst = (
        max(abs(y - x) / (max(abs(x), abs(y)) or 1.0) for x, y in pairs if isfinite(x))
        if any(isfinite(x) for x, _ in pairs)
        else 1.0
    )
    numbers["worst_relative_error"] = worst if isfinite(worst) else None
    yield f"The worst relative error is {worst:.2g}."
