"""Every kind of problem, on both solvers, against scikit-learn."""

import pickle
import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import pairwise_kernels

from mlcli.learners.kernels import Kernel
from mlcli.learners.svm.fit import class_weights, fit_path, resolve_gamma
from mlcli.learners.svm.model import SvmModel
from mlcli.learners.svm.problem import Effort, Problem, RegressionProblem

SETTINGS = {"gamma": 0.05, "degree": 2, "coef0": 0.3}
both_solvers = pytest.mark.parametrize("solver", ["libsvm", "fast"])


def table(n_rows=240, width=12, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, width)) * (random.random((n_rows, width)) < np.linspace(1, 0.05, width))
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + X[:, -3] + 0.3 * random.normal(size=n_rows)


def fit(problem, solver, C=1.0):
    return pickle.loads(pickle.dumps(next(fit_path(problem, [C], solver))))


@both_solvers
@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed"])
@pytest.mark.parametrize("name", ["rbf", "linear", "poly", "laplacian", "sigmoid"])
def test_weighted_fits_agree_with_scikit_learn(name, form, solver):
    X, target = table()
    settings = SETTINGS | ({"gamma": 0.01, "coef0": 0.0} if name == "sigmoid" else {})
    matrix = pairwise_kernels(X, X[:200], metric=name, filter_params=True, **settings)
    kernel = Kernel("precomputed") if form == "precomputed" else Kernel(name, **settings)
    rows = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": matrix}[form]
    weights = np.random.default_rng(0).uniform(0.2, 3, 200)

    ours = fit(RegressionProblem(rows[:200], target[:200], 0.2, kernel, Effort(1e-4), weights), solver)
    theirs = svm.SVR(kernel="precomputed", epsilon=0.2, tol=1e-6).fit(matrix[:200], target[:200], weights)
    assert ours.predict(rows) == pytest.approx(theirs.predict(matrix), abs=0.01)
    assert sparse.issparse(ours.vectors) == (form == "sparse")

    for edges in ([0], [-1, 0, 1]):
        classes = np.digitize(target[:200], edges)
        ours = fit(
            Problem(rows[:200], classes, np.ones(len(edges) + 1), kernel, Effort(1e-4), weights), solver
        )
        theirs = svm.SVC(kernel="precomputed", decision_function_shape="ovo", tol=1e-6)
        margins = theirs.fit(matrix[:200], classes, weights).decision_function(matrix)
        expected = -margins[:, None] if margins.ndim == 1 else margins
        assert ours.pair_margins(rows) == pytest.approx(expected, abs=0.02)
        assert np.mean(ours.decide(rows)[0] == theirs.predict(matrix)) > 0.99


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_linear_weights_are_scikit_learns(form):
    X, target = table()
    classes = np.digitize(target, [-1, 0, 1])
    for problem, theirs in [
        (
            Problem(form(X), classes, np.ones(4), Kernel("linear"), Effort()),
            svm.SVC(kernel="linear").fit(X, classes),
        ),
        (
            RegressionProblem(form(X), target, 0.1, Kernel("linear"), Effort()),
            svm.SVR(kernel="linear").fit(X, target),
        ),
    ]:
        weights = fit(problem, "libsvm").linear_weights()
        assert sparse.issparse(weights) == (form is sparse.csr_array)
        assert sparse.csr_array(weights).toarray() == pytest.approx(theirs.coef_, abs=0.01)


def test_the_explained_terms_add_up_to_the_prediction():
    X, target = table(60)
    model = fit(RegressionProblem(X, target, 0.1, Kernel("rbf", 0.1), Effort()), "libsvm")
    positions, terms = model.explain(X, 1_000)
    assert terms.sum(axis=1) + model.intercept == pytest.approx(model.predict(X))
    assert (np.diff(np.abs(terms)) <= 0).all()
    assert np.array_equal(model.explain(X, 3)[0], positions[:, :3])


@both_solvers
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["rbf", "linear", "laplacian"])
def test_a_tube_that_holds_every_row_predicts_its_middle(name, form, solver):
    X, target = table(60)
    model = fit(RegressionProblem(form(X), target, 50, Kernel(name, 0.1), Effort()), solver)
    assert model.predict(form(X)) == pytest.approx((target.min() + target.max()) / 2)
    assert model.explain(form(X), 3)[0].shape == (60, 0)


