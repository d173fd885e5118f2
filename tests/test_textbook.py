"""The published results on the diabetes file, and scikit-learn's on other data."""

import numpy as np
import pytest
from sklearn import metrics, preprocessing
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from mlcli import rbf_kernel

TEXTBOOK = {
    "svc": ("[187 180]", ".82 .90 .86", ".70 .55 .62", ".79", ".76 .73 .74", ".78 .79 .78"),
    "tune-c --C 0.3": ("[197 196]", ".83 .92 .87", ".75 .57 .65", ".81", ".79 .75 .76", ".81 .81 .80"),
    "kernel": ("[205 191]", ".84 .88 .86", ".69 .62 .65", ".80", ".76 .75 .76", ".79 .80 .80"),
    "knn": ("", ".85 .87 .86", ".68 .64 .66", ".80", ".76 .75 .76", ".80 .80 .80"),
}


@pytest.mark.parametrize("command", TEXTBOOK)
def test_the_report_has_the_textbook_figures(cli, command):
    support, *rows = (figures.replace(".", "0.") for figures in TEXTBOOK[command])
    outcome = cli(command)
    lines = [" ".join(line.split()) for line in outcome.out.splitlines()]
    assert support in outcome.out
    for name, figures, n in zip(
        ("0", "1", "accuracy", "macro avg", "weighted avg"), rows, (107, 47, 154, 154, 154)
    ):
        assert f"{name} {figures} {n}" in lines
    assert "(bundled)" in outcome.out and "comes with mlcli" in outcome.err


def test_tune_c_says_that_three_rows_may_be_chance(cli):
    summary = cli("tune-c --C 0.3 --json").json
    baseline, requested = summary["models"]
    assert (baseline["role"], baseline["n_support"], requested["role"]) == (
        "baseline",
        [187, 180],
        "requested",
    )
    assert baseline["accuracy_interval"] == pytest.approx([0.721, 0.849], abs=5e-4)
    assert baseline["majority_accuracy"] == 107 / 154
    assert summary["comparison"] == {"test": "mcnemar", "discordant": [0, 3], "p_value": 0.25}
    assert "could easily be chance" in cli("tune-c --C 0.3").out


def test_the_origin_is_b(cli):
    assert cli("knn groups.csv -k 3 --query 0,0 --query 1,1").out == "B\nA\n"
    neighbors = cli("knn groups.csv -k 3 --query 0,0 --scale none --json").json["queries"][0]["neighbors"]
    assert [(each["row"], each["label"]) for each in neighbors] == [(3, "B"), (4, "B"), (2, "A")]
    assert [each["distance"] for each in neighbors] == pytest.approx([0, 0.1, 2**0.5])


@pytest.mark.parametrize(
    ("options", "reference"),
    [
        ("svc", SVC()),
        ("svc --kernel linear --C 0.5", SVC(kernel="linear", C=0.5)),
        (
            "svc --kernel poly --degree 2 --coef0 1 --gamma auto",
            SVC(kernel="poly", degree=2, coef0=1, gamma="auto"),
        ),
        ("svc --kernel sigmoid --gamma 0.02", SVC(kernel="sigmoid", gamma=0.02)),
        ("svc --class-weight balanced --scale minmax", SVC(class_weight="balanced")),
        ("svc --scale none --stratify", SVC()),
        ("kernel --kernel laplacian", SVC(kernel=lambda X, Y: pairwise.laplacian_kernel(X, Y, 0.24))),
        ("svc --kernel matern --gamma 0.125", SVC(kernel=Matern(length_scale=2, nu=1.5))),
        ("svc --kernel Matérn --gamma 0.125 --solver fast", SVC(kernel=Matern(length_scale=2, nu=1.5))),
        ("knn -k 1 --metric chebyshev", KNeighborsClassifier(1, metric="chebyshev")),
        (
            "knn -k 7 --weights distance --metric cosine",
            KNeighborsClassifier(7, weights="distance", metric="cosine"),
        ),
        ("knn --weights distance --metric manhattan", KNeighborsClassifier(weights="distance", p=1)),
    ],
)
def test_other_data_agrees_with_scikit_learn(cli, blobs, options, reference):
    X, y = blobs(weights=[0.5, 0.35])
    strata = y if "--stratify" in options else None
    train, test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=4, stratify=strata)
    if "none" not in options:
        scaler = (preprocessing.MinMaxScaler if "minmax" in options else preprocessing.StandardScaler)().fit(
            train
        )
        train, test = scaler.transform(train), scaler.transform(test)
    predicted = reference.fit(train, y_train).predict(test)

    model = cli(f"{options} t.csv --test-size 0.3 --seed 4 --json").model
    assert model["confusion"] == metrics.confusion_matrix(y_test, predicted).tolist()
    assert model["n_support"] == (reference.n_support_.tolist() if isinstance(reference, SVC) else None)
    for average in ("macro", "weighted"):
        expected = metrics.precision_recall_fscore_support(
            y_test, predicted, average=average, zero_division=0
        )
        assert list(model[average].values()) == pytest.approx(expected[:3])


@pytest.mark.parametrize(("offset", "spread"), [(0, 1), (2020, 1), (1.7e9, 1), (0, 1e7)])
def test_rbf_kernel_is_exact_at_any_offset(offset, spread):
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 3)) * [spread, 1, 1] + offset
    Y = np.vstack([X[:10] + 0.5, X[20:]])
    assert rbf_kernel(X, Y) == pytest.approx(np.exp(-0.24 * ((X[:, None] - Y) ** 2).sum(axis=2)), abs=1e-10)


@pytest.mark.parametrize(
    ("line", "n_support", "figures"),
    [
        ("svr", [587], [6.424, 4.812, 0.843]),
        ("knn concrete.csv --target strength", None, [8.673, 6.892, 0.714]),
    ],
)
def test_the_regression_results_on_concrete(cli, line, n_support, figures):
    summary = cli(f"{line} --json").json
    model = summary["models"][0]
    assert (summary["task"], summary["data"]["split"]["kind"], model["n_support"]) == (
        "regression",
        "random",
        n_support,
    )
    assert [round(model["scores"][name]["value"], 3) for name in ("rmse", "mae", "r2")] == figures
    assert round(model["scores"]["rmse"]["baseline"], 3) == 16.291
    assert [summary["labels"], model["classes"], model["confusion"], model["accuracy"]] == [None] * 4
