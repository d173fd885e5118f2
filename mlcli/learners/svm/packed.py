"""Tables laid out for the compiled kernel loops: well-filled columns dense, and the others sparse.

A column of a dense table counts as sparse too when it mostly holds one value, as a standardised 0/1
column does. Subtracting that value changes no distance, and changes a dot product by one term for each row.
"""

from functools import cached_property

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.learners.compiled import compiled
from mlcli.learners.gram import TILE_CELLS, Gram
from mlcli.learners.kernels import CANCELLATION_LIMIT, Kernel, Precision, squared_norms
from mlcli.learners.svm import kernel_loops
from mlcli.learners.svm.algebra import transposed
from mlcli.learners.svm.kernel_loops import ABSOLUTES, COLUMN_GROUP, PRODUCTS, SQUARES, Formula, Packed

_FORMS = {
    "rbf": (SQUARES, kernel_loops.DECAY),
    "matern": (SQUARES, kernel_loops.MATERN),
    "laplacian": (ABSOLUTES, kernel_loops.DECAY),
    "poly": (PRODUCTS, kernel_loops.POWER),
    "sigmoid": (PRODUCTS, kernel_loops.TANH),
}
# A sparse column costs its share of filled cells squared, and at this share as much as a dense one.
_SPARSE_BELOW = 0.22
_FEWEST_SPARSE = 8  # columns of a dense table; fewer would not repay their bookkeeping
_SAMPLE_ROWS = 127  # enough to tell the most common value of a column, if it is common enough to matter
_LARGEST_SPARSE_TERM = 100.0  # beyond this, a sparse column's terms would cancel to too few digits
_PRODUCT_FROM = 12  # dense columns from which a matrix product is faster than the loop
_STRIP_BYTES = 2**18  # of dense values in a strip of a Gram matrix, which the second-level cache holds
_STRIP_ROWS = (512, 4096)  # narrower strips spend their time starting loops; wider ones leave the cache
_PRODUCT_STRIP_ROWS = 1536  # a matrix product divides its work for the cache by itself
_MOST_STARTS_FOR_A_ROW = 64
_WIDE, _TALLER = 64, 4  # from this many dense columns, the matrix product wants tiles this much taller