@both_solvers
@pytest.mark.parametrize("seed", range(12))
def test_without_free_vectors_the_intercept_is_the_middle_of_its_interval(seed, solver):
    X, target = table(150 + seed, seed=seed)
    classes = (target > 0.6).astype(int)
    kernel, weights = Kernel("rbf", 0.1), class_weights(classes, "balanced")
    model = fit(Problem(X, classes, weights, kernel, Effort()), solver, C=0.01)
    labels = 1 - 2 * classes
    gradient = labels - kernel(X, X) @ (0.01 * weights[classes] * labels)  # every row is at its cost
    assert model.intercepts[0] == pytest.approx(
        (gradient[labels < 0].max() + gradient[labels > 0].min()) / 2, abs=1e-5
    )


@both_solvers
def test_an_unfinished_fit_neither_warns_nor_leaves_a_filter(solver):
    X, target = table()
    problem = RegressionProblem(X, target, 0.1, Kernel("rbf", 0.1), Effort(max_steps=5))
    fit(problem, solver)  # importing a library may add filters of its own
    with warnings.catch_warnings(action="error"):
        before = list(warnings.filters)
        assert fit(problem, solver).n_steps == [5]
        assert warnings.filters == before


def test_gamma_counts_the_zeros_of_a_sparse_matrix():
    X = table()[0]
    assert resolve_gamma("scale", sparse.csr_array(X)) == pytest.approx(1 / (X.shape[1] * X.var()))


@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_many_small_classes_beside_a_large_one(name):
    X = table(750)[0]
    classes = np.concatenate([np.arange(500) % 45, np.full(250, 20)])
    X[:, 0] += classes / 4
    weights, Cs = class_weights(classes, "balanced"), [0.01, 2.0]
    for C, ours in zip(
        Cs, fit_path(Problem(X, classes, weights, Kernel(name, 0.1), Effort(1e-4)), Cs, "fast")
    ):
        theirs = svm.SVC(C=C, kernel=name, gamma=0.1, class_weight="balanced", tol=1e-6).fit(X, classes)
        if C > 1:  # with the smaller C, LIBSVM's own intercepts depend on its rounding
            predicted, scores = ours.decide(X[:60])
            assert np.array_equal(predicted, theirs.predict(X[:60]))
            assert np.mean(np.abs(scores - theirs.decision_function(X[:60])) < 1e-3) > 0.99
        expected = fit(Problem(X, classes, weights, Kernel(name, 0.1), Effort(1e-6)), "libsvm", C)
        np.testing.assert_allclose(ours.pair_margins(X[:60]), expected.pair_margins(X[:60]), atol=0.005)


def test_three_thousand_classes_are_predicted():
    n_classes = 3_000
    first, second = np.triu_indices(n_classes, k=1)
    # Class c is the point c, and each pair's boundary lies halfway between its two points.
    coefficients = np.where(np.tri(n_classes - 1, n_classes, dtype=bool), 1.0, -1.0)
    points, intercepts = np.arange(n_classes, dtype=float)[:, None], (second**2 - first**2) / 2
    every, ones = np.arange(n_classes), np.ones(n_classes, int)
    model = SvmModel(Kernel("linear"), points, every, ones, coefficients, intercepts, np.zeros(1, int))
    assert model.decide(np.array([[0.2], [1234.4], [5000]]))[0].tolist() == [0, 1234, 2999]


def test_more_classes_than_half_the_rows_give_no_warning():
    X, classes = table(48)[0], np.arange(48) % 40
    with warnings.catch_warnings(action="error"):
        model = fit(Problem(X, classes, np.ones(40), Kernel("rbf", 1), Effort()), "libsvm")
    assert len(model.n_support) == 40


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-30, 1e25, 1e90])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "matern", "poly", "sigmoid"])
def test_units_beyond_the_range_of_float32_give_the_same_model(name, unit):
    X, target = table()
    gamma = 0.02 / (unit if name == "laplacian" else unit**2)
    plain = fit(RegressionProblem(X, target, 0.1, Kernel(name, 0.02), Effort()), "fast")
    scaled = fit(RegressionProblem(X * unit, target, 0.1, Kernel(name, gamma), Effort(verify=False)), "fast")
    assert scaled.predict(X * unit) == pytest.approx(plain.predict(X), abs=0.01)


@pytest.mark.parametrize("n_classes", [2, 30])
def test_kernel_values_that_overflow_end_the_whole_path(n_classes):
    X, classes = table()[0] * 1e90, np.arange(240) % n_classes
    problem = Problem(X, classes, np.ones(n_classes), Kernel("poly", 1.0), Effort())
    first, second = fit_path(problem, [1.0, 2.0], "fast")
    assert "overflow" in str(first) and second is first
