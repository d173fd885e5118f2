"""How a comparison's winner does against the reference models."""

from collections.abc import Iterator

from mlcli.experiment.result import Reference
from mlcli.experiment.study import Study
from mlcli.experiment.trials import Trial
from mlcli.messages import Note
from mlcli.tasks.assessment import leading_value, value_of
from mlcli.tasks.names import REFERENCE_TITLES, SIGNIFICANT, direction, score_title
from mlcli.tasks.task import Prediction, Task


def score_references(study: Study, task: Task) -> tuple[list[Reference] | None, list[Note]]:
    if (fits := study.references) is None:
        return None, []
    references = [_score(name, own, study, task) for name, own in fits.predictions.items()]
    return references, [*fits.notes, *_about_better(references, study.trials[0], task)]


def _score(name: str, predictions: list[Prediction | None], study: Study, task: Task) -> Reference:
    tests = [trial.round.tested(each) for trial, each in zip(study.trials, predictions) if each]
    if len(tests) < len(study.trials):
        return Reference(name, None, None)
    score, first = leading_value(task, tests, study.experiment.testing.repeats), tests[0]
    if len(tests) > 1:  # folds share their training rows, so a test would claim too much
        return Reference(name, score, None)
    comparison = task.compare(first.truth, study.trials[0].prediction, first.prediction, first.units)
    return Reference(name, score, comparison.p_value if comparison else None)


def _about_better(references: list[Reference], trial: Trial, task: Task) -> Iterator[Note]:
    own = value_of(task, trial.round.test.target, trial.prediction)
    # A threshold gives up some of the score on purpose.
    if own is None or trial.predictor.decoder.threshold is not None:
        return
    better = {
        each.model: each.score
        for each in references
        if each.score is not None and each.p_value is not None and each.p_value < SIGNIFICANT
        if direction(task.score) * (each.score - own) > 0
    }
    if better:
        name = max(better, key=lambda name: direction(task.score) * better[name])
        text = (
            f"{REFERENCE_TITLES[task.name][name]} is clearly better on these test rows, by "
            f"{score_title(task.score)}. mlcli cannot save that model; scikit-learn has it."
        )
        yield Note(code="reference-is-better", text=text)