class PackedKernel:
    """K(X, Y) for a built-in kernel. The layout follows Y alone, so no row of X affects another."""

    def __init__(self, kernel: Kernel, X: Matrix, Y: Matrix, dtype: Precision) -> None:
        self.dtype = dtype
        self.formula = (
            Formula(*_FORMS["poly"], 1.0, 0.0, 1)
            if kernel.is_linear
            else Formula(*_FORMS[kernel.name], float(kernel.gamma), float(kernel.coef0), int(kernel.degree))
        )
        layout = _SparseLayout(Y, self.formula) if is_sparse(Y) else _DenseLayout(Y, self.formula)
        self.right = layout.pack(Y, dtype)
        self.left = self.right if X is Y else layout.pack(X, dtype)
        self.dense_width, self.sparse_width = self.right.dense.shape[1], len(layout.sparse_columns)

    def columns(self, rows: Ints) -> Packed:
        """These rows of Y, column by column."""
        return _transposed(self.right, np.ascontiguousarray(rows), self.sparse_width)

    @cached_property
    def work(self) -> int:
        """The work of one kernel value, counted in dense columns."""
        shares = np.bincount(self.right.places) / len(self.right.own)
        return self.dense_width + int(np.square(shares / _SPARSE_BELOW).sum())

    @cached_property
    def sizes(self) -> Floats:
        """For each row of Y, its sum with a row of zeros: the size of the terms whose rounding shows."""
        values = self.right.dense
        return self.right.own + (
            np.abs(values).sum(axis=1) if self.formula.terms == ABSOLUTES else squared_norms(values)
        )

    def gram(self) -> Gram:
        left, right = np.arange(len(self.left.own)), np.arange(len(self.right.own))
        row_bytes = max(1, self.dense_width) * self.right.dense.itemsize
        # Each strip holds the start of every sparse column, so many of those call for wide strips.
        width = int(np.clip(max(_STRIP_BYTES // row_bytes, self.sparse_width), *_STRIP_ROWS))
        width = max(width, self.sparse_width // _MOST_STARTS_FOR_A_ROW)
        if not self._suits_product():
            return Gram(left, right, self._by_loop, self.columns, self.dtype, width)
        width = max(width, _PRODUCT_STRIP_ROWS)
        cells = TILE_CELLS * (1 if self.dense_width < _WIDE else _TALLER)
        return Gram(left, right, self._by_product, self._product_columns, self.dtype, width, cells)

    def _suits_product(self) -> bool:
        terms = self.formula.terms
        if terms == ABSOLUTES or self.dense_width < _PRODUCT_FROM:
            return False
        return terms != SQUARES or self.formula.gamma * float(self.sizes.max(initial=0)) < CANCELLATION_LIMIT

    def _by_loop(self, rows: Ints, columns: Packed) -> Floats:
        tile = np.empty((len(rows), len(columns.own)), self.dtype)
        kernel_loops.fill_tile(self.formula, self.left, np.ascontiguousarray(rows), columns, tile)
        return tile

    def _by_product(self, rows: Ints, prepared: tuple[Floats, Packed]) -> Floats:
        factors, columns = prepared
        left = self.left.dense.take(rows, axis=0)
        if self.formula.terms == SQUARES:
            left *= -2
        tile = left @ factors.T
        kernel_loops.fill_tile(self.formula, self._product_rows, np.ascontiguousarray(rows), columns, tile)
        return tile

    # A squared distance is xx + yy - 2xy, and the matrix product gives the last term.
    @cached_property
    def _product_rows(self) -> Packed:
        if self.formula.terms != SQUARES:
            return self.left
        return self.left._replace(own=self.left.own + squared_norms(self.left.dense))

    def _product_columns(self, rows: Ints) -> tuple[Floats, Packed]:
        """The dense part of these rows of Y for the matrix product, and the rest column by column."""
        is_run = bool((np.diff(rows) == 1).all())  # then they need no copy
        factors = self.right.dense[slice(rows[0], rows[-1] + 1) if is_run else rows]
        rest = self.right._replace(dense=np.empty((0, 0), self.dtype))
        if self.formula.terms == SQUARES:
            rest = rest._replace(own=self.sizes)
        return factors, _transposed(rest, np.ascontiguousarray(rows), self.sparse_width)


class _DenseLayout:
    def __init__(self, Y: Floats, formula: Formula) -> None:
        self.terms = formula.terms
        sample = Y[:: max(1, len(Y) // _SAMPLE_ROWS)] if len(Y) else np.zeros((1, Y.shape[1]))
        # A value that fills more than half of a column is its median.
        self.centre = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
        is_thin = (sample != self.centre).mean(axis=0) < _SPARSE_BELOW
        if is_thin.sum() >= _FEWEST_SPARSE and len(Y):
            reach = np.maximum(Y.max(axis=0) - self.centre, self.centre - Y.min(axis=0))
            reach += 0 if self.terms != PRODUCTS else np.abs(self.centre)
            is_thin &= formula.gamma * reach ** (1 if self.terms == ABSOLUTES else 2) < _LARGEST_SPARSE_TERM
        is_thin &= is_thin.sum() >= _FEWEST_SPARSE
        self.dense_columns, self.sparse_columns = np.flatnonzero(~is_thin), np.flatnonzero(is_thin)
        # Centring changes no distance, and lets float32 hold more of each value.
        self.centre[~is_thin] = sample.mean(axis=0)[~is_thin] if self.terms != PRODUCTS else 0

    def pack(self, X: Matrix, dtype: Precision) -> Packed:
        X = np.ascontiguousarray(dense(X), dtype=float).view()
        X.flags.writeable = False  # Numba would compile once for read-only arrays, and again for the others
        values = _padded(len(X), len(self.dense_columns), dtype)
        return _split(X, self.centre, self.dense_columns, self.sparse_columns, self.terms, values)


class _SparseLayout:
    def __init__(self, Y: Matrix, formula: Formula) -> None:
        self.terms, self.matrix_type = formula.terms, type(Y)
        counts = np.bincount(Y.indices, minlength=Y.shape[1])
        self.is_filled = counts > _SPARSE_BELOW * Y.shape[0]
        self.dense_columns = np.flatnonzero(self.is_filled)
        self.sparse_columns = np.flatnonzero((counts > 0) & ~self.is_filled)

    def pack(self, X: Matrix, dtype: Precision) -> Packed:
        X = self.matrix_type(X, dtype=float)
        values = _padded(X.shape[0], len(self.dense_columns), dtype)
        values[:, : len(self.dense_columns)] = X[:, self.dense_columns].toarray()
        own = np.zeros(X.shape[0])
        if self.terms != PRODUCTS:  # with the columns that Y does not use
            terms = (X.data**2 if self.terms == SQUARES else np.abs(X.data)) * ~self.is_filled[X.indices]
            own = self.matrix_type((terms, X.indices, X.indptr), X.shape).sum(axis=1)
        thin = X[:, self.sparse_columns]
        starts, places = thin.indptr.astype(np.int64), thin.indices.astype(np.uint32)
        return Packed(values, starts, places, thin.data.astype(dtype), own.astype(dtype))


def _padded(n_rows: int, width: int, dtype: Precision) -> Floats:
    return np.zeros((n_rows, width + -width % COLUMN_GROUP), dtype)


@compiled
def _split(X: Floats, centre: Floats, filled: Ints, thin: Ints, terms: int, out: Floats) -> Packed:
    """X - centre, with the columns `filled` in `out` and the columns `thin` sparse."""
    starts = np.zeros(len(X) + 1, np.int64)
    for row in range(len(X)):
        for place in range(len(filled)):
            out[row, place] = X[row, filled[place]] - centre[filled[place]]
        count = 0
        for column in thin:
            count += X[row, column] != centre[column]
        starts[row + 1] = starts[row] + count

    places, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], out.dtype)
    own, half_centre = np.empty(len(X), out.dtype), 0.0
    for column in thin:
        half_centre += centre[column] ** 2 / 2
    for row in range(len(X)):
        # With x = u + centre and y = v + centre, x . y = u . v + (u . centre + half_centre) + the same of v.
        entry, total = starts[row], 0.0 if terms != PRODUCTS else half_centre
        for place in range(len(thin)):
            value = X[row, thin[place]] - centre[thin[place]]
            if value != 0:
                places[entry], values[entry] = place, value
                total += (
                    abs(value)
                    if terms == ABSOLUTES
                    else value * (value if terms == SQUARES else centre[thin[place]])
                )
                entry += 1
        own[row] = total
    return Packed(out, starts, places, values, own)


@compiled
def _transposed(table: Packed, rows: Ints, sparse_width: int) -> Packed:
    own, starts = np.empty(len(rows), table.own.dtype), np.zeros(sparse_width + 2, np.int64)
    for at, row in enumerate(rows):
        own[at] = table.own[row]
        for entry in range(table.starts[row], table.starts[row + 1]):
            starts[table.places[entry] + 2] += 1
    for column in range(2, len(starts)):
        starts[column] += starts[column - 1]

    # Now starts[column + 1] is the column's first free entry. Filling moves it on to the column's end.
    places, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], table.values.dtype)
    for at, row in enumerate(rows):
        for entry in range(table.starts[row], table.starts[row + 1]):
            free = starts[table.places[entry] + 1]
            places[free], values[free] = at, table.values[entry]
            starts[table.places[entry] + 1] += 1
    return Packed(transposed(table.dense, rows), starts[:-1], places, values, own)
