"""The places where a backend adds things up, as instruments: lists of terms in, totals out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

from ...floats import from_hex, hex_list
from ..cases import Json
from ..compare import is_float
from .witness import Witness

Terms = Sequence[Sequence[float]]  # several sums of one length


@dataclass(frozen=True)
class Site:
    name: str
    rule: str
    totals: Callable[[Terms], list[float] | None]  # None if the backend gives none
    with_bias: Callable[[Terms, float], list[float] | None] | None = None


@dataclass(frozen=True)
class Probe:
    """Asks for the outputs of small networks, in one model and precision."""

    witness: Witness
    precision: str | None  # None for the regressor

    def floats(self, op: str, given: Json, key: str, count: int) -> list[float] | None:
        """The first `count` floats of one list of the answer."""
        values = (self.witness.ask(op, given) or {}).get(key)
        usable = isinstance(values, list) and len(values) >= count and all(map(is_float, values))
        return list(map(from_hex, values[:count])) if usable and values else None

    def forward(
        self,
        sizes: list[int],
        w: Sequence[float],
        b: Sequence[float],
        rows: Terms,
        between: str = "relu",
    ) -> list[float] | None:
        given = {**_network(sizes, w, b), "n": len(rows), "X": hex_list(chain(*rows))}
        if self.precision is None:
            return self.floats("predict", given, "outputs", len(rows) * sizes[-1])
        kinds = ["dense", *[between, "dense"] * (len(sizes) - 2)]
        staged = {
            **given,
            "precision": self.precision,
            "stages": [{"kind": kind} for kind in kinds],
        }
        return self.floats("dense_predict", staged, "logits", len(rows) * sizes[-1])

    def sites(self, op: str) -> Iterator[Site]:
        if op in ("predict", "dense_predict"):
            yield Site("a unit's sum", "F1", partial(self._unit, bias=0.0), self._unit)
        elif op == "standardize":
            yield Site("a column's mean", "D3", self._means)
        elif op == "gradients":
            yield Site("a hidden delta", "G2", self._deltas)
            yield Site("a weight's sum over rows", "G3", partial(self._over_rows, "gw"))
            yield Site("a bias's sum over rows", "G3", partial(self._over_rows, "gb"))
        elif op == "dense_gradients":
            yield Site("a weight's sum over rows", "G3", self._over_labelled_rows)

    def _unit(self, terms: Terms, bias: float) -> list[float] | None:
        n = len(terms[0])
        return self.forward([n, 1], [1.0] * n, [bias], terms)

    def _means(self, terms: Terms) -> list[float] | None:
        n, d = len(terms[0]), len(terms)
        given = {"precision": self.precision, "n": n, "d": d, "X": hex_list(chain(*zip(*terms)))}
        means = self.floats("standardize", given, "center", d)
        # The division has rounded a count, which is put right here.
        return means and [float(int(x * n + 0.5)) if 0.9 < x * n < 1e6 else x * n for x in means]

    def _over_rows(self, key: str, terms: Terms) -> list[float] | None:
        """With outputs of 0, each row's deltas are minus its targets."""
        n, d = len(terms[0]), len(terms)
        rows = {"n": n, "X": hex_list([1.0] * n), "Y": hex_list(-x for x in chain(*zip(*terms)))}
        return self.floats("gradients", {**_network([1, d], [0.0] * d, [0.0] * d), **rows}, key, d)

    def _over_labelled_rows(self, terms: Terms) -> list[float] | None:
        """With two logits of 0, the delta of the wrong class is one half."""
        n, d = len(terms[0]), len(terms)
        given = {
            **_network([d, 2], [0.0] * 2 * d, [0.0] * 2),
            **{
                "precision": self.precision,
                "stages": [{"kind": "dense"}],
                "objective": "cross_entropy",
            },
            **{"n": n, "X": hex_list(2.0 * x for x in chain(*zip(*terms))), "labels": [1] * n},
            **{"row_ids": list(range(n)), "dropout_seed": "1", "update": 1},
        }
        return self.floats("dense_gradients", given, "gw", d)

    def _deltas(self, terms: Terms) -> list[float] | None:
        """One hidden unit, which is 1, and outputs that are 0. Row r's delta shows in gw[r]."""
        n, d = len(terms[0]), len(terms)
        network = _network([d, 1, n], [0.0] * d + [1.0] * n, [1.0] + [-1.0] * n)
        X = hex_list(float(k % (d + 1) == 0) for k in range(d * d))
        given = {**network, "n": d, "X": X, "Y": hex_list(-x for x in chain(*terms))}
        return self.floats("gradients", given, "gw", d)


def _network(sizes: list[int], w: Sequence[float], b: Sequence[float]) -> Json:
    return {"sizes": sizes, "w": hex_list(w), "b": hex_list(b)}
