"""Kernels: functions `(X, Y) -> matrix`, and their evaluation in tiles."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mlcli.arrays import Floats, Ints, Matrix, dense, is_sparse
from mlcli.learners.gram import Gram
from mlcli.parallel import IMPORT_LOCK, spans

KernelFunction = Callable[[Matrix, Matrix], Floats]
Precision = type[np.floating]

CANCELLATION_LIMIT = 1e5  # gamma * xx above which 2xy - xx - yy keeps under eleven digits
# With this factor, a gamma gives the Matérn kernel the length scale that it gives the RBF kernel.
MATERN_FACTOR = 6
MATERN_REACH = 50  # from this root on, a value is as good as 0
_COMPILED_FROM = 3e8  # kernel values that NumPy computes in the time that loading the compiled loops takes
_MOST_CELLS_MADE_DENSE = 2**22  # a sparse table this small is not worth loading them for either
_HIGHEST_COMPILED_DEGREE = 7
_DIAGONAL_BLOCK = 64  # rows; a user's function gives whole blocks, of which only the diagonal is kept


def rbf_kernel(X: ArrayLike, Y: ArrayLike | None = None, gamma: float = 0.24) -> Floats:
    """exp(-gamma * |x - y|^2) for each row x of X (n, d) and y of Y (m, d), as an (n, m) matrix."""
    left = np.atleast_2d(np.asarray(X, dtype=float))
    right = left if Y is None else np.atleast_2d(np.asarray(Y, dtype=float))
    if left.ndim != 2 or left.shape[1:] != right.shape[1:]:
        raise ValueError(
            f"X and Y need the same columns, but their shapes are {left.shape} and {right.shape}"
        )
    matrix = _euclidean_gram(left, right, gamma, _exp).matrix()
    return np.minimum(matrix, 1, out=matrix)


@dataclass(frozen=True)
class Kernel:
    """A built-in kernel with its settings, or a user's `function` with its settings bound."""

    name: str
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0
    function: KernelFunction | None = None

    @property
    def is_precomputed(self) -> bool:
        """Whether a row of X already holds its kernel values with every row of Y."""
        return self.name == "precomputed" and not self.function

    def vectors(self, X: Matrix, support: Ints) -> Matrix:
        """What a model must keep of the training rows `support`."""
        return np.empty((len(support), 0)) if self.is_precomputed else X[support]

    @property
    def is_linear(self) -> bool:
        return self.name == "linear" and not self.function

    @property
    def uses_distances(self) -> bool:
        return self.name in ("rbf", "laplacian", "matern") and not self.function

    @property
    def has_compiled_form(self) -> bool:
        is_unusual_power = self.name == "poly" and not 0 < self.degree <= _HIGHEST_COMPILED_DEGREE
        return not (self.function or self.is_precomputed or is_unusual_power)

    def __call__(self, X: Matrix, Y: Matrix) -> Floats:
        return self.gram(X, Y).matrix()

    def gram(self, X: Matrix, Y: Matrix, dtype: Precision = np.float64, compiled: bool = False) -> Gram:
        """K(X, Y), unevaluated. `dtype` is a wish: a kernel that needs float64 keeps it.

        The compiled loops are faster but slow to load, so a small job takes them only if `compiled`.
        """
        if self.function:
            return Gram(X, Y, self.function)
        if self.is_precomputed:
            return Gram(np.arange(len(X)), np.arange(len(Y)), lambda A, B: X[np.ix_(A, B)])
        if self.has_compiled_form and (compiled or self._is_large(X, Y)):
            with IMPORT_LOCK:
                from mlcli.learners.svm.packed import PackedKernel

            return PackedKernel(self, X, Y, dtype).gram()
        if not self.has_compiled_form:
            return Gram(X, Y, lambda A, B: self._of_products(dense(A @ B.T)))
        X, Y = dense(X), dense(Y)
        if self.name == "rbf":
            return _euclidean_gram(X, Y, self.gamma, _exp)
        if self.name == "matern":
            return _euclidean_gram(X, Y, self.gamma, _matern)
        if self.name == "laplacian":
            return Gram(X, Y, lambda A, B: _exp(_exponents(A, B, self.gamma, "cityblock")))
        return Gram(X, Y, lambda A, B: self._of_products(A @ B.T))

    def diagonal(self, X: Matrix) -> Floats:
        """K(x, x) for each row."""
        if self.is_precomputed:
            return X.diagonal().copy()
        if self.function:
            blocks = (X[rows] for rows in spans(X.shape[0], _DIAGONAL_BLOCK))
            return np.concatenate([self(block, block).diagonal().copy() for block in blocks])
        if self.uses_distances:
            return np.ones(X.shape[0])
        with np.errstate(over="ignore"):
            return self._of_products(squared_norms(X))

    def _is_large(self, X: Matrix, Y: Matrix) -> bool:
        (n_left, width), n_right = X.shape, Y.shape[0]
        if (is_sparse(X) or is_sparse(Y)) and (n_left + n_right) * width > _MOST_CELLS_MADE_DENSE:
            return True
        # SciPy takes as long for a few columns of a Laplacian distance as NumPy takes for an exponential.
        return n_left * n_right * (1 + width / 6 if self.name == "laplacian" else 1) > _COMPILED_FROM

    def _of_products(self, products: Floats) -> Floats:
        """The linear, polynomial or sigmoid kernel of dot products, which it overwrites."""
        if self.is_linear:
            return products
        products *= self.gamma
        products += self.coef0
        if self.name == "sigmoid":
            return np.tanh(products, out=products)
        power = products * products if self.degree > 1 else products**self.degree
        for _ in range(self.degree - 2):  # several times faster than **
            power *= products
        return power


