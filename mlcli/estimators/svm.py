"""`SVC` and `SVR`."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from mlcli.arrays import Floats, Ints, Matrix, is_sparse
from mlcli.errors import ConvergenceError
from mlcli.estimators.conventions import (
    NUMBERS,
    check_choice,
    check_number,
    check_whole,
    checked_matrix,
    count_jobs,
    encode_labels,
    sparse_output,
)
from mlcli.learners.kernel_names import KERNELS
from mlcli.learners.kernels import Kernel
from mlcli.learners.svm.fit import choose_solver, fit_path, resolve_gamma
from mlcli.learners.svm.problem import Effort, Problem, RegressionProblem
from mlcli.learners.user_kernel import checked_kernel
from mlcli.parallel import cores

_HARD_MARGIN = 1e10  # stands for an infinite C: where the classes can be parted, no coefficient reaches it


class _Svm(BaseEstimator):
    C: float
    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    max_iter: int
    solver: str
    n_jobs: int | None

    @property
    def coef_(self) -> Any:
        """The weights of a linear kernel: a row for each pair of classes, or one row for regression."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        check_is_fitted(self, "model_")
        return self._like_input(self._sign * self.model_.linear_weights())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def _training_set(self, X: Any, y: ArrayLike, sample_weight: Any) -> tuple[Matrix, Any, Floats]:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, (*KERNELS, "precomputed"))
        if self.kernel == "precomputed" and issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported.")
        X, y = validate_data(self, X, y, **NUMBERS)
        X = checked_matrix(X, self)
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"Precomputed matrix must be a square matrix, not one of shape {X.shape}.")
        self.shape_fit_, self._is_sparse = X.shape, is_sparse(X)
        if sample_weight is None:
            return X, y, np.ones(X.shape[0])
        weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
        if weights.shape != X.shape[:1]:
            raise ValueError(f"sample_weight and X have incompatible shapes: {weights.shape} vs {X.shape}")
        if not (weights > 0).any():
            raise ValueError("Invalid input - all samples have zero or negative weights.")
        return X, y, weights

    def _solve(self, X: Matrix, weights: Floats, kept: Ints, kind: Any, *targets: Any) -> Any:
        """Fit a problem of this `kind` on the rows `kept`, and set the attributes that both models have."""
        check_choice("solver", self.solver, ("auto", "libsvm", "fast"))
        C = _HARD_MARGIN if np.inf == self.C else check_number("C", self.C, above=0)
        max_steps = check_whole("max_iter", self.max_iter, at_least=-1)
        if max_steps == 0:
            raise ValueError("max_iter=0 would train nothing. Use -1 for no limit.")
        effort = Effort(
            check_number("tol", self.tol, above=0), max_steps=max_steps if max_steps > 0 else None
        )
        kernel = self._kernel(X)
        if len(kept) < X.shape[0]:
            X = X[np.ix_(kept, kept)] if kernel.is_precomputed else X[kept]
        with cores(count_jobs(self.n_jobs)):
            problem = kind(X, *targets, kernel, effort, None if (weights == 1).all() else weights[kept])
            model = next(fit_path(problem, [C], choose_solver(self.solver, problem, C)))
        if isinstance(model, ConvergenceError):
            raise model
        self.fit_status_ = int(max_steps > 0 and model.n_steps.max() >= max_steps)
        if self.fit_status_:
            advice = f"The SVM stopped at max_iter={max_steps}. Scale the features, or raise max_iter."
            warnings.warn(advice, ConvergenceWarning, stacklevel=3)

        self.model_: Any = replace(model, support=kept[model.support])
        self.support_ = self.model_.support.astype(np.int32)
        self.support_vectors_ = np.empty((0, 0)) if kernel.is_precomputed else self._like_input(model.vectors)
        self.dual_coef_ = self._like_input(self._sign * np.atleast_2d(model.coefficients))
        return self.model_

    def _kernel(self, X: Matrix) -> Kernel:
        if callable(self.kernel):
            return checked_kernel(
                getattr(self.kernel, "__name__", "function"), self.kernel, takes_sparse=True
            )
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("scale", "auto"))
        else:
            check_number("gamma", self.gamma, at_least=0)
        gamma = resolve_gamma(self.gamma, X) if "gamma" in KERNELS.get(self.kernel, ()) else 0.0
        degree = check_whole("degree", self.degree, at_least=0)
        return Kernel(self.kernel, gamma, degree, check_number("coef0", self.coef0))

    def _new_rows(self, X: Any) -> Matrix:
        """X, held as the training rows were."""
        check_is_fitted(self, "model_")
        rules = NUMBERS | {"ensure_all_finite": self.model_.kernel.is_precomputed}
        X = checked_matrix(validate_data(self, X, reset=False, **rules), self)
        if is_sparse(X) == self._is_sparse:
            return X
        return csr_array(X) if self._is_sparse else X.toarray()

    def _like_input(self, values: Matrix) -> Any:
        return sparse_output(values) if self._is_sparse else values

    @property
    def _sign(self) -> int:
        """With two classes scikit-learn makes the second one positive, and our models the first."""
        return -1 if len(getattr(self, "classes_", ())) == 2 else 1


