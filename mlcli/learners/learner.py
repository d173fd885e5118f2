"""What the rest of the program may ask of a learner, and of a model that it has fitted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, ClassVar, Protocol

from mlcli.arrays import Floats, Ints, Matrix
from mlcli.errors import ConvergenceError, InputError
from mlcli.learners.code import EstimatorCode, Locate
from mlcli.learners.kernels import Kernel

Params = dict[str, Any]


@dataclass(frozen=True)
class Choices:
    """What the command and the user say about the model options."""

    given: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)
    usual: Mapping[str, Any] = field(default_factory=dict)  # the command's own defaults
    searched: tuple[str, ...] = ()  # options that take their usual range even without tuning
    is_tuned: bool = False
    is_comparison: bool = False
    solver: str = "auto"


@dataclass(frozen=True)
class Scope:
    """What the usual ranges may depend on."""

    sample: Matrix  # some of the training rows, preprocessed
    fewest_rows: int  # in any training set
    is_fold: bool  # whether that smallest training set is a fold
    n_classes: int | None  # None for a numeric target
    balances_classes: bool = False  # whether rare classes should weigh more, unless the user says otherwise
    is_extra: bool = False  # whether a comparison added this preprocessing; fewer settings will then do
    has_learned_scale: bool = False  # `sample` is then only standardised, which spreads it as far


@dataclass(frozen=True)
class TrainingSet:
    """Preprocessed rows. `target` holds classes from 0 to `n_classes` - 1, or else numbers."""

    X: Matrix
    target: Ints | Floats
    n_classes: int | None
    rows: Ints  # their numbers in the file


@dataclass(frozen=True)
class Use:
    """What a fit is for. A model that only scores a fold may be fitted with less care."""

    is_final: bool = True
    patience: float = 1.0  # the share of the usual limit on work that a fit may spend
    n_fits: int = 1  # in the whole search
    is_hasty: bool = False  # whether a rough fit will do, because it only ranks candidates in a race


@dataclass(frozen=True)
class Decided:
    """A model's own output: a class from 0 with a score for each class, or a number and no scores."""

    answers: Ints | Floats
    scores: Floats | None = None


@dataclass(frozen=True)
class Evidence:
    """For each predicted row, the training rows that decided it. Column names start with `noun`."""

    noun: str
    rows: Ints
    targets: Ints | Floats  # as in TrainingSet
    amount: str
    amounts: Floats
    is_additive: bool = False  # whether the amounts are parts of the answer, and so in its units


@dataclass(frozen=True)
class Cost:
    core_seconds: float = 0
    n_bytes: float = 0


class Arrays(Protocol):
    """The arrays of a model file. Each method raises ValueError unless type and shape are as asked."""

    def has(self, name: str) -> bool: ...

    def array(self, name: str, kind: str, *shape: int | None) -> Any: ...


@dataclass(frozen=True)
class StoredModel:
    """The content of a model file. `kernel_spec` is the user's FILE.py:FUNCTION, if they gave one."""

    path: str
    kind: str
    params: Params
    points: Matrix
    rows: Ints
    n_classes: int | None
    arrays: Arrays
    kernel_spec: str | None

    def refuse_kernel(self) -> None:
        """For a model that needs no kernel from the user."""
        if self.kernel_spec:
            raise InputError(f"--kernel has no effect: {self.path} uses no kernel of yours. Leave it out.")