def squared_norms(X: Matrix) -> Floats:
    return X.power(2).sum(axis=1) if is_sparse(X) else np.einsum("ij,ij->i", X, X)


def _euclidean_gram(X: Floats, Y: Floats, gamma: float, function: Callable[[Floats], Floats]) -> Gram:
    """A function of gamma * (2xy - xx - yy), which is the product [x, xx, 1] . gamma * [2y, -1, -yy].

    The norms ride along as two more columns, so the only n by m array is the result.
    Centring changes no distance and keeps the three terms from cancelling.
    """
    centre = Y.mean(axis=0) if len(Y) else 0.0
    with np.errstate(over="ignore"):
        left = _with_norms(X, centre)
        right = left.copy() if Y is X else _with_norms(Y, centre)
    if not gamma * float(right[:, -2].max(initial=0)) < CANCELLATION_LIMIT:
        return Gram(X, Y, lambda A, B: function(_exponents(A, B, gamma, "sqeuclidean")))
    right[:, :-2] *= 2 * gamma
    right[:, -1] = -gamma * right[:, -2]
    right[:, -2] = -gamma
    return Gram(left, right, lambda A, B: function(A @ B.T))


def _with_norms(X: Floats, centre: Any) -> Floats:
    extended = np.empty((len(X), X.shape[1] + 2))
    centred = np.subtract(X, centre, out=extended[:, :-2])
    extended[:, -2], extended[:, -1] = squared_norms(centred), 1
    return extended


def _exp(exponents: Floats) -> Floats:
    return np.exp(exponents, out=exponents)


def _matern(exponents: Floats) -> Floats:
    """(1 + r) * exp(-r), the Matérn kernel of smoothness 3/2, from the RBF kernel's exponents."""
    exponents *= -MATERN_FACTOR
    roots = np.sqrt(exponents.clip(0, MATERN_REACH**2, out=exponents), out=exponents)
    values = np.exp(-roots)
    roots += 1
    values *= roots
    return values


def _exponents(A: Floats, B: Floats, gamma: float, metric: str) -> Floats:
    with IMPORT_LOCK:
        from scipy.spatial.distance import cdist

    distances = cdist(A, B, metric)
    distances *= -gamma
    return distances
