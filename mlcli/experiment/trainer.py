"""Training a model on some rows of a table. Every step learns from those rows alone."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mlcli import progress
from mlcli.arrays import Ints, Matrix
from mlcli.errors import ConvergenceError, InputError
from mlcli.experiment.dataset import Dataset
from mlcli.experiment.memo import Memo
from mlcli.experiment.predictor import Predictor
from mlcli.experiment.splitters.splitter import Split, Splitter
from mlcli.learners.learner import Learner, Params, TrainingSet, Use
from mlcli.learners.preprocessing import Preprocessor, Recipe
from mlcli.parallel import parallel_map
from mlcli.tasks.task import Prediction, Target, Task

# The fits on one fold share its preprocessed rows. This many of their values are kept: about 64 MB.
_KEPT_VALUES = 2**23


@dataclass(frozen=True)
class Candidate:
    """A learner with its settings. `steps` are the preprocessing options that go with them."""

    learner: str
    params: Params
    steps: Params = field(default_factory=dict)

    @property
    def settings(self) -> Params:
        return self.params | self.steps

    @cached_property
    def key(self) -> str:
        return repr(self)


@dataclass(frozen=True)
class Trainer:
    """The table and the settings that every fit shares; a cluster gets it once. Rows index `data`."""

    data: Dataset
    kinds: tuple[str, ...]
    task: Task
    learners: Mapping[str, Learner]
    splitter: Splitter
    scale: str
    n_folds: int
    seed: int
    _preprocessors: Memo = field(default_factory=Memo)
    _matrices: Memo = field(default_factory=lambda: Memo(_KEPT_VALUES))

    def folds(self, rows: Ints) -> list[Split]:
        """The folds of a search or a calibration."""
        data = self.data.take(rows)
        folds = self.splitter.folds(data, self.task.strata(data.target), self.n_folds, self.seed)
        if not folds or not len(folds[0][0]):
            raise InputError(
                "The training rows cannot be divided into folds: they have too few rows, groups or times. "
                "Add rows, or use --split random."
            )
        # Nothing can be learned from one target value. If only one is left to score on, the fit says why.
        usable = [(train, test) for train, test in folds if np.ptp(data.target[train])]
        if usable and np.ptp(data.target[np.concatenate([test for _, test in usable])]):
            folds = usable
        return [(rows[train], rows[test]) for train, test in folds]

    def recipe(self, candidate: Candidate, is_hasty: bool = False) -> Recipe:
        recipe = replace(Recipe(self.scale), **candidate.steps)
        if recipe.scale != "learned":
            return recipe
        return replace(
            recipe, metric=self.learners[candidate.learner].metric(candidate.params), is_hasty=is_hasty
        )

    def prepare(self, rows: Ints, recipe: Recipe) -> tuple[Preprocessor, Matrix]:
        """The preprocessing that these rows teach, and the rows after it, which nobody may change."""
        preprocessor = self._preprocessor(rows, recipe)
        return preprocessor, self.transform(preprocessor, rows)

    def transform(self, preprocessor: Preprocessor, rows: Ints) -> Matrix:
        """`preprocessor` is one from `prepare`. It lives as long as its matrices, so `id` names it."""
        key = (id(preprocessor), _digest(rows))
        return self._matrices.get(key, lambda: preprocessor.transform(self.data.inputs.take(rows)))

    def forget(self) -> None:
        """Free the preprocessing learned so far. No fit may be running."""
        self._matrices.clear()
        self._preprocessors.clear()

    def _preprocessor(self, rows: Ints, recipe: Recipe) -> Preprocessor:
        def fit() -> Preprocessor:
            target = self.task.as_matrix(self.data.target[rows]) if recipe.needs_target else None
            return Preprocessor.fit(self.data.inputs.take(rows), self.kinds, target, recipe)

        return self._preprocessors.get((_digest(rows), recipe), fit)

    def train_chain(
        self, rows: Ints, chain: Sequence[Candidate], use: Use
    ) -> Iterator[Predictor | ConvergenceError]:
        """Plain models for candidates that share their work. They all have one preprocessor."""
        first = chain[0]
        target, decoder = self.task.encode(self.data.target, rows)
        preprocessor, X = self.prepare(rows, self.recipe(first, use.is_hasty))
        training = TrainingSet(X, target, decoder.n_classes, self.data.rows[rows])
        for model in self.learners[first.learner].fit(training, [each.params for each in chain], use):
            if isinstance(model, ConvergenceError):
                advice = " Or scale the features, with --scale standard." if self.scale == "none" else ""
                yield ConvergenceError(f"{model}{advice}")
            else:
                yield Predictor(preprocessor, model, decoder, first.steps)

    def train_plain(self, rows: Ints, candidate: Candidate, use: Use) -> Predictor:
        outcome = next(self.train_chain(rows, [candidate], use))
        if isinstance(outcome, ConvergenceError):
            raise outcome
        return outcome

    def train(self, rows: Ints, candidate: Candidate) -> Predictor:
        """A final model, with probabilities and a threshold if they are wanted."""
        predictor = self.train_plain(rows, candidate, Use())
        gives_probabilities = self.learners[candidate.learner].gives_probabilities
        unseen = (
            self._predict_unseen(rows, candidate)
            if self.task.needs_unseen_scores(gives_probabilities)
            else None
        )
        decoder = self.task.finish(predictor.decoder, predictor.model, gives_probabilities, unseen)
        return replace(predictor, decoder=decoder)

    def _predict_unseen(self, rows: Ints, candidate: Candidate) -> tuple[Target, Prediction]:
        """The truth of training rows, and each one's prediction by a model that did not see it."""

        def predict(fold: Split) -> Prediction:
            predictor = self.train_plain(fold[0], candidate, Use(is_final=False))
            stage.advance()
            return predictor.predict(self.data.inputs.take(fold[1]))

        folds = self.folds(rows)
        with progress.stage("Calibrating", len(folds)) as stage:
            prediction = Prediction.join(parallel_map(predict, folds))
        return self.data.target[np.concatenate([test for _, test in folds])], prediction


def _digest(rows: Ints) -> bytes:
    return hashlib.sha256(rows.tobytes()).digest()
