"""Principal components, found by scikit-learn and applied as plain arrays."""

from dataclasses import dataclass

import numpy as np

from mlcli.arrays import Floats, Matrix, dense, is_sparse
from mlcli.errors import InputError
from mlcli.learners.preprocessing.matrices import check_dense_size, column_moments, take_columns
from mlcli.parallel import IMPORT_LOCK, hold_new_blas


@dataclass(frozen=True)
class Projection:
    means: Floats
    components: Floats  # columns by components

    @classmethod
    def fit(cls, X: Matrix, n_components: int) -> "Projection":
        n_rows, width = X.shape
        if n_components > (largest := min(n_rows, width)):
            counted = "columns" if width <= n_rows else "training rows"
            raise InputError(
                f"--pca {n_components} is more than the number of {counted}. Use --pca {largest} or less."
            )
        check_dense_size(max(n_rows, width), n_components, "Lower --pca.")
        means, variances = column_moments(X)
        # Constant columns add nothing, and most columns of a very wide sparse file are empty.
        varying = np.flatnonzero(variances > 0)
        components, n_found = np.zeros((width, n_components)), min(n_components, len(varying))
        if n_found:
            components[varying, :n_found] = _components(take_columns(X, varying), n_found).T
        return cls(means, components)

    def apply(self, X: Matrix) -> Floats:
        check_dense_size(X.shape[0], self.components.shape[1], "Lower --pca.")
        if is_sparse(X):
            return X @ self.components - self.means @ self.components
        return (X - self.means) @ self.components


def _components(X: Matrix, n_components: int) -> Floats:
    with IMPORT_LOCK:
        from sklearn.decomposition import PCA

    hold_new_blas()
    if is_sparse(X) and n_components < min(X.shape):
        return PCA(n_components, svd_solver="arpack", random_state=0).fit(X).components_
    # Centred here, because scikit-learn's quickest solver loses digits to a large mean.
    rows = dense(X)
    return PCA(n_components, random_state=0).fit(rows - rows.mean(axis=0)).components_
