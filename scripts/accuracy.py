"""The default recipe beside scikit-learn's models, on the real tables. docs/recipe.md has the
method."""

from __future__ import annotations

from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from real_tables import TABLES, RealTable
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    IsolationForest,
)
from sklearn.metrics import roc_auc_score

import refmlp

INTERVAL = 0.9


def supervised(pool: refmlp.ParallelContext) -> None:
    """Skill is 1 less the squared error over that of the training mean; of probabilities, for
    classes."""
    results, coverage = [], []
    print(f"{'skill':16}{'refmlp':>9}{'boosting':>9}")
    for table in TABLES:
        folds = []
        for known, fresh in table.folds():
            model = refmlp.train(known, table.target, task=table.task, test=0, execution=pool)
            if table.task == "classify":
                truth = [_one_hot(part[table.target], model.classes) for part in (known, fresh)]
                ours: Any = model.probabilities(fresh)
            else:
                truth = [part[[table.target]].to_numpy(float) for part in (known, fresh)]
                ours, low, high = np.hsplit(np.array(model.predict(fresh, interval=INTERVAL)), 3)
                coverage.append(((low <= truth[1]) & (truth[1] <= high)).mean())
            theirs = _boosted(table, known, fresh, truth[0])
            guess = ((truth[1] - truth[0].mean(axis=0)) ** 2).sum()
            folds.append([1 - ((truth[1] - y) ** 2).sum() / guess for y in (ours, theirs)])
        results.append(_shown(table.name, folds))
    _shown("mean", results)
    print(f"intervals of {INTERVAL:.0%} held {mean(coverage):.1%} of the fresh rows")


def anomalies(pool: refmlp.ParallelContext) -> None:
    """Trained on the commonest class, a detector should rank the other classes as more unusual."""
    results = []
    print(f"{'AUC':16}{'refmlp':>9}{'forest':>9}{'alarms':>9}")
    for table in (table for table in TABLES if table.task == "classify"):
        folds = []
        for known, fresh in table.folds():
            usual = known[table.target].mode()[0]
            normal, is_odd = known[known[table.target] == usual], fresh[table.target] != usual
            model = refmlp.train(normal, task="anomaly", ignore=[table.target], execution=pool)
            scores, flags, _ = zip(*model.predict(fresh))
            numbers = pd.get_dummies(table.for_peers(pd.concat([normal, fresh])), dtype=float)
            numbers = numbers.fillna(numbers[: len(normal)].median()).to_numpy()
            forest = IsolationForest(random_state=0).fit(numbers[: len(normal)])
            theirs = -forest.score_samples(numbers[len(normal) :])
            aucs = [roc_auc_score(is_odd, found) for found in (scores, theirs)]
            folds.append([*aucs, np.array(flags)[~is_odd].mean()])
        results.append(_shown(table.name, folds))
    _shown("mean", results)


def _one_hot(column: Any, labels: list[Any]) -> Any:
    return np.array([[str(cell) == str(label) for label in labels] for cell in column], float)


def _boosted(table: RealTable, known: Any, fresh: Any, truth: Any) -> Any:
    inputs = table.for_peers(pd.concat([known, fresh]))
    inputs = inputs.astype(dict.fromkeys(inputs.select_dtypes(exclude="number"), "category"))
    X, X_fresh = inputs[: len(known)], inputs[len(known) :]
    settings = {"early_stopping": True, "max_iter": 500, "random_state": 0}
    if table.task == "classify":
        classifier = HistGradientBoostingClassifier(**settings)
        return classifier.fit(X, truth.argmax(axis=1)).predict_proba(X_fresh)
    return HistGradientBoostingRegressor(**settings).fit(X, truth[:, 0]).predict(X_fresh)[:, None]


def _shown(name: str, rows: list[list[float]]) -> list[float]:
    """The mean of each column, which is also printed."""
    means = [float(mean(column)) for column in zip(*rows)]
    print(f"{name:16}" + "".join(f"{x:9.3f}" for x in means), flush=True)
    return means
