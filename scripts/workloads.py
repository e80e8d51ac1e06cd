"""The jobs that scripts/bench times, each in a process of its own.

    python scripts/workloads.py NAME '{"keyword": value}'

prints the seconds taken, the rows trained on, and the process's peak memory. Peers are imported
inside their own workloads, so that no other workload pays for them.
"""

from __future__ import annotations

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import refmlp
from refmlp import dataset, ml, nn
from refmlp.spec.rng import Rng

# A workload prepares its data, and returns the part to time. That returns the rows it trained on.
Timed = Callable[[], int]
BATCH = 200


def data(sizes: list[int], n: int) -> tuple[list[float], list[float]]:
    """Uniform values in [0, 1). A network with equal ends is an autoencoder."""
    rng = Rng(1)
    X = [rng.u01() for _ in range(n * sizes[0])]
    return X, X if sizes[0] == sizes[-1] else [rng.u01() for _ in range(n * sizes[-1])]


def regressor(
    sizes: list[int], n: int = 1200, epochs: int = 10, engine: str = "auto", workers: int = 1
) -> Timed:
    X, Y = data(sizes, n)
    cfg = refmlp.MlpCfg(max_iter=epochs, batch=BATCH, early_stop=False, n_no_change=epochs)

    def run() -> int:
        with refmlp.ParallelContext(workers) as pool:
            fit = refmlp.mlp_fit(
                sizes, X, n, sizes[0], Y, sizes[-1], cfg, 1, engine=engine, execution=pool
            )
        return n * fit.report.n_iter

    return run


def classifier(sizes: list[int], engine: str = "auto", precision: str = "Float64") -> Timed:
    """Two epochs on scikit-learn's digits data."""
    from sklearn.datasets import load_digits

    rows = dataset.from_rows(*load_digits(return_X_y=True))
    network = nn.mlp(sizes[0], sizes[1:-1], sizes[-1], seed=1)
    plan = ml.classifier(network, True, optimizer="adam").on("cpu", precision, "preserve")
    config = ml.training(epochs=2, batch=BATCH, rate=0.001, seed=1)
    return lambda: len(rows) * plan.fit(rows, config, engine=engine).completed_epochs()


def scikit_learn(sizes: list[int], n: int = 1200, epochs: int = 10) -> Timed:
    import numpy as np
    from sklearn.neural_network import MLPRegressor

    X, Y = (np.reshape(values, (n, -1)) for values in data(sizes, n))
    model = MLPRegressor(hidden_layer_sizes=sizes[1:-1], batch_size=BATCH, max_iter=epochs)
    return lambda: n * int(model.fit(X, Y).n_iter_)


def micrograd(sizes: list[int], n: int = 20) -> Timed:
    from micrograd.nn import MLP

    sys.setrecursionlimit(100_000)
    X, Y = data(sizes, n)
    d, dout = sizes[0], sizes[-1]
    model = MLP(d, sizes[1:])

    def run() -> int:
        """The gradient of one small batch, without even an update."""
        for row in range(n):
            pairs = zip(model(X[row * d : (row + 1) * d]), Y[row * dout : (row + 1) * dout])
            loss: Any = sum((p - y) ** 2 for p, y in pairs)
            loss.backward()
        return n

    return run


WORKLOADS: dict[str, Callable[..., Timed]] = {
    "regressor": regressor,
    "classifier": classifier,
    "scikit_learn": scikit_learn,
    "micrograd": micrograd,
}

if __name__ == "__main__":
    timed = WORKLOADS[sys.argv[1]](**json.loads(sys.argv[2]))
    start = time.perf_counter()
    rows = timed()
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    mebibytes = peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(json.dumps({"seconds": seconds, "rows": rows, "mebibytes": mebibytes}))
