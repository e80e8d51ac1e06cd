"""Describing a network, and making its initial parameters (SPEC N1, N2)."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import sqrt
from typing import Any, Union

from .. import checks
from ..engine.arithmetic import PRECISIONS
from ..engine.design import Stage
from ..engine.network import Mlp, network, parameter_counts
from ..numerics.bits import INT64_MAX, buffer_of
from ..numerics.rng import Rng

MAX_STAGES = 32
MAX_PARAMETERS = 1_000_000
INITIALIZATIONS = ("seeded", "xavier", "he")
ACTIVATIONS = ("relu", "tanh", "sigmoid")


@dataclass(frozen=True)
class Dense:
    inputs: int
    outputs: int
    initialization: str = field(compare=False)  # or "explicit"
    # Explicit values, in the engine's layout: outputs × inputs.
    w: tuple[float, ...] = field(default=(), compare=False, repr=False)
    b: tuple[float, ...] = field(default=(), compare=False, repr=False)


AnyStage = Union[Dense, Stage]


@dataclass(frozen=True)
class NeuralNetwork:
    """An immutable topology. Each method returns a longer one."""

    seed: int
    stages: tuple[AnyStage, ...] = ()

    def dense(
        self,
        inputs: int,
        outputs: int,
        initialization: str | None = None,
        *,
        weights: Sequence[Sequence[float]] | None = None,
        bias: Sequence[Sequence[float]] | None = None,
    ) -> NeuralNetwork:
        """A dense layer. Explicit `weights` are inputs × outputs, and `bias` is 1 × outputs."""
        inputs, outputs = checks.integer("inputs", inputs, 1), checks.integer("outputs", outputs, 1)
        sizes = self.sizes() or [inputs]
        if inputs != sizes[-1]:
            raise ValueError(f"inputs is {inputs}, but the stage before has {sizes[-1]} outputs")
        n_w, n_b = parameter_counts([*sizes, outputs])
        if n_w + n_b > MAX_PARAMETERS:
            raise ValueError(
                f"{n_w + n_b:,} parameters are more than the limit, {MAX_PARAMETERS:,}"
            )
        if self.seed + len(sizes) - 1 > INT64_MAX:
            raise ValueError(f"seed + {len(sizes) - 1}, this layer's seed, overflows 64 bits")
        if weights is None and bias is None:
            name = "seeded" if initialization is None else initialization
            checks.choice("initialization", name, INITIALIZATIONS)
            return self._then(Dense(inputs, outputs, name))
        if weights is None or bias is None or initialization is not None:
            raise ValueError("give weights and bias together, and then no initialization")
        w = checks.rows("weights", weights, outputs, inputs)
        (b,) = checks.rows("bias", bias, outputs, 1)
        by_output = tuple(weight for column in zip(*w) for weight in column)
        return self._then(Dense(inputs, outputs, "explicit", by_output, tuple(b)))

    def relu(self) -> NeuralNetwork:
        return self.followed_by("relu")

    def tanh(self) -> NeuralNetwork:
        return self.followed_by("tanh")

    def sigmoid(self) -> NeuralNetwork:
        return self.followed_by("sigmoid")

    def dropout(self, probability: float) -> NeuralNetwork:
        return self.followed_by("dropout", checks.share("probability", probability))

    def followed_by(self, kind: str, probability: float = 0.0) -> NeuralNetwork:
        if not self.stages:
            raise ValueError(f"{kind} needs a stage before it; start with dense")
        return self._then(Stage(kind, probability, len(self.stages)))

    def _then(self, stage: AnyStage) -> NeuralNetwork:
        if len(self.stages) == MAX_STAGES:
            raise ValueError(f"a network has at most {MAX_STAGES} stages, activations included")
        return replace(self, stages=(*self.stages, stage))

    def layers(self) -> list[Dense]:
        return [stage for stage in self.stages if isinstance(stage, Dense)]

    def sizes(self) -> list[int]:
        layers = self.layers()
        return [layer.inputs for layer in layers[:1]] + [layer.outputs for layer in layers]

    def stages_by_layer(self) -> list[list[Stage]]:
        groups: list[list[Stage]] = []
        for stage in self.stages:
            if isinstance(stage, Dense):
                groups.append([])
            else:
                groups[-1].append(stage)
        return groups

    def drops_units(self) -> bool:
        return any(isinstance(stage, Stage) and stage.probability for stage in self.stages)

    def summary(self) -> str:
        return " > ".join(map(_describe, self.stages))


def _describe(stage: AnyStage) -> str:
    if isinstance(stage, Dense):
        return f"dense {stage.inputs}x{stage.outputs}"
    return f"dropout {stage.probability}" if stage.kind == "dropout" else stage.kind


def sequential(seed: int) -> NeuralNetwork:
    """An empty network. Dense layer k draws its initial weights from seed + k."""
    return NeuralNetwork(checks.integer("seed", seed))


def mlp(inputs: int, hidden: Sequence[int], outputs: int, seed: int) -> NeuralNetwork:
    """Xavier layers with a ReLU after each hidden one."""
    topology = sequential(seed)
    for k, width in enumerate(checks.sequence("hidden", hidden)):
        topology = topology.dense(inputs, checks.integer(f"hidden[{k}]", width, 1), "xavier").relu()
        inputs = width
    return topology.dense(inputs, outputs, "xavier")


def check_complete(topology: Any) -> None:
    checks.instance("network", topology, NeuralNetwork)
    if not topology.stages or not isinstance(topology.stages[-1], Dense):
        raise ValueError("the network must end with a dense layer: the classifier adds the softmax")


def initial_network(topology: NeuralNetwork, precision: str) -> Mlp:
    w, b = array("d"), array("d")
    for k, layer in enumerate(topology.layers()):
        if layer.initialization == "explicit":
            w.extend(layer.w)
            b.extend(layer.b)
        else:
            rng, bound = Rng(topology.seed + k), _bound(layer)
            w.extend(rng.uniform(bound) for _ in range(layer.outputs * layer.inputs))
            b.extend([0.0] * layer.outputs)
    w, b = (buffer_of(list(map(PRECISIONS[precision].rounded, values))) for values in (w, b))
    if not checks.all_finite(w + b):
        raise ValueError(f"an explicit weight or bias is too large for {precision}")
    return network(topology.sizes(), w, b)


def _bound(layer: Dense) -> float:
    if layer.initialization == "xavier":
        return sqrt(6.0 / (layer.inputs + layer.outputs))
    return sqrt(6.0 / layer.inputs) if layer.initialization == "he" else 0.5
