"""The SVM settings that a run tries."""

from collections.abc import Sequence
from math import inf, log10
from typing import Any

from mlcli.arrays import Matrix, is_sparse
from mlcli.learners.learner import Choices, Params, Scope, grid
from mlcli.learners.svm.fit import resolve_gamma

USUAL = {"gamma": "scale", "degree": 3, "coef0": 0.0}
COMPARED_KERNELS = ("linear", "rbf", "laplacian", "matern", "poly")
_USUAL_EPSILON = 0.1
_C_RANGE = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
# Steps of 1, 3, 10 around the data's own gamma. A comparison starts with fewer, and adds those that it needs.
_GAMMA_STEPS = (-3, -2, -1, 0, 1, 2)
_COMPARED_GAMMA_STEPS = {
    "rbf": (-2, -1, 0, 1),
    "laplacian": (-1, 0, 1),
    "matern": (-3, -2, -1),
    "sigmoid": (-3, -2),
    "poly": (),
}
_EXTRA_GAMMA_STEPS = _COMPARED_GAMMA_STEPS | {"rbf": (-1,)}
_COMPARED_C = {"linear": (0.01, 0.03, 0.1, 0.3, 1.0), "poly": (0.03, 0.1, 0.3, 1.0)}
# A race goes no further than this.
_BOUNDS = {"C": (1e-4, 1e3), "gamma": (0, inf), "epsilon": (0.01, 0.3)}


def list_candidates(choices: Choices, scope: Scope, kernel: str, defaults: Params) -> list[Params]:
    """`defaults` has the arguments that this kernel takes. A smaller C or gamma is simpler, and first."""
    if choices.is_comparison and "kernel" not in choices.given and not _is_promising(kernel, scope):
        return []
    is_tuned, scale_gamma = choices.is_tuned or choices.is_comparison, resolve_gamma("scale", scope.sample)
    usual: dict[str, Sequence[Any]] = {"C": _C_RANGE if is_tuned or "C" in choices.searched else [1.0]}
    usual |= {name: [default] for name, default in defaults.items()}
    if is_tuned and "gamma" in usual:
        usual["gamma"] = _gammas(choices, scope, kernel, scale_gamma) or usual["gamma"]
    elif kernel == "laplacian" and scope.has_learned_scale and usual["gamma"] == ["scale"]:
        # "scale" would follow the largest weights, and make the kernel far too wide.
        usual["gamma"] = [_half_decade(scale_gamma, 0)]
    if choices.is_comparison:
        usual["C"] = _COMPARED_C.get(kernel, _C_RANGE)
        usual |= {"degree": [2, 3], "coef0": [1.0]} if kernel == "poly" else {}

    def size(value: float | str | None) -> float:
        return value if isinstance(value, int | float) else scale_gamma

    axes = {name: sorted(choices.given.get(name) or values, key=size) for name, values in usual.items()}
    return grid(C=axes.pop("C"), kernel=[kernel], **axes, **_task_axes(choices, scope))


def _is_promising(kernel: str, scope: Scope) -> bool:
    if kernel == "poly":  # it seldom wins, and on sparse rows it is only a slower linear kernel
        return not (scope.is_extra or is_sparse(scope.sample))
    # These two are so alike that trying both adds only chance. A scale is learned for the Matérn kernel.
    if kernel == "rbf":
        return not (scope.is_extra and scope.has_learned_scale)
    return kernel != "matern" or scope.has_learned_scale


def nearby(choices: Choices, params: Params) -> dict[str, list[float]]:
    return {
        name: [value for step in (-1, 1) if least <= (value := _half_decade(params[name], step)) <= most]
        for name, (least, most) in _BOUNDS.items()
        if name not in choices.given and isinstance(params.get(name), float) and params[name] > 0
    }


def _gammas(choices: Choices, scope: Scope, kernel: str, scale_gamma: float) -> list[float]:
    centre = scale_gamma
    steps: Sequence[int] = _GAMMA_STEPS
    if choices.is_comparison:
        steps = (_EXTRA_GAMMA_STEPS if scope.is_extra else _COMPARED_GAMMA_STEPS).get(kernel, steps)
        if kernel == "laplacian":
            # "scale" is made for squared distances. It suits this kernel only on standardised numbers.
            distance = _manhattan_distance(scope.sample)
            centre = 1 / distance if distance > 1e-100 else centre
    # In a polynomial, a larger gamma acts like a far larger C.
    return [_half_decade(centre, step) for step in steps if step <= 0 or kernel != "poly"]


def _manhattan_distance(X: Matrix) -> float:
    """The mean between rows that lie far apart in the table, because neighbours are often alike."""
    half = X.shape[0] // 2
    return float(abs(X[:half] - X[half : 2 * half]).sum()) / max(1, half)


def _task_axes(choices: Choices, scope: Scope) -> dict[str, Sequence[Any]]:
    if scope.n_classes is None:
        return {"epsilon": sorted(choices.given.get("epsilon") or [_USUAL_EPSILON], reverse=True)}
    weights = choices.given.get("class_weight") or ["balanced" if scope.balances_classes else "none"]
    return {"class_weight": [None if weight == "none" else weight for weight in weights]}


def _half_decade(centre: float, step: int) -> float:
    """The value of the series ... 0.1, 0.3, 1, 3 ... that lies `step` places from `centre`."""
    decade, is_half = divmod(round(2 * log10(centre)) + step, 2)
    return float(f"{3 if is_half else 1}e{decade}")