class Model(Protocol):
    """A fitted model, made of plain arrays. The methods with a body say "I have none"."""

    @property
    def kind(self) -> str:
        """Its name in results and in model files."""

    @property
    def params(self) -> Params: ...

    @property
    def points(self) -> Matrix:
        """The preprocessed rows that it keeps."""

    @property
    def rows(self) -> Ints:
        """The file's row number of each point."""

    def decide(self, X: Matrix) -> Decided:
        """Each row's answer depends on that row alone."""

    def arrays(self) -> dict[str, Any]:
        """What a model file needs besides `points` and `rows`."""
        return {}

    def keeps_every_row(self) -> bool:
        return False

    def weighs_classes(self) -> bool:
        """Whether its answers favour rare classes on purpose."""
        return False

    def solver_name(self) -> str | None:
        return None

    def support_counts(self) -> Ints | None:
        return None

    def kernel(self) -> Kernel | None:
        return None

    def linear_weights(self) -> tuple[Matrix, Floats] | None:
        """The weights (functions, columns) and intercepts of a linear model."""
        return None

    def margins(self, X: Matrix) -> Floats | None:
        """How far each row is from the nearest boundary. The edge of the margin is at 1."""
        return None

    def tolerance(self) -> float | None:
        """The largest error that costs a fit nothing."""
        return None

    def explain(self, X: Matrix, decided: Decided) -> Evidence | None:
        return None

    def pushes(self, X: Matrix, decided: Decided, typical: Matrix) -> tuple[Ints, Floats] | None:
        """For each row, the columns that moved its answer most by differing from the `typical` row."""
        return None


class Learner(Protocol):
    """A kind of model: its candidates, and how they are fitted and read back."""

    kinds: ClassVar[tuple[str, ...]]  # of its models
    gives_probabilities: ClassVar[bool] = False  # whether its scores need no calibration

    def __init__(self, choices: Choices) -> None: ...

    def candidates(self, scope: Scope) -> list[Params]:
        """The settings to try, the simplest first: that order settles equal scores."""

    def fit(
        self, training: TrainingSet, chain: Sequence[Params], use: Use
    ) -> Iterator[Model | ConvergenceError]:
        """A model, or the reason why there is none, for each of some candidates that share their work."""

    @classmethod
    def restore(cls, stored: StoredModel) -> Model:
        """Raises ValueError if the file is inconsistent."""

    def code(self, model: Model, training: TrainingSet, tested: Matrix, locate: Locate) -> EstimatorCode:
        """A scikit-learn estimator that gives the model's answers for the `tested` rows."""

    def family(self, params: Params) -> str:
        """The line of a comparison's ranking that a candidate belongs to."""
        return self.kinds[0]

    def metric(self, params: Params) -> str:
        """The distance that a scale should be learned for: euclidean or manhattan."""
        return "euclidean"

    def shared_work(self, params: Params) -> Params:
        """Candidates that are equal in this are fitted together."""
        return params

    def fitting_order(self, params: Params) -> float:
        """Candidates that are fitted together come in this order."""
        return 0

    def listing_order(self, params: Params) -> float:
        """A search lists its candidates by this, and otherwise the simplest first."""
        return float("inf")

    def ranges(self) -> Mapping[str, float | None]:
        """The numeric options whose best value may lie outside the range, each with its least value."""
        return {}

    def nearby(self, params: Params, scope: Scope) -> Mapping[str, Sequence[Any]]:
        """For each option that the user left open, the values next to this candidate's, for a race to try."""
        return {}

    def idle_options(self) -> Iterator[tuple[str, str]]:
        """Each given option that would change nothing, and a phrase that says why."""
        return iter(())

    def cost(self, params: Params, n_rows: int, scope: Scope) -> Cost:
        """Of one fit on `n_rows` rows with its predictions, roughly."""
        return Cost()

    def outside_code(self) -> list[bytes]:
        """The user's own code that its fits run."""
        return []

    def fingerprint(self, params: Params, sample: Callable[[], Matrix]) -> str:
        """Changes when that code, or a file that it imports, would give this candidate another score."""
        return ""


def grid(**axes: Sequence[Any]) -> list[Params]:
    return [dict(zip(axes, values)) for values in product(*axes.values())]


def values_per_row(X: Matrix) -> float:
    """The columns of a dense matrix, or the mean number of values in a row of a sparse one."""
    return X.size / max(1, X.shape[0])


def require(condition: object) -> None:
    if not condition:
        raise ValueError("inconsistent model file")