class SVC(ClassifierMixin, _Svm):
    """A support-vector classifier, in the place of `sklearn.svm.SVC`.

    `kernel` may also be "laplacian" or "matern"; a callable `(X, Y) -> matrix` is evaluated in tiles.
    `solver` is "auto", "libsvm" or "fast". `n_jobs=None` uses every free core, and never changes the answer.
    `shrinking`, `cache_size`, `verbose` and `random_state` are accepted and have no effect.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        solver: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.solver = solver
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Warns if `max_iter` ends the fit; raises ConvergenceError if the solver itself gives up."""
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        X, y, weights = self._training_set(X, y, sample_weight)
        labels, classes = encode_labels(y)
        if len(labels) < 2:
            raise ValueError("The number of classes has to be greater than one; got 1 class.")
        class_weights = compute_class_weight(self.class_weight, classes=labels, y=y)
        check_number("class_weight", float(class_weights.min()), at_least=0)
        check_number("class_weight", float(class_weights.max()), above=0)
        # A row that costs nothing is left out, and so is a class of such rows.
        kept = np.flatnonzero((weights > 0) & (class_weights[classes] > 0))
        present = np.flatnonzero(np.bincount(classes[kept]))
        if len(present) < 2:
            raise ValueError("Invalid input - all samples with positive weights belong to the same class.")
        self.classes_, self.class_weight_ = labels[present], class_weights[present]

        classes = np.searchsorted(present, classes[kept])
        model = self._solve(X, weights, kept, Problem, classes, self.class_weight_)
        self.intercept_ = self._sign * model.intercepts
        self.n_support_, self.n_iter_ = model.n_support.astype(np.int32), model.n_steps
        return self

    def predict(self, X: Any) -> Any:
        """The class of each row. A tied vote goes to the lowest class, unless `break_ties` is set."""
        rows = self._new_rows(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        with cores(count_jobs(self.n_jobs)):
            if self.break_ties and len(self.classes_) > 2:
                return self.classes_[self.model_.decide(rows)[1].argmax(axis=1)]
            return self.classes_[self.model_.decide(rows)[0]]

    def decision_function(self, X: Any) -> Floats:
        """(n_samples,) for two classes; else a column for each class ("ovr") or each pair ("ovo")."""
        rows = self._new_rows(X)
        with cores(count_jobs(self.n_jobs)):
            if len(self.classes_) > 2 and self.decision_function_shape == "ovo":
                return self.model_.pair_margins(rows)
            scores = self.model_.decide(rows)[1]
        return scores[:, 1] if len(self.classes_) == 2 else scores


class SVR(RegressorMixin, _Svm):
    """Support-vector regression, in the place of `sklearn.svm.SVR`. Like it, this does not scale y.

    `kernel`, `solver` and `n_jobs` are as in `SVC`. `shrinking`, `cache_size` and `verbose` have no effect.
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        solver: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.solver = solver
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Warns if `max_iter` ends the fit; raises ConvergenceError if the solver itself gives up."""
        epsilon = check_number("epsilon", self.epsilon, at_least=0)
        X, y, weights = self._training_set(X, y, sample_weight)
        target = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        kept = np.flatnonzero(weights > 0)
        model = self._solve(X, weights, kept, RegressionProblem, target[kept], epsilon)
        self.intercept_, self.n_iter_ = np.array([model.intercept]), int(model.n_steps.max())
        self.n_support_ = np.array([len(model.support)], np.int32)
        return self

    def predict(self, X: Any) -> Floats:
        rows = self._new_rows(X)
        with cores(count_jobs(self.n_jobs)):
            return self.model_.predict(rows)
