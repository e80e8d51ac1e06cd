"""The tasks classify and anomaly, and tables with text columns."""

import csv
import json
import math
import random

import pytest
from support import IRIS, cli, ok, refusal, write_csv

import refmlp


def table(text):
    return list(csv.reader(text.splitlines()))


def test_classify(tmp_path):
    model = tmp_path / "m.json"
    command = ["train", IRIS, "--task", "classify", "--target", "species", "-o", model]
    report = json.loads(ok(cli(*command, "--json")))
    matrix = report["test"]["confusion_matrix"]
    assert report["test"]["accuracy"] == sum(matrix[k][k] for k in range(3)) / 30 >= 0.9
    assert report["best_epoch"] < report["epochs"] and report["validation_rows"] == 24
    first = model.read_bytes()
    assert "actual \\ predicted" in ok(cli(*command, "--force", "--engine", "reference"))
    assert model.read_bytes() == first

    header, *labels = table(ok(cli("predict", model, IRIS, "--keep", "species")))
    assert header == ["species", "predicted_species"]
    assert sum(actual == predicted for actual, predicted in labels) >= 140
    classes, *rows = table(ok(cli("predict", model, IRIS, "--probabilities")))
    assert [classes[row.index(max(row, key=float))] for row in rows] == [
        label for _, label in labels
    ]
    assert all(math.fsum(map(float, row)) == pytest.approx(1) for row in rows)


def test_every_seed_comes_from_one_and_the_session_profile_is_ignored():
    def weights(seed):
        rows = [[k, k % 2] for k in range(20)]
        return refmlp.train(rows, "x1", task="classify", seed=seed, epochs=1).network.w

    expected = weights(2**63 - 1)
    refmlp.nn.configure(policy="fast")
    try:
        assert weights(2**63 - 1) == expected != weights(-(2**63))
    finally:
        refmlp.nn.configure()


def test_classify_stays_within_the_update_limit(monkeypatch):
    for module in ("model.training.classification", "spec.classifier_fit"):
        monkeypatch.setattr(f"refmlp.{module}.MAX_UPDATES", 20)
    rows = [[k, k % 2] for k in range(100)]
    for batch, epochs in ((32, 10), (1, 1)):
        report = refmlp.train(rows, "x1", task="classify", batch=batch).training["report"]
        assert (report["epochs"], report["stopped_by"]) == (epochs, "update limit")


def test_max_seconds_stops_a_classifier(tmp_path):
    options = ["--task", "classify", "--target", "species", "--max-seconds", 0, "--json"]
    result = cli("train", IRIS, "-o", tmp_path / "m.json", *options)
    assert json.loads(ok(result))["epochs"] == 1 and "stopped training" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ["--target", "species"],
            "row 2, column 'species': the target is text, such as 'setosa'; try --task classify",
        ),
        (["--task", "classify", "--target", "species,petal_width"], "exactly one target"),
        (["--task", "classify", "--target", "species", "--alpha", 1], "alpha is not a setting"),
        (["--task", "anomaly", "--target", "species"], "no target"),
        (["--task", "anomaly", "--percentile", 101], "at most 100"),
    ],
)
def test_the_wrong_task_is_explained(tmp_path, options, message):
    assert message in refusal(cli("train", IRIS, "-o", tmp_path / "m.json", *options))


@pytest.mark.parametrize(
    ("labels", "message"),
    [([1] * 30, "same class"), ([k / 7 for k in range(30)], "--task regress")],
)
def test_a_target_that_is_not_classes(labels, message):
    with pytest.raises(refmlp.TableError, match=message):
        refmlp.train(list(enumerate(labels)), "x1", task="classify")


def surface(rng):
    u, v = rng.uniform(-1, 1), rng.uniform(-1, 1)
    return [x + rng.gauss(0, 0.02) for x in (u, v, u + v, u - v, u * v, u * u)]


@pytest.mark.sweep
def test_anomalies_off_a_surface(tmp_path):
    rng, model = random.Random(1), tmp_path / "m.json"
    rows = [surface(rng) for _ in range(1200)]
    data = write_csv(tmp_path / "d.csv", "a,b,c,d,e,f", rows)
    report = json.loads(ok(cli("train", data, "--task", "anomaly", "-o", model, "--json")))
    assert len(report["epochs_by_restart"]) == 3

    loaded = refmlp.load(model)
    box = [(1.5 * min(c) - 0.5 * max(c), 1.5 * max(c) - 0.5 * min(c)) for c in zip(*rows)]
    outliers = [[rng.uniform(*side) for side in box] for _ in range(60)]
    assert sum(loaded.predict([row])[0].flag for row in outliers) >= 57
    assert (
        sum(verdict.flag for verdict in loaded.predict([surface(rng) for _ in range(1000)])) <= 100
    )
    assert loaded.predict([[0, 0, 0, 0, 0.9, 0]])[0][1:] == (1, "e")

    header, *scored = table(ok(cli("predict", model, data)))
    scores = sorted(float(score) for score, _, _ in scored)
    assert header == ["score", "flag", "column"]
    assert report["threshold"] == loaded.output["threshold"]
    assert report["threshold"] == pytest.approx(
        0.95 * scores[1139] + 0.05 * scores[1140], rel=1e-12
    )
    assert [flag for _, flag, _ in scored].count("1") == report["flagged_rows"] == 60


