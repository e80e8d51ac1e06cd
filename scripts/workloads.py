"""The jobs that scripts/bench times, each in a process of its own.

    python scripts/workloads.py NAME '{"keyword": value}'

prints the seconds taken, the rows trained on, and the process's peak memory. Peers are imported
inside their own workloads, so that no other workload pays for them.
"""

from __future__ import annotations

import csv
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
from refmlp.engine.fused import Fused
from refmlp.engine.kernels import combine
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


def diabetes_models() -> tuple[refmlp.Model, Any, list[float]]:
    """Each library's default network, trained on the same table; and a row for them."""
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    with (Path(refmlp.__file__).parent / "data" / "diabetes.csv").open() as file:
        names, *cells = csv.reader(file)
    rows = [list(map(float, row)) for row in cells]
    pipeline = make_pipeline(StandardScaler(), MLPRegressor(tol=1e3))
    pipeline.fit([row[:-1] for row in rows], [row[-1] for row in rows])
    return refmlp.train(rows, names[-1], columns=names), pipeline, rows[0][:-1]


def one_row(which: str, calls: int = 5_000) -> Timed:
    """After 100 calls, as in a service that has been up for a while."""
    ours, theirs, row = diabetes_models()
    predict = {"peer": theirs, "trained": ours, "imported": refmlp.from_sklearn(theirs)}[
        which
    ].predict
    for _ in range(100):
        predict([row])
    return lambda: len([predict([row]) for _ in range(calls)])


def floor_of_kernel(width: int = 64, n: int = 2_000) -> Timed:
    row = data([width, width], 1)[0]
    return lambda: width * width * len(combine([row] * n, [row] * n, [row] * width, True))


def floor_of_step(inputs: int = 30, hidden: int = 16, steps: int = 200) -> Timed:
    """The first layer's products, forward and back, are counted; Adam's are not."""
    m, batch = (
        refmlp.mlp_new([inputs, hidden, 1], 1),
        [(list(enumerate([0.5] * inputs)), [1.0])] * 64,
    )

    def run() -> int:
        Fused(classify=False).train(m, [batch] * steps, 1e-4, 0.0, 0.0)
        return steps * len(batch) * 2 * inputs * hidden

    return run


def floor_of_recipe(n: int = 3_000, columns: int = 10) -> Timed:
    """From rows to a report. A number gives three inputs that are not zero: a line and two hats."""
    X = data([columns, columns], n)[0]
    rows = [[*X[k : k + columns], X[k] * X[k + 1]] for k in range(0, len(X), columns)]

    def run() -> int:
        model = refmlp.train(rows, "y", columns=[*"abcdefghij", "y"], epochs=10)
        report = model.training["report"]
        passes = report["epochs"] * (2 * report["training_rows"] + report["validation_rows"])
        return int(passes * 3 * columns * report["sizes"][1])

    return run


WORKLOADS: dict[str, Callable[..., Timed]] = {
    job.__name__: job
    for job in (
        regressor,
        classifier,
        scikit_learn,
        micrograd,
        one_row,
        floor_of_kernel,
        floor_of_step,
        floor_of_recipe,
    )
}

if __name__ == "__main__":
    timed = WORKLOADS[sys.argv[1]](**json.loads(sys.argv[2]))
    start = time.perf_counter()
    rows = timed()
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    mebibytes = peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(json.dumps({"seconds": seconds, "rows": rows, "mebibytes": mebibytes}))
