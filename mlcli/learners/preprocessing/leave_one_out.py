"""How well a kernel predicts each row from all the others, and how that would improve.

Kernel ridge regression solves with A = K + 1 + noise * I, where the 1 gives it an intercept. Its error on
a row that is left out has a closed form (Rasmussen and Williams, Gaussian Processes for Machine Learning,
section 5.4.2):

    error_i = (inverse(A) Y)_i / inverse(A)_ii

The merit of a kernel is -log(sum(|error| ** p)) / p, times the number of targets. But for a constant, that is
the log-likelihood of the errors. Unlike the marginal likelihood, it does not assume that the kernel is right.
"""

import ctypes

import numpy as np
import scipy.linalg.cython_lapack  # noqa: F401  (loads its BLAS, so that it can be held to one thread)
from numba.extending import get_cython_function_address

from mlcli.arrays import Floats

# The power p is 2 for classes. For a number it is nearer to the SVR's own loss, so that outliers count less.
_NUMBER_POWER = 1.5


def merit_matrix(K: Floats, noise: float, target: Floats) -> Floats:
    """The symmetric G for which the merit's slope along any change dA is sum(G * dA) / 2.

    Only the lower triangle of `K` is read. `target` has centred one-hot columns, or one column for a number.
    """
    varying = target[:, np.ptp(target, axis=0) > 0]
    if not varying.size:
        return np.zeros_like(K)
    if (inverse := _inverse(K, noise)) is None:
        return np.eye(len(K), dtype=np.float32)  # this slope only adds noise, which mends the matrix
    solved, diagonal = (
        inverse @ (varying - varying.mean(axis=0)).astype(np.float32),
        inverse.diagonal()[:, None],
    )
    errors = solved / diagonal
    if target.shape[1] > 1:
        # As in an SVC, a row that lies beyond the margin of its class costs nothing.
        pulls = np.where(errors * varying > 0, errors, np.float32(0))
    else:
        pulls = np.sign(errors) * np.abs(errors) ** (_NUMBER_POWER - 1)
    if not (total := float((pulls * errors).sum())) > 0:
        return np.zeros_like(K)
    n_targets = len(K) * max(1, varying.shape[1] - 1)  # one-hot columns add up to a constant
    pulls *= n_targets / total

    through_solved = inverse @ (pulls / diagonal)
    G = np.hstack([through_solved, solved]) @ np.hstack([solved, through_solved]).T
    inverse *= np.sqrt(2 * (pulls * errors).sum(axis=1) / diagonal[:, 0])
    G -= inverse @ inverse.T
    return G


def _inverse(K: Floats, noise: float) -> Floats | None:
    """Of A, by Cholesky's factors. None if rounding has left it without any."""
    A = K + 1
    np.fill_diagonal(A, 2 + noise)
    if not (_run_lapack("spotrf", A) and _run_lapack("spotri", A)):
        return None
    return np.where(np.tri(len(A), dtype=bool), A, A.T)


def _run_lapack(name: str, A: Floats) -> bool:
    """On the lower triangle of `A`, in place. SciPy's own wrappers hold the GIL, which stalls other folds."""
    address = get_cython_function_address("scipy.linalg.cython_lapack", name)
    size, failed = ctypes.c_int(len(A)), ctypes.c_int()
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
    # LAPACK sees the transpose, and so the upper triangle.
    routine(b"U", ctypes.byref(size), A.ctypes.data, ctypes.byref(size), ctypes.byref(failed))
    return not failed.value
