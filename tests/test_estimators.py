import pickle

import numpy as np
import pytest
from sklearn import neighbors, svm
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from mlcli import SVC, KNeighborsClassifier, rbf_kernel

X, y = load_wine(return_X_y=True)


@parametrize_with_checks([SVC(), SVC(solver="fast"), KNeighborsClassifier()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("ours", "theirs", "grid"),
    [
        (SVC(), svm.SVC(), {"svc__C": [0.1, 1]}),
        (
            KNeighborsClassifier(weights="distance"),
            neighbors.KNeighborsClassifier(weights="distance"),
            {"kneighborsclassifier__p": [1, 2]},
        ),
    ],
)
def test_in_a_pipeline_and_a_grid_search(ours, theirs, grid):
    first, second = (
        GridSearchCV(make_pipeline(StandardScaler(), each), grid).fit(X, y) for each in (ours, theirs)
    )
    assert first.cv_results_["mean_test_score"] == pytest.approx(second.cv_results_["mean_test_score"])


@pytest.mark.parametrize("labels", [y, y == 1])
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_attributes_mean_what_scikit_learns_do(labels, shape):
    settings = {"kernel": "linear", "decision_function_shape": shape, "tol": 1e-7, "C": 0.1}
    ours, theirs = (
        SVC(solver="fast", **settings).fit(scale(X), labels),
        svm.SVC(**settings).fit(scale(X), labels),
    )
    for name in ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_", "coef_"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), abs=1e-4)
    assert ours.decision_function(scale(X)) == pytest.approx(theirs.decision_function(scale(X)), abs=1e-4)


@pytest.mark.parametrize("solver", ["fast", "libsvm"])
def test_running_out_of_iterations_warns(solver):
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        SVC(max_iter=3, solver=solver).fit(X, y)


def test_a_kernel_function_survives_pickling():
    model = pickle.loads(pickle.dumps(SVC(kernel=rbf_kernel).fit(scale(X), y)))
    assert np.array_equal(model.n_support_, svm.SVC(gamma=0.24).fit(scale(X), y).n_support_)
    assert model.score(scale(X), y) == 1


def test_neighbours_of_the_training_rows_leave_each_row_out():
    ours, theirs = KNeighborsClassifier().fit(X, y), neighbors.KNeighborsClassifier().fit(X, y)
    assert np.array_equal(ours.kneighbors(return_distance=False), theirs.kneighbors(return_distance=False))
