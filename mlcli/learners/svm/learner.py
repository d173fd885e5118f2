"""Support-vector machines as a learner: an SVC for classes, and an SVR for numbers."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from mlcli.arrays import Matrix
from mlcli.errors import ConvergenceError, InputError
from mlcli.learners.code import EstimatorCode, Locate
from mlcli.learners.kernel_check import sound_matrix
from mlcli.learners.kernel_names import KERNEL_ARGUMENTS, KERNELS
from mlcli.learners.kernels import Kernel
from mlcli.learners.learner import (
    Choices,
    Cost,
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
from mlcli.learners.svm import ranges
from mlcli.learners.svm.code import estimator_code
from mlcli.learners.svm.fit import choose_solver, class_weights, estimate_cost, fit_path, resolve_gamma
from mlcli.learners.svm.fitted import FittedSvc, FittedSvr, probe_kernel
from mlcli.learners.svm.problem import Effort, Problem, RegressionProblem
from mlcli.learners.user_kernel import UserKernel

_CHECKED_ROWS = 60  # enough to find a user's kernel that is not symmetric
_HASTY_TOLERANCE = 0.02  # changes hardly any answer
_LIBSVM_SLOWDOWN = 30  # against the fast solver, on a large table


class Svm(Learner):
    kinds: ClassVar = ("svc", "svr")

    def __init__(self, choices: Choices) -> None:
        self.choices = choices
        specs = choices.given.get("kernel") or (ranges.COMPARED_KERNELS if choices.is_comparison else ["rbf"])
        # In results a user's kernel loses its folder, unless two would then share a name.
        names = [Path(spec).name for spec in specs]
        self.kernels = names if len(set(names)) == len(specs) else list(specs)
        self.user_kernels = {
            name: UserKernel.load(spec) for name, spec in zip(self.kernels, specs) if spec not in KERNELS
        }

    def candidates(self, scope: Scope) -> list[Params]:
        return [
            params
            for kernel in self.kernels
            for params in ranges.list_candidates(self.choices, scope, kernel, self._defaults(kernel))
        ]

    def code(self, model: Model, training: TrainingSet, tested: Matrix, locate: Locate) -> EstimatorCode:
        return estimator_code(model, self.user_kernels, locate)

    def family(self, params: Params) -> str:
        return params["kernel"]

    def metric(self, params: Params) -> str:
        """Like a linear model, the Manhattan distance adds up what each column says."""
        return "manhattan" if params["kernel"] in ("laplacian", "linear") else "euclidean"

    def shared_work(self, params: Params) -> Params:
        """Fits along a rising C share their kernel values, and each starts from the one before."""
        return {name: value for name, value in params.items() if name != "C"}

    def fitting_order(self, params: Params) -> float:
        return params["C"]

    def ranges(self) -> Mapping[str, float | None]:
        return {"C": None, "gamma": None}

    def nearby(self, params: Params, scope: Scope) -> Mapping[str, Sequence[Any]]:
        return ranges.nearby(self.choices, params)

    def idle_options(self) -> Iterator[tuple[str, str]]:
        taken = {name for kernel in self.kernels for name in self._defaults(kernel)}
        for name in KERNEL_ARGUMENTS:
            if name in self.choices.given and name not in taken:
                yield name, f"with --kernel {','.join(self.kernels)}, which takes no {name}"

    def cost(self, params: Params, n_rows: int, scope: Scope) -> Cost:
        width = values_per_row(scope.sample)
        seconds, n_bytes = estimate_cost(n_rows, width, scope.n_classes or 1, params["kernel"])
        return Cost(seconds * (_LIBSVM_SLOWDOWN if self.choices.solver == "libsvm" else 1), n_bytes)

    def outside_code(self) -> list[bytes]:
        return [kernel.source for kernel in self.user_kernels.values()]

    def fingerprint(self, params: Params, sample: Callable[[], Matrix]) -> str:
        """A user's kernel is known by its values too, because it may import other files."""
        if params["kernel"] not in self.user_kernels:
            return ""
        X = sample()
        values = probe_kernel(_make_kernel(_with_numeric_gamma(params, X), self.user_kernels), X)
        return hashlib.sha256(values.astype(np.float32).tobytes()).hexdigest()

    def fit(
        self, training: TrainingSet, chain: Sequence[Params], use: Use
    ) -> Iterator[Model | ConvergenceError]:
        X, shared = training.X, _with_numeric_gamma(chain[0], training.X)
        kernel = _make_kernel(shared, self.user_kernels)
        if kernel.function:
            sound_matrix(kernel, X[:_CHECKED_ROWS])
        target: Any = training.target
        effort = Effort(verify=use.is_final, patience=use.patience)
        effort = replace(effort, tolerance=_HASTY_TOLERANCE) if use.is_hasty else effort
        problem: Any
        if training.n_classes is None:
            problem, wrap = RegressionProblem(X, target, shared["epsilon"], kernel, effort), FittedSvr.of
        else:
            weights = class_weights(target, shared["class_weight"])
            problem, wrap = Problem(X, target, weights, kernel, effort), FittedSvc.of
        Cs = [params["C"] for params in chain]
        solver = choose_solver(self.choices.solver, problem, Cs[-1], use.n_fits)
        for C, fitted in zip(Cs, fit_path(problem, Cs, solver)):
            is_failure = isinstance(fitted, ConvergenceError)
            yield fitted if is_failure else wrap(fitted, shared | {"C": C}, training, solver)

    @classmethod
    def restore(cls, stored: StoredModel) -> Model:
        require(stored.kind == ("svr" if stored.n_classes is None else "svc"))
        kernel = _restore_kernel(stored)
        probe = stored.arrays.array("kernel_probe", "f", None, None)
        if not np.allclose(probe_kernel(kernel, stored.points), probe, 1e-5, 1e-9):
            require(kernel.function is not None)
            raise InputError(
                f"--kernel {stored.kernel_spec} is not the kernel that {stored.path} was trained with. "
                "Give that one."
            )
        return (FittedSvr if stored.n_classes is None else FittedSvc).restore(stored, kernel)

    def _defaults(self, kernel: str) -> Params:
        """The arguments that a kernel takes. A user's function keeps its own defaults, where it has them."""
        usual = ranges.USUAL | dict(self.choices.usual)
        if (user_kernel := self.user_kernels.get(kernel)) is None:
            return {name: usual[name] for name in KERNELS[kernel]}
        return user_kernel.defaults() | {name: usual[name] for name in user_kernel.required()}


def _with_numeric_gamma(params: Params, X: Matrix) -> Params:
    return params | {"gamma": resolve_gamma(params["gamma"], X)} if params.get("gamma") else params


def _make_kernel(params: Params, user_kernels: Mapping[str, UserKernel]) -> Kernel:
    arguments = {name: params[name] for name in KERNEL_ARGUMENTS if params.get(name) is not None}
    name = params["kernel"]
    return user_kernels[name].bind(arguments) if name in user_kernels else Kernel(name, **arguments)


def _restore_kernel(stored: StoredModel) -> Kernel:
    params, name = stored.params, stored.params["kernel"]
    if name in KERNELS:
        require(all(params[argument] is not None for argument in KERNELS[name]))
        require(isinstance(params.get("degree", 1), int) and 1 <= params.get("degree", 1) <= 20)
        stored.refuse_kernel()
        return _make_kernel(params, {})
    if stored.kernel_spec is None:
        raise InputError(
            f"{stored.path} was trained with a kernel of yours, and a model file never runs code. "
            f"Add --kernel {name}."
        )
    return _make_kernel(params, {name: UserKernel.load(stored.kernel_spec)})
