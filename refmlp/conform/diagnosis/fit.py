"""Would the same answers pass under another precision or dialect? It takes no new request."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from ...spec.dialects import DIALECTS, Dialect
from ..close.precisions import PRECISIONS
from ..runner import WRONG, Result
from ..standard import DIALECT_PARTS, Standard, dialect_text, read_dialect
from .finding import Finding

WORDS = {
    "raw": "adds ε = 1e-8 to the uncorrected √v",
    "corrected": "adds ε = 1e-8 to √v after the bias correction",
    "raw-1e-7": "adds ε = 1e-7 to the uncorrected √v",
    "half-sum": "halves the squared error, and averages it over rows",
    "half-mean": "halves the squared error, and averages it over rows and outputs",
    "mean": "averages the squared error over rows and outputs, without halving it",
    "per-batch": "adds alpha × w / rows to the weights' gradients",
    "coupled": "adds alpha × p to every gradient, the biases' too",
    "penalty": "adds 2 × alpha × w to the weights' gradients",
    "decoupled": "takes lr × alpha × p from every parameter, outside Adam",
}


def fit_findings(standard: Standard, results: Sequence[Result]) -> list[Finding]:
    """Precisions are tried from the strictest on, so the first that fits is the one to state."""
    wrong = [r for r in results if r.status == WRONG and "close" in r.case.profiles and not r.known]
    wrong.sort(key=lambda r: r.case.sizes["work"])
    steps = [r for r in results if r.case.op == "steps" and r.got and "close" in r.case.profiles]
    steps.sort(key=lambda r: (r.status != WRONG, r.case.sizes["work"]))
    passes = [r for r in wrong if r.case.op != "steps"]
    looser = list(PRECISIONS)[list(PRECISIONS).index(standard.precision) :]
    if not passes:  # Adam alone may be in single precision. A looser one would excuse its mistakes.
        looser = [name for name in looser if name in (standard.precision, "single")]
    for precision in looser if wrong else ():
        other = replace(standard, profile="close", precision=precision)
        if _all_pass(other, passes):
            spoken = next((s for s in _dialects(other) if _all_pass(s, steps)), None)
            if spoken or passes:
                return list(_findings(standard, spoken or other, spoken is not None))
    return []


def _all_pass(standard: Standard, results: Sequence[Result]) -> bool:
    """A range so narrow that none of them can be judged explains nothing."""
    judged = False
    for result in results:
        if standard.accepts(result.case, result.got):
            judged = True
        elif standard.can_judge(result.case):
            return False
    return judged or not results


def _dialects(standard: Standard) -> Iterator[Standard]:
    """The stated one, then the libraries', and then every other mix of their parts."""
    mixes = (Dialect(*parts) for parts in product(*DIALECT_PARTS.values()))
    for dialect in dict.fromkeys([read_dialect(standard.dialect), *DIALECTS.values(), *mixes]):
        yield replace(standard, dialect=dialect_text(dialect))


def _findings(stated: Standard, fitting: Standard, steps_too: bool) -> Iterator[Finding]:
    options = " ".join(f"--{name} {value}" for name, value in fitting.options().items())
    ours, theirs = read_dialect(stated.dialect), read_dialect(fitting.dialect)
    if stated.precision != fitting.precision or (stated.exact and steps_too and ours == theirs):
        which = "" if steps_too else " of the forward and backward passes"
        title = (
            f"Every answer{which} that was judged again is as near as {fitting.bits} bits allow."
        )
        numbers = {"precision": fitting.precision, "bits": fitting.bits}
        yield Finding("precision", title, numbers, remedy=f"If that is meant, use {options}.")
    if ours != theirs:
        parts = zip(vars(ours).values(), vars(theirs).values())
        differences = "; and ".join(WORDS[new] for old, new in parts if old != new)
        title = f"Every step is right in the dialect {fitting.dialect}: it {differences}."
        numbers = {"dialect": fitting.dialect}
        yield Finding("dialect", title, numbers, remedy=f"If that is meant, use {options}.")
