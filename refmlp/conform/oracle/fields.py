"""Networks and settings as the protocol spells them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict

from ...documents import Field
from ...floats import hex_list, to_hex
from ...spec.mlp import Floats, Mlp, MlpCfg, Sums, network
from ...spec.shapes import parameter_counts
from ..cases import Json

# An operation takes its input and the name of an engine.
Operation = Callable[[Field, str], Json]

MAX_COUNT = 1_000_000  # of draws or restarts in one request
MOMENTS = ("mw", "vw", "mb", "vb")


def read_network(given: Field) -> Mlp:
    """From `sizes`, `w`, `b` and, if it is there, the optimiser's state in `adam`."""
    sizes = given["sizes"].integers()
    n_w, n_b = parameter_counts(sizes)
    m = network(sizes, given["w"].buffer(n_w), given["b"].buffer(n_b))
    if "adam" in given:
        for name in MOMENTS:
            setattr(m, name, given["adam"][name].buffer(n_w if name.endswith("w") else n_b))
        m.t = given["adam"]["t"].integer(0)
    return m


def read_sums(given: Field, m: Mlp) -> Sums:
    return Sums(given["gw"].finite_buffer(m.n_w), given["gb"].finite_buffer(m.n_b), 0.0)


def buffers(m: Mlp, names: Iterable[str] = ("w", "b")) -> Json:
    return {name: hex_list(getattr(m, name)) for name in names}


def adam_state(m: Mlp) -> Json:
    return {"t": m.t, **buffers(m, MOMENTS)}


def by_layer(m: Mlp, passes: Sequence[tuple[Floats, Floats]]) -> Json:
    """From each row's activations and deltas, as they lie by a_off."""

    def record(layer: int, key: str, rows: Iterable[Floats]) -> Json:
        units = slice(m.a_off[layer + 1], m.a_off[layer + 1] + m.sizes[layer + 1])
        return {"layer": layer, key: hex_list(x for row in rows for x in row[units])}

    (activations, deltas), layers = zip(*passes), range(m.n_layers)
    return {
        "forward": [record(layer, "activations", activations) for layer in layers],
        "backward": [record(layer, "deltas", deltas) for layer in reversed(layers)],
    }


def read_cfg(cfg: Field) -> MlpCfg:
    return MlpCfg(
        lr=cfg["lr"].bits(),
        alpha=cfg["alpha"].bits(),
        max_iter=cfg["max_iter"].integer(),
        batch=cfg["batch"].integer(),
        early_stop=cfg["early_stop"].of(bool),
        val_frac=cfg["val_frac"].bits(),
        n_no_change=cfg["n_no_change"].integer(),
        tol=cfg["tol"].bits(),
        seed=cfg["seed"].int64(),
        best_rule=cfg["best_rule"].text(),
    )


def cfg_fields(cfg: MlpCfg) -> Json:
    fields = {name: value for name, value in asdict(cfg).items() if name != "verbose"}
    floats = {name: to_hex(fields[name]) for name in ("lr", "alpha", "val_frac", "tol")}
    return {**fields, **floats, "seed": str(cfg.seed)}
