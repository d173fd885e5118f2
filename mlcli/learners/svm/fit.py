"""Choosing a solver and fitting SVMs with it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, overload

import numpy as np

from mlcli.arrays import Floats, Ints, Matrix, is_sparse
from mlcli.errors import ConvergenceError
from mlcli.learners.svm.budget import CACHE_BYTES
from mlcli.learners.svm.model import SvmModel, SvrModel
from mlcli.learners.svm.problem import AnyProblem, Problem, RegressionProblem
from mlcli.parallel import IMPORT_LOCK, spans

Solver = Literal["libsvm", "fast"]

# LIBSVM ends a fit of this size sooner than the compiled solver loads.
_SMALL_ROWS = 2_000
_SMALL_PRODUCTS = 4e8  # rows squared times columns
_SMALL_SEARCH = 3e7  # cells of the kernel matrix, summed over every fit of a search
_LIBSVM_EXACT_UP_TO = 1e3  # with a larger C it misses its own tolerance
_VARIANCE_CELLS = 2**18  # the variance is summed in parts, so that X is not copied

# Measured on the benchmark's tables, for one core with AVX2.
_KERNEL_VALUE_SECONDS, _KERNEL_COLUMN_SECONDS = 6e-10, 2e-11  # for each pair of rows
_LINEAR_ROW_SECONDS, _LINEAR_CELL_SECONDS = 5e-7, 6e-8
_PAIR_SECONDS = 1e-5  # for each pair of classes
_COPIES = 3  # of the table and of the coefficients, held at once


def choose_solver(wanted: str, problem: AnyProblem, C: float, n_fits: int = 1) -> Solver:
    """`auto` looks at the shape and the settings alone, so a command always takes the same path."""
    if wanted != "auto":
        return "fast" if wanted == "fast" else "libsvm"
    n_rows, width = problem.X.shape
    if is_sparse(problem.X):
        width = problem.X.nnz / n_rows
    is_small = n_rows <= _SMALL_ROWS and n_rows**2 * width <= _SMALL_PRODUCTS
    is_small = is_small and n_fits * n_rows**2 <= _SMALL_SEARCH
    if is_small and C <= _LIBSVM_EXACT_UP_TO:
        return "libsvm"
    with IMPORT_LOCK:
        from mlcli.learners.compiled import IS_COMPILING

    return "fast" if IS_COMPILING else "libsvm"


@overload
def fit_path(
    problem: Problem, Cs: Sequence[float], solver: Solver
) -> Iterator[SvmModel | ConvergenceError]: ...
@overload
def fit_path(
    problem: RegressionProblem, Cs: Sequence[float], solver: Solver
) -> Iterator[SvrModel | ConvergenceError]: ...
def fit_path(problem: AnyProblem, Cs: Sequence[float], solver: Solver) -> Iterator[Any]:
    """A model for each of the rising Cs, or the reason why there is none."""
    # Either solver takes longer to import than a small fit takes to run.
    if solver == "fast":
        with IMPORT_LOCK:
            from mlcli.learners.svm.fast import fit_fast

        return fit_fast(problem, Cs)
    with IMPORT_LOCK:
        from mlcli.learners.svm.libsvm import fit_libsvm

    return fit_libsvm(problem, Cs)


def estimate_cost(n_rows: int, width: float, n_classes: int, kernel_name: str) -> tuple[float, float]:
    """Roughly the seconds of one core, and the bytes, that one fit takes.

    `width` is the number of columns, or of non-zero values in a sparse row. Regression has one class.
    """
    if kernel_name == "linear":
        seconds = n_rows * max(1, n_classes - 1) * (_LINEAR_ROW_SECONDS + _LINEAR_CELL_SECONDS * width)
    else:
        seconds = n_rows**2 * (_KERNEL_VALUE_SECONDS + _KERNEL_COLUMN_SECONDS * width)
        seconds *= 2 if n_classes == 1 else 1  # in a regression, most rows are support vectors
    cache = 0 if kernel_name == "linear" else min(4 * n_rows**2, CACHE_BYTES)
    tables = _COPIES * 8 * n_rows * (width + n_classes)
    return seconds + _PAIR_SECONDS * n_classes * (n_classes - 1) / 2, cache + tables


def resolve_gamma(gamma: float | str, X: Matrix) -> float:
    """scikit-learn's meanings of `scale` and `auto`."""
    if gamma == "scale":
        variance = _variance(X)
        # Rounded, so that standardised columns give 0.125 and not 0.12500000000000003.
        return float(f"{1 / (X.shape[1] * variance):.14g}") if variance > 1e-100 else 1.0
    return 1 / X.shape[1] if gamma == "auto" else float(gamma)


def _variance(X: Matrix) -> float:
    """The variance of all the cells of X, the zeros of a sparse matrix included."""
    values, n_cells = X.data if is_sparse(X) else X.ravel(order="K"), X.shape[0] * X.shape[1]
    mean = values.sum() / n_cells
    squares = sum(np.square(values[part] - mean).sum() for part in spans(len(values), _VARIANCE_CELLS))
    return float(squares + (n_cells - len(values)) * mean**2) / n_cells


def class_weights(classes: Ints, class_weight: str | None) -> Floats:
    """With "balanced", every class weighs the same in all."""
    counts = np.bincount(classes)
    return len(classes) / (len(counts) * counts) if class_weight else np.ones(len(counts))
