"""The one pipeline behind every training command."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mlcli.arrays import Ints
from mlcli.experiment.dataset import feature_kinds
from mlcli.experiment.executors import open_executor
from mlcli.experiment.kernel_matrix import check_matrix_size
from mlcli.experiment.reference_fits import predict_references
from mlcli.experiment.result import Result
from mlcli.experiment.rounds import Round, make_rounds
from mlcli.experiment.script_plan import check_script
from mlcli.experiment.search.scorer import Checkpoint
from mlcli.experiment.search.selection import Selector
from mlcli.experiment.sources import Sources
from mlcli.experiment.study import FinalModel, Study
from mlcli.experiment.summary import summarise
from mlcli.experiment.trainer import Trainer
from mlcli.experiment.trials import Trial, run_trials
from mlcli.learners.learner import Learner
from mlcli.options.experiment import Experiment
from mlcli.parallel import together
from mlcli.tasks.references import import_references
from mlcli.tasks.registry import task_of
from mlcli.tasks.task import Wishes


def run_experiment(
    experiment: Experiment,
    sources: Sources,
    learners: Mapping[str, Learner],
    checkpoint: Checkpoint,
    read_seconds: float,
) -> Result:
    """Split, select on the training rows, fit, and only then look at the test rows."""
    rounds = make_rounds(sources, experiment.testing)
    check_matrix_size(experiment.outputs.save_matrix, len(rounds[0].train))
    if experiment.outputs.script:
        check_script(sources)
    every_row = np.arange(len(sources.arrangement.data))
    trainer = _make_trainer(experiment, sources, learners, every_row if len(rounds) > 1 else rounds[0].train)

    study_models = partial(_study_models, experiment, sources, trainer, rounds, checkpoint)
    if not (experiment.preset.is_comparison and rounds[0].has_truth):
        return summarise(study_models(), read_seconds)
    # The references need nothing from the search, so they take a core beside it.
    import_references()
    study, references = together(study_models, partial(predict_references, experiment, trainer, rounds))
    return summarise(replace(study, references=references), read_seconds)


def _study_models(
    experiment: Experiment,
    sources: Sources,
    trainer: Trainer,
    rounds: Sequence[Round],
    checkpoint: Checkpoint,
) -> Study:
    with open_executor(trainer, experiment.computing.scheduler) as executor:
        selector = Selector(experiment, trainer, executor, checkpoint)
        selections = selector.select_each([each.train for each in rounds])
        chosen = [selection.candidate for selection in selections]
        trials = run_trials(trainer, executor, rounds, chosen)

        baseline: list[Trial] | None = None
        if settings := experiment.preset.baseline:
            others = [replace(each, params=each.params | dict(settings)) for each in chosen]
            baseline = trials if others == chosen else run_trials(trainer, executor, rounds, others)

        final = None if len(rounds) > 1 else FinalModel(trials[0].predictor, rounds[0].train, selections[0])
        if experiment.outputs.refit:
            every_row = np.arange(len(trainer.data))
            selection = final.selection if final else selector.select_each([every_row])[0]
            final = FinalModel(trainer.train(every_row, selection.candidate), every_row, selection)

    return Study(experiment, sources, trainer, selections, trials, baseline, final)


def _make_trainer(
    experiment: Experiment, sources: Sources, learners: Mapping[str, Learner], train: Ints
) -> Trainer:
    data, schema, deciding = sources.arrangement.data, sources.arrangement.table.schema, experiment.deciding
    wishes = Wishes(
        score=experiment.searching.score,
        scales_target=experiment.modelling.scale != "none",
        probability=deciding.probability,
        positive=deciding.positive,
        threshold=deciding.threshold,
        is_comparison=experiment.preset.is_comparison,
    )
    return Trainer(
        data,
        feature_kinds(schema.features),
        task_of(schema).of(schema.labels, data.target[train], wishes),
        learners,
        sources.arrangement.splitter,
        scale=experiment.modelling.scale,
        n_folds=experiment.searching.folds,
        seed=experiment.testing.seed,
    )
