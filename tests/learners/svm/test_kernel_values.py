"""Kernel values from the compiled loops, in every layout, against scikit-learn's."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import pairwise_kernels

from mlcli.learners.kernels import Kernel

NAMES = ["rbf", "laplacian", "matern", "linear", "poly", "sigmoid"]
SETTINGS = {"gamma": 0.03, "degree": 3, "coef0": 0.4}


def reference(name, X, Y):
    if name == "matern":
        return Matern((2 * SETTINGS["gamma"]) ** -0.5, nu=1.5)(X, Y)
    return pairwise_kernels(X, Y, metric=name, filter_params=True, **SETTINGS)


def table(layout, n_rows=700):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(n_rows, 3 if layout == "narrow" else 14))
    if layout in ("narrow", "wide"):
        return numbers + 1
    flags = random.random((n_rows, 40)) < np.linspace(0.002, 0.5, 40)
    if layout == "standardised flags":
        return np.hstack([numbers, (flags - flags.mean(axis=0)) / (flags.std(axis=0) + 0.1)])
    return np.hstack([numbers[:, : 0 if layout == "sparse" else 14], flags * random.normal(size=flags.shape)])


@pytest.mark.parametrize("layout", ["narrow", "wide", "standardised flags", "sparse", "partly sparse"])
@pytest.mark.parametrize("name", NAMES)
def test_the_compiled_loops_give_the_kernel_in_both_precisions(name, layout):
    X = table(layout)
    expected = reference(name, X, X[:90])
    rows = sparse.csr_array(X) if "sparse" in layout else X
    weights, scale = np.linspace(-1, 1, 90), np.abs(expected).max()
    for dtype, error in [(np.float64, 1e-13), (np.float32, 3e-6)]:
        gram = Kernel(name, **SETTINGS).gram(rows, rows[:90], dtype, compiled=True)
        np.testing.assert_allclose(gram.matrix(), expected, rtol=0, atol=error * scale)
        np.testing.assert_allclose(gram.times(weights), expected @ weights, rtol=0, atol=30 * error * scale)
        part = gram.part(np.array([5, 2]), slice(10, 20)).matrix()
        np.testing.assert_allclose(part, expected[[5, 2], 10:20], rtol=0, atol=error * scale)


@pytest.mark.parametrize("name", NAMES)
def test_a_million_columns_are_never_made_dense(name):
    X = table("sparse", 300)
    narrow = sparse.csr_array(X)
    spread = sparse.csr_array((narrow.data, narrow.indices * 25_000, narrow.indptr), shape=(300, 1_000_000))
    expected = reference(name, X, X[:20])
    np.testing.assert_allclose(Kernel(name, **SETTINGS)(spread, spread[:20]), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["rbf", "laplacian"])
def test_rare_huge_values_do_not_cancel(name):
    X = table("standardised flags", 300)
    X[:, -30] = 0
    X[:4, -30] = 1.7e9 + np.arange(4)
    differences = X[:, None] - X[:20]
    distances = (differences**2 if name == "rbf" else np.abs(differences)).sum(axis=2)
    matrix = Kernel(name, 0.03).gram(X, X, compiled=True).matrix()
    np.testing.assert_allclose(matrix[:, :20], np.exp(-0.03 * distances), atol=1e-7)
