"""scikit-learn's linear model and gradient boosting for each task, as references in a comparison."""

import warnings
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from mlcli.arrays import Matrix
from mlcli.learners.learner import Decided, TrainingSet
from mlcli.parallel import hold_new_blas
from mlcli.tasks.names import CLASSIFICATION, REGRESSION

_MOST_ITERATIONS = 1_000
# On a busy machine OpenMP's threads wait for each other, and boosting takes many times as long as on one.
_THREADS = 1

# From training rows, whether all classes weigh the same, and new rows, to the answers.
Reference = Callable[[TrainingSet, bool, Matrix], Decided]


def import_references() -> None:
    """Before the work is shared out: two threads that import scikit-learn at once may see half of it."""
    import sklearn.ensemble
    import sklearn.linear_model  # noqa: F401

    hold_new_blas()


def _logistic(training: TrainingSet, is_balanced: bool, X: Matrix) -> Decided:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=_MOST_ITERATIONS, class_weight="balanced" if is_balanced else None)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        chances = model.fit(training.X, training.target).predict_proba(X)
    return Decided(chances.argmax(axis=1), chances)


def _boosted_classes(training: TrainingSet, is_balanced: bool, X: Matrix) -> Decided:
    from sklearn.ensemble import HistGradientBoostingClassifier

    # Early stopping holds out rows of every class, which it cannot do for a class of one row.
    can_hold_out = np.unique(training.target, return_counts=True)[1].min() > 1
    model = HistGradientBoostingClassifier(
        class_weight="balanced" if is_balanced else None,
        early_stopping="auto" if can_hold_out else False,
        random_state=0,
    )
    with threadpool_limits(_THREADS, "openmp"):
        chances = model.fit(training.X, training.target).predict_proba(X)
    return Decided(chances.argmax(axis=1), chances)


def _ridge(training: TrainingSet, is_balanced: bool, X: Matrix) -> Decided:
    from sklearn.linear_model import Ridge

    return Decided(Ridge().fit(training.X, training.target).predict(X))


def _boosted_numbers(training: TrainingSet, is_balanced: bool, X: Matrix) -> Decided:
    from sklearn.ensemble import HistGradientBoostingRegressor

    model = HistGradientBoostingRegressor(random_state=0)
    with threadpool_limits(_THREADS, "openmp"):
        return Decided(model.fit(training.X, training.target).predict(X))


REFERENCES: dict[str, dict[str, Reference]] = {
    CLASSIFICATION: {"linear": _logistic, "boosting": _boosted_classes},
    REGRESSION: {"linear": _ridge, "boosting": _boosted_numbers},
}
