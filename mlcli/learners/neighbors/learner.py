"""k-nearest neighbours as a learner. The fitted model is its training rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix
from mlcli.errors import InputError
from mlcli.learners.code import EstimatorCode, Locate
from mlcli.learners.learner import (
    Choices,
    Cost,
    Decided,
    Evidence,
    Learner,
    Model,
    Params,
    Scope,
    StoredModel,
    TrainingSet,
    Use,
    require,
    values_per_row,
)
from mlcli.learners.neighbors.code import estimator_code
from mlcli.learners.neighbors.ranges import list_candidates, nearby
from mlcli.learners.neighbors.search import NeighborSearch, estimate_cost
from mlcli.learners.neighbors.votes import average, vote
from mlcli.parallel import spans

_NEIGHBOURS_AT_ONCE = 2**22  # bounds the memory of a large k
_MOST_SHARED_NEIGHBOURS = 2**24

Nearest = Callable[[Matrix, int], tuple[Floats, Ints]]


@dataclass(frozen=True)
class FittedNeighbors(Model):
    training: TrainingSet
    settings: Params
    nearest: Nearest

    @property
    def kind(self) -> str:
        return "knn"

    @property
    def params(self) -> Params:
        return self.settings

    @property
    def points(self) -> Matrix:
        return self.training.X

    @property
    def rows(self) -> Ints:
        return self.training.rows

    def keeps_every_row(self) -> bool:
        return True

    def decide(self, X: Matrix) -> Decided:
        blocks = spans(X.shape[0], _NEIGHBOURS_AT_ONCE // self.params["k"] + 1)
        if len(blocks) == 1:
            return self._decide_block(X)
        parts: list[Any] = [self._decide_block(X[rows]) for rows in blocks]
        scores = None if parts[0].scores is None else np.concatenate([part.scores for part in parts])
        return Decided(np.concatenate([part.answers for part in parts]), scores)

    def explain(self, X: Matrix, decided: Decided) -> Evidence:
        distances, positions = self.nearest(X, self.params["k"])
        return Evidence(
            "neighbor", self.rows[positions], self.training.target[positions], "distances", distances
        )

    def arrays(self) -> dict[str, Any]:
        return {"point_classes" if self.training.n_classes else "point_targets": self.training.target}

    def _decide_block(self, X: Matrix) -> Decided:
        distances, positions = self.nearest(X, self.params["k"])
        targets: Any = self.training.target[positions]
        if self.training.n_classes is None:
            return Decided(average(targets, distances, self.params["weights"]))
        return Decided(*vote(targets, distances, self.params["weights"], self.training.n_classes))


class _SharedSearch:
    """One search for the largest k answers every smaller k, for as long as the queries stay the same."""

    def __init__(self, search: NeighborSearch, largest_k: int) -> None:
        self.search, self.largest_k, self.queries = search, largest_k, None

    def nearest(self, queries: Matrix, k: int) -> tuple[Floats, Ints]:
        if queries.shape[0] * self.largest_k > _MOST_SHARED_NEIGHBOURS:
            return self.search.nearest(queries, k)
        if queries is not self.queries:
            self.queries = queries
            self.distances, self.positions = self.search.nearest(queries, self.largest_k)
        return self.distances[:, :k], self.positions[:, :k]


class Neighbors(Learner):
    kinds: ClassVar = ("knn",)
    gives_probabilities: ClassVar = True

    def __init__(self, choices: Choices) -> None:
        self.choices = choices

    def candidates(self, scope: Scope) -> list[Params]:
        return list_candidates(self.choices, scope)

    def code(self, model: Model, training: TrainingSet, tested: Matrix, locate: Locate) -> EstimatorCode:
        return estimator_code(model, training, tested)

    def family(self, params: Params) -> str:
        return "kNN"

    def metric(self, params: Params) -> str:
        return "manhattan" if params["metric"] == "manhattan" else "euclidean"

    def shared_work(self, params: Params) -> Params:
        return {"metric": params["metric"]}

    def listing_order(self, params: Params) -> float:
        return params["k"]

    def ranges(self) -> Mapping[str, float | None]:
        return {"k": 1}

    def nearby(self, params: Params, scope: Scope) -> Mapping[str, Sequence[Any]]:
        return nearby(self.choices, scope, params)

    def cost(self, params: Params, n_rows: int, scope: Scope) -> Cost:
        return Cost(estimate_cost(n_rows, n_rows // 4, values_per_row(scope.sample)))

    def fit(self, training: TrainingSet, chain: Sequence[Params], use: Use) -> Iterator[Model]:
        largest_k = max(params["k"] for params in chain)
        if largest_k > len(training.rows):
            raise InputError(f"k = {largest_k:,} is more than the training rows of a fold. Use a smaller k.")
        training = _in_tie_order(training)
        search = NeighborSearch(training.X, chain[0]["metric"])
        nearest = _SharedSearch(search, largest_k).nearest if len(chain) > 1 else search.nearest
        return (FittedNeighbors(training, params, nearest) for params in chain)

    @classmethod
    def restore(cls, stored: StoredModel) -> Model:
        params, n_points = stored.params, len(stored.rows)
        require(
            isinstance(params["k"], int)
            and params["k"] <= n_points
            and params["weights"]
            and params["metric"]
        )
        stored.refuse_kernel()
        if stored.n_classes is None:
            target = stored.arrays.array("point_targets", "f", n_points)
        else:
            target = stored.arrays.array("point_classes", "i", n_points)
            require(np.array_equal(np.unique(target), np.arange(stored.n_classes)))
        training = TrainingSet(stored.points, target, stored.n_classes, stored.rows)
        return FittedNeighbors(training, params, NeighborSearch(stored.points, params["metric"]).nearest)


def _in_tie_order(training: TrainingSet) -> TrainingSet:
    """Of equally distant rows the first counts: for classes the earlier in the file, for numbers the later.

    Either order is fair, and scikit-learn's own depends on its search tree. These two give its results on
    the bundled tables, which students compare with.
    """
    order = np.argsort(training.rows if training.n_classes else -training.rows)
    return TrainingSet(training.X[order], training.target[order], training.n_classes, training.rows[order])