@pytest.mark.parametrize(("constant", "far"), [(5, 6), (0, 0.5), (1e6, 1.1e6), (1e-9, 1e-8)])
def test_a_value_far_off_in_a_constant_column_is_flagged(constant, far):
    rows = [{"x": k, "fixed": constant, "y": 2 * k} for k in range(50)]
    model = refmlp.train(rows, task="anomaly", epochs=20, restarts=1)
    usual, odd = model.predict([rows[25], {**rows[25], "fixed": far}])
    assert (usual.flag, odd.flag, odd.column) == (0, 1, "fixed")


def test_the_threshold_can_be_set():
    rows = [[k, k * k] for k in range(21)]
    median = refmlp.train(rows, task="anomaly", epochs=1, percentile=50)
    assert median.output["threshold"] == sorted(v.score for v in median.predict(rows))[10]
    assert refmlp.train(rows, task="anomaly", epochs=1, threshold=7).output["threshold"] == 7
    with pytest.raises(ValueError, match="only a classifier"):
        median.probabilities(rows)


def test_categories_are_collected_before_the_test_split():
    for lone in range(10):  # In some of these, the test takes the only "rare" row.
        rows = [{"c": "rare" if k == lone else "usual", "y": k} for k in range(10)]
        model = refmlp.train(rows, "y", epochs=1, hidden=[2])
        assert model.columns[0]["encodings"][0][0]["categories"] == ["rare", "usual"]


def test_a_messy_table_gives_the_clean_tables_model(tmp_path):
    rows = [(k / 8, ["red", "blue"][k % 2], k * 1.5) for k in range(20)]
    clean = write_csv(tmp_path / "clean.csv", "size,colour,price", rows)
    lines = [" ; ".join(f'"{cell}"' for cell in row).replace(".", ",") for row in rows]
    messy = "\ufeffPrices;;\r\n\r\nsize;colour;price\r\n" + "\r\n;;\r\n".join(lines)
    options = ["--target", "PRICE", "--epochs", 2, "-o"]
    ok(cli("train", clean, *options, tmp_path / "a.json"))
    ok(cli("train", "-", *options, tmp_path / "b.json", input=messy))
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()

    gappy = clean.read_text() + "1,,2\n1,red,NA\n"
    assert "--drop-incomplete" in refusal(
        cli("train", "-", *options, tmp_path / "c.json", input=gappy)
    )
    result = cli("train", "-", "--drop-incomplete", *options, tmp_path / "c.json", input=gappy)
    assert "Incomplete rows dropped: 2" in ok(result)
    ok(cli("diff", tmp_path / "a.json", tmp_path / "c.json"))


def test_a_target_with_units_is_not_taken_for_classes():
    with pytest.raises(refmlp.TableError, match="remove the signs or units"):
        refmlp.train([[k, f"${k}.50"] for k in range(9)], "x1")


@pytest.mark.parametrize("labels", [[False, True], [0.5, 1.5], [9, 10], ["no", "yes"]])
def test_labels_come_back_as_they_were_given(tmp_path, labels):
    rows = [[k % 2, labels[k % 2]] for k in range(20)]
    refmlp.train(rows, "x1", task="classify", epochs=30).save(tmp_path / "m.json")
    assert repr(refmlp.load(tmp_path / "m.json").predict([[0], [1]])) == repr(labels)


def test_one_row_in_place_of_a_list_is_explained():
    with pytest.raises(TypeError, match=r"give \[row\]"):
        refmlp.train({"x": 1, "y": 2}, "y")


def test_a_callback_is_checked_before_training():
    with pytest.raises(TypeError, match="callback must be callable, not 3"):
        refmlp.train([[k, k] for k in range(9)], "x1", callback=3)


def test_the_report_repeats_a_run_cut_short_in_a_later_restart(tmp_path):
    rows = [[k, k * k, k % 3] for k in range(30)]
    options = {"task": "anomaly", "epochs": 6, "seed": 1}
    calls = iter(range(100))
    cut = refmlp.train(rows, **options, callback=lambda _: next(calls) == 10)
    counts = cut.training["report"]["epochs_by_restart"]
    assert counts == [6, 5]

    def stop(epoch):
        return (epoch.restart + 1, epoch.number) == (len(counts), counts[-1])

    cut.save(tmp_path / "a.json")
    refmlp.train(rows, **options, callback=stop).save(tmp_path / "b.json")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
