"""A fitted kNN model as scikit-learn code.

scikit-learn breaks ties in another way. Where that changes an answer, the script gets mlcli's rules.
"""

from typing import Any

import numpy as np

from mlcli.arrays import Matrix, is_sparse
from mlcli.errors import InputError
from mlcli.learners.code import EstimatorCode, keywords
from mlcli.learners.learner import Model, TrainingSet
from mlcli.parallel import IMPORT_LOCK

_MOST_CHECKED_PRODUCTS = 2e10  # of rows, test rows and columns; a larger table is taken to have ties
_ROUNDING = "Two distances that differ only by rounding may come in another order here than in mlcli."
_NEIGHBORS = '''
class {name}(BaseEstimator):
    """Like scikit-learn's K{name}, with mlcli's rules for ties.

    {rules}
    """

    def __init__(self, n_neighbors, weights, metric):
        self.n_neighbors, self.weights, self.metric = n_neighbors, weights, metric

    def fit(self, X, y):
        order = np.argsort(y.index){direction}
        self.rows_, self.targets_{more_names} = X[order], y.to_numpy()[order]{more_values}
        return self

    def neighbors(self, X):
        """The target and the weight of each row's neighbours, the nearest first."""
        def nearest(distances, start):
            order = np.argsort(distances, axis=1, kind="stable")[:, : self.n_neighbors]
            return order, np.take_along_axis(distances, order, axis=1)

        # SciPy's distances are exact, so that equal rows are equally far away. They need dense rows.
        exact = {{"euclidean": "minkowski"}} if isinstance(X, np.ndarray) else {{}}
        metric = exact.get(self.metric, self.metric)
        parts = pairwise_distances_chunked(X, self.rows_, reduce_func=nearest, metric=metric)
        order, distances = map(np.vstack, zip(*parts))
        weights = np.ones(distances.shape)
        if self.weights == "distance":
            np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
        return self.targets_[order], weights
{answers}'''
_VOTES = """
    def predict_proba(self, X):
        labels, weights = self.neighbors(X)
        votes = [(weights * (labels == label)).sum(axis=1) for label in self.classes_]
        return np.column_stack(votes) / weights.sum(axis=1, keepdims=True)

    def predict(self, X):
        rows = zip(*self.neighbors(X))
        return np.array([max(row, key=lambda label: weights[row == label].sum()) for row, weights in rows])
"""
_MEAN = """
    def predict(self, X):
        targets, weights = self.neighbors(X)
        return np.average(targets, axis=1, weights=weights)
"""
_WITH_TIE_RULES = {
    "NeighborsClassifier": {
        "rules": "Of equally distant rows, the earlier one in the file counts.\n"
        "    Of classes with equal votes, the one with the nearest neighbour wins.",
        "direction": "",
        "more_names": ", self.classes_",
        "more_values": ", np.unique(y)",
        "answers": _VOTES,
    },
    "NeighborsRegressor": {
        "rules": "Of equally distant rows, the later one in the file counts.",
        "direction": "[::-1]",
        "more_names": "",
        "more_values": "",
        "answers": _MEAN,
    },
}


def estimator_code(model: Model, training: TrainingSet, tested: Matrix) -> EstimatorCode:
    name = "NeighborsClassifier" if training.n_classes else "NeighborsRegressor"
    params = model.params
    if params["metric"] == "chebyshev" and is_sparse(tested):
        raise InputError(
            "--script cannot write this model: scikit-learn has no --metric chebyshev for sparse rows. "
            "Choose another metric, or leave --script out."
        )
    arguments = {"n_neighbors": params["k"], "weights": params["weights"], "metric": params["metric"]}
    if _agrees_with_scikit_learn(model, f"K{name}", arguments, training, tested):
        return EstimatorCode(f"K{name}({keywords(**arguments)})", (f"sklearn.neighbors.K{name}",))
    return EstimatorCode(
        f"{name}({keywords(**arguments)})",
        ("import numpy as np", "sklearn.base.BaseEstimator", "sklearn.metrics.pairwise_distances_chunked"),
        (_NEIGHBORS.format(name=name, **_WITH_TIE_RULES[name]),),
        caveat=_ROUNDING,
    )


def _agrees_with_scikit_learn(
    model: Model, name: str, arguments: dict[str, Any], training: TrainingSet, tested: Matrix
) -> bool:
    with IMPORT_LOCK:
        from sklearn import neighbors

    if not tested.shape[0]:
        return True
    if training.X.size * tested.shape[0] > _MOST_CHECKED_PRODUCTS:
        return False
    reference, own = (
        getattr(neighbors, name)(**arguments).fit(training.X, training.target),
        model.decide(tested),
    )
    has_same_votes = own.scores is None or np.allclose(reference.predict_proba(tested), own.scores)
    return has_same_votes and np.allclose(reference.predict(tested), own.answers)
