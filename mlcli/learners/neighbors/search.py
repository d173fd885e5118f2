"""The k nearest training rows, exactly. Of equally distant rows the earlier counts first."""

from typing import Any, ClassVar, Protocol

import numpy as np

from mlcli import limits
from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.parallel import IMPORT_LOCK, parallel_map, spans

METRICS = ("euclidean", "manhattan", "chebyshev", "cosine", "sqeuclidean")

_WORTH_NUMBA = 1e8  # differences that NumPy works through in the time it takes to load the compiled loops
_NEARLY_DENSE = 0.1  # with this share of non-zeros, sparse rows are searched faster as dense ones
_WIDEST_DENSE = 2**21  # over more columns, float32 sums are too rough to rule rows out
_QUERY_CELLS = 2**24  # bounds the memory of sparse queries that are made dense


class _Index(Protocol):
    def nearest(self, queries: Matrix, k: int) -> tuple[Floats, Ints]: ...


def estimate_cost(n_rows: int, n_queries: int, width: float) -> float:
    """Roughly the core-seconds of a search. For sparse rows, `width` is the non-zeros in a row."""
    every_pair = n_rows * n_queries * (0.1 + 0.02 * width) * 1e-9
    # In few dimensions a tree measures only the rows near each query.
    tree = (n_rows * 0.1 + n_queries * 0.2 * 1.5 ** min(width, 40)) * 1e-6
    return min(every_pair, tree)


class NeighborSearch:
    """NumPy does the first searches of a process, until they amount to `worth_numba` differences.

    A small job thus never waits for Numba. Both ways give the same answer, to the last bit.
    """

    _work_so_far: ClassVar[float] = 0

    def __init__(self, X: Matrix, metric: str, worth_numba: float = _WORTH_NUMBA) -> None:
        self.metric, self.worth_numba = metric, worth_numba
        self.measure = "sqeuclidean" if metric in ("euclidean", "cosine") else metric
        n_cells = X.shape[0] * X.shape[1]
        stays_sparse = is_sparse(X) and (X.nnz < _NEARLY_DENSE * n_cells or n_cells > limits.CELLS)
        self.is_sparse = stays_sparse or X.shape[1] > _WIDEST_DENSE
        self.X = self._prepare(X, spare_axis=0)
        self._index: _Index | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}  # quicker to build again than to store

    def nearest(self, queries: Matrix, k: int) -> tuple[Floats, Ints]:
        """Distances and row positions, each (queries, k), nearest first."""
        (n_rows, width), n_queries = self.X.shape, queries.shape[0]
        if k > n_rows:
            raise ValueError(f"{k} neighbours are wanted, but n_samples = {n_rows} were fitted.")
        index = self._choose_index(n_queries)
        step = _QUERY_CELLS // width if is_sparse(queries) and not self.is_sparse else n_queries
        distances, rows = np.empty((n_queries, k)), np.empty((n_queries, k), np.int64)
        for part in spans(n_queries, step):
            distances[part], rows[part] = index.nearest(self._prepare(queries[part], spare_axis=1), k)
        if self.metric == "euclidean":
            return np.sqrt(distances, out=distances), rows
        return distances / 2 if self.metric == "cosine" else distances, rows

    def _choose_index(self, n_queries: int) -> _Index:
        if self._index:
            return self._index
        if self.is_sparse:
            with IMPORT_LOCK:
                from mlcli.learners.neighbors.sparse import SparseIndex

            self._index = SparseIndex(self.X, self.measure)
            return self._index
        NeighborSearch._work_so_far += n_queries * self.X.shape[0] * (self.X.shape[1] + 8)
        if NeighborSearch._work_so_far > self.worth_numba:
            with IMPORT_LOCK:
                from mlcli.learners.compiled import IS_COMPILING
                from mlcli.learners.neighbors.dense import DenseIndex

            if IS_COMPILING:
                self._index = DenseIndex(self.X, self.measure)
        return self._index or PlainSearch(self.X, self.measure)

    def _prepare(self, X: Matrix, spare_axis: int) -> Matrix:
        if self.is_sparse:
            with IMPORT_LOCK:
                from scipy.sparse import csr_array

            X = csr_array(X, dtype=np.float64, copy=True)
            X.sum_duplicates()
        else:
            X = np.require(dense(X), np.float64, ["C", "W"])
        return _unit_vectors(X, spare_axis) if self.metric == "cosine" else X


class PlainSearch:
    """Every distance, in NumPy."""

    def __init__(self, X: Floats, metric: str) -> None:
        self.columns = np.ascontiguousarray(X.T)
        self.size = np.square if metric == "sqeuclidean" else np.abs
        self.combine = np.maximum if metric == "chebyshev" else np.add

    def nearest(self, queries: Floats, k: int) -> tuple[Floats, Ints]:
        n_rows = self.columns.shape[1]

        def search(block: slice) -> tuple[Floats, Ints]:
            distances = np.zeros((len(queries[block]), n_rows))
            for values, column in zip(queries[block].T, self.columns):
                differences = column - values[:, None]
                self.combine(distances, self.size(differences, out=differences), out=distances)
            # Only the rows up to the k-th distance need a stable sort.
            kth = np.partition(distances, k - 1, axis=1)[:, k - 1 : k]
            query, row = np.nonzero(distances <= kth)
            order = np.lexsort((distances[query, row], query))
            rows = row[order][np.searchsorted(query, np.arange(len(distances)))[:, None] + np.arange(k)]
            return np.take_along_axis(distances, rows, axis=1), rows

        distances, rows = zip(*parallel_map(search, spans(len(queries), 2**16 // n_rows)))
        return np.concatenate(distances), np.concatenate(rows)


def _unit_vectors(X: Matrix, spare_axis: int) -> Matrix:
    """Cosine distance is half the squared distance between unit vectors.

    A zero vector is at right angles to everything, so it gets one of two new columns to itself.
    """
    lengths = np.sqrt((X**2).sum(axis=1) if is_sparse(X) else np.einsum("ij,ij->i", X, X))
    spare = np.zeros((len(lengths), 2))
    spare[:, spare_axis] = lengths == 0
    lengths[lengths == 0] = 1
    if not is_sparse(X):
        return np.hstack([X / lengths[:, None], spare])
    with IMPORT_LOCK:
        from scipy.sparse import csr_array, hstack

    X.data /= np.repeat(lengths, np.diff(X.indptr))
    return hstack([X, csr_array(spare)], format="csr")
