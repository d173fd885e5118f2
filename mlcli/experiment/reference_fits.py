"""Models of other families, fitted once on the same rows as a comparison's winner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlcli import progress
from mlcli.arrays import dense, is_sparse
from mlcli.experiment.rounds import Round
from mlcli.experiment.trainer import Trainer
from mlcli.learners.learner import TrainingSet
from mlcli.learners.preprocessing import Inputs, Preprocessor, Recipe, feature_relevance
from mlcli.messages import Note
from mlcli.options.experiment import Experiment
from mlcli.parallel import stop_if_cancelled
from mlcli.tasks.references import REFERENCES
from mlcli.tasks.task import Prediction

# Boosting's work is its trees per round, times columns, times rows. Ten million take about three seconds.
_MOST_WORK, _LEAST_WORK = 1e8, 1e7
_WORK_FOR_EACH_SECOND = 1e6  # of a time limit
_ROWS_FOR_SPLITTING = 8_000  # what finding a full tree's splits costs, counted in rows
_FULL_TREE_ROWS = 600
_COLUMNS_FOR_A_TREE = 30  # what any tree costs, counted in columns
_FEWEST_COLUMNS = 50  # with fewer of a wide table's columns it would be no fair reference
_MOST_SPARSE_COLUMNS = 500  # it needs them dense


@dataclass(frozen=True)
class ReferenceFits:
    predictions: dict[str, list[Prediction | None]]  # for each model and round; None if it was left out
    notes: list[Note]


def predict_references(experiment: Experiment, trainer: Trainer, rounds: Sequence[Round]) -> ReferenceFits:
    seconds = experiment.searching.time_limit or np.inf
    most_work = float(np.clip(seconds * _WORK_FOR_EACH_SECOND, _LEAST_WORK, _MOST_WORK)) / len(rounds)
    is_balanced = trainer.task.balances_classes or experiment.modelling.class_weight == ("balanced",)
    predictions: dict[str, list[Prediction | None]] = {name: [] for name in REFERENCES[trainer.task.name]}
    notes: dict[str, Note] = {}
    with progress.stage("Fitting the references", len(rounds), is_aside=True) as stage:
        for round in rounds:
            for name, prediction, note in _predict(trainer, round, is_balanced, most_work):
                predictions[name].append(prediction)
                notes |= {note["code"]: note} if note else {}
            stage.advance()
    return ReferenceFits(predictions, list(notes.values()))


def _predict(
    trainer: Trainer, round: Round, is_balanced: bool, most_work: float
) -> Iterator[tuple[str, Prediction | None, Note | None]]:
    """Both models see all features, standardised, whatever the winner was given."""
    rows, task, models = round.train, trainer.task, REFERENCES[trainer.task.name]
    target, decoder = task.encode(trainer.data.target, rows)
    inputs = trainer.data.inputs.take(rows)
    preprocessor = Preprocessor.fit(inputs, trainer.kinds, None, Recipe("standard"))
    X = preprocessor.transform(inputs)
    training = TrainingSet(X, target, decoder.n_classes, rows)
    new = preprocessor.transform(round.test.inputs)
    yield "linear", decoder.interpret(models["linear"](training, is_balanced, new)), None

    stop_if_cancelled()
    width, note = min(X.shape[1], _affordable_columns(training, most_work)), None
    if width < min(X.shape[1], _FEWEST_COLUMNS):
        text = "Gradient boosting is not shown as a reference, because it would take too long on this table."
        yield "boosting", None, Note(code="reference-left-out", text=text)
        return
    if width < X.shape[1]:
        wanted = task.as_matrix(trainer.data.target[rows])
        relevance = feature_relevance(Inputs(X), ["number"] * X.shape[1], wanted)
        columns = np.sort(np.argsort(-relevance, kind="stable")[:width])
        text = f"To save time, gradient boosting got only the {width:,} best of the {X.shape[1]:,} columns."
        X, new, note = X[:, columns], new[:, columns], Note(code="reference-columns", text=text)
    X, new = dense(X), dense(new)
    yield "boosting", decoder.interpret(models["boosting"](replace(training, X=X), is_balanced, new)), note


def _affordable_columns(training: TrainingSet, most_work: float) -> int:
    n_rows, n_classes = len(training.rows), training.n_classes or 1
    splitting = _ROWS_FOR_SPLITTING * min(1, n_rows / _FULL_TREE_ROWS)
    n_trees = n_classes if n_classes > 2 else 1
    width = int(most_work / (n_trees * (n_rows + splitting))) - _COLUMNS_FOR_A_TREE
    return min(width, _MOST_SPARSE_COLUMNS) if is_sparse(training.X) else width
