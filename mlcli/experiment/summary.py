"""From the work that the pipeline did to its one result."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from mlcli.experiment import cautions
from mlcli.experiment.data_summary import reading_notes, summarise_table, versions
from mlcli.experiment.importance import measure_importance
from mlcli.experiment.kernel_matrix import KernelMatrix
from mlcli.experiment.model_summary import summarise_model
from mlcli.experiment.plots import measure_plots
from mlcli.experiment.predictor import SavedModel
from mlcli.experiment.references import score_references
from mlcli.experiment.result import DataSummary, Neighbor, Query, Result, SplitChoice
from mlcli.experiment.script_plan import plan_script
from mlcli.experiment.study import Study
from mlcli.experiment.training_rows import TrainingRows
from mlcli.learners.kernel_check import check_kernel
from mlcli.messages import Note
from mlcli.tables.sheet import Texts
from mlcli.tasks.records import Comparison
from mlcli.tasks.task import Columns, Prediction, Task


def summarise(study: Study, read_seconds: float) -> Result:
    experiment, outputs, given = study.experiment, study.experiment.outputs, study.sources.given
    task = study.trainer.task.with_labels(given.unknown_labels if given else ())
    roles = {"baseline": study.baseline, "selected" if experiment.is_search else "requested": study.trials}
    models = [
        summarise_model(
            role, trials, study.trainer, task, study.table.schema.features, experiment.testing.repeats
        )
        for role, trials in roles.items()
        if trials
    ]
    data, matrix = _summarise_data(study), _kernel_matrix(study)
    kernel = (
        dict(check_kernel(matrix.kernel, matrix.X, "gamma" in study.trials[0].predictor.params))
        if matrix
        else None
    )
    references, reference_notes = score_references(study, task)
    wants_plots = bool(outputs.report or outputs.figures)
    importance, importance_notes = (
        measure_importance(study, task) if outputs.importance or wants_plots else (None, [])
    )
    plots, plot_notes = measure_plots(study, task) if wants_plots else (None, [])
    return Result(
        command=experiment.preset.name,
        task=task.name,
        settings=experiment.settings() | {"score": task.score.replace("_", "-")},
        versions=dict(versions()),
        data=data,
        labels=None if task.labels is None else list(task.labels),
        models=models,
        search=study.final.selection.search if study.final else None,
        comparison=_compare_with_baseline(study, task),
        references=references,
        importance=importance,
        kernel=kernel,
        queries=_queries(study) if experiment.testing.query else None,
        seconds=_seconds(study, read_seconds),
        notes=[
            *reading_notes(study.table),
            *(given.notes if given else ()),
            *study.sources.arrangement.notes,
            *cautions.about_data(study),
            *(cautions.about_kernel(kernel) if kernel else ()),
            *cautions.about_scores(study, task, models[-1], data.repeated_test_rows or 0),
            *_search_notes(study),
            *reference_notes,
            *importance_notes,
            *plot_notes,
        ],
        command_line=experiment.command_line(),
        saved=_saved_model(study),
        predictions=_tested_columns(study, task) if outputs.predictions else None,
        kernel_matrix=matrix,
        plots=plots,
        script=plan_script(study, task) if outputs.script else None,
    )


def _summarise_data(study: Study) -> DataSummary:
    first, given = study.trials[0], study.sources.given
    data = replace(
        summarise_table(study.table),
        split=study.sources.arrangement.choice,
        scaling=first.predictor.preprocessor.scaling,
        train_rows=len(first.round.train) if len(study.trials) == 1 else None,
    )
    if first.round.has_truth:
        is_repeated = np.concatenate([trial.round.is_repeated for trial in study.first_repeat])
        data = replace(data, test_rows=len(is_repeated), repeated_test_rows=int(is_repeated.sum()))
    if given and given.source:
        split = SplitChoice("file", None, "--test is given")
        data = replace(data, split=split, test_source=given.source.name, test_sha256=given.source.sha256())
    return data


def _kernel_matrix(study: Study) -> KernelMatrix | None:
    first = study.trials[0]
    if not study.experiment.preset.checks_kernel or (kernel := first.predictor.model.kernel()) is None:
        return None
    return KernelMatrix(
        kernel, study.trainer.prepare(first.round.train, study.trainer.recipe(first.candidate))[1]
    )


def _compare_with_baseline(study: Study, task: Task) -> Comparison | None:
    """Folds share their training rows, so a cross-validation gets no test."""
    if not study.baseline or len(study.trials) > 1:
        return None
    tested = study.trials[0].round
    return task.compare(
        tested.test.target, study.baseline[0].prediction, study.trials[0].prediction, tested.units
    )


def _queries(study: Study) -> list[Query]:
    trial, task = study.trials[0], study.trainer.task
    predictor, prediction = trial.predictor, trial.prediction
    X = predictor.preprocessor.transform(trial.round.test.inputs)
    evidence: Any = predictor.model.explain(X, predictor.decoder.undo(prediction))
    labels = _cells(task.prediction_columns(prediction)["prediction"])
    by_number = dict(zip(study.trainer.data.rows.tolist(), range(len(study.trainer.data))))
    queries = []
    for at, point in enumerate(study.experiment.testing.query):
        rows = evidence.rows[at].tolist()
        targets = _cells(task.show(study.trainer.data.target[[by_number[row] for row in rows]]))
        chances = np.asarray(prediction.scores)[at].tolist() if prediction.are_probabilities else None
        queries.append(
            Query(
                point, labels[at], chances, list(map(Neighbor, rows, targets, evidence.amounts[at].tolist()))
            )
        )
    return queries


def _cells(column: Any) -> list[Any]:
    return column.cells() if isinstance(column, Texts) else column.tolist()


def _seconds(study: Study, read_seconds: float) -> dict[str, float | None]:
    searches = [each.seconds for each in study.selections if each.seconds is not None]
    trials = {id(trial): trial for trial in (*study.trials, *(study.baseline or ()))}.values()
    return {
        "read": read_seconds,
        "search": sum(searches) if searches else None,
        "fit": sum(trial.fit_seconds for trial in trials),
        "predict": sum(trial.predict_seconds for trial in trials),
    }


def _search_notes(study: Study) -> Iterable[Note]:
    """The notes of the final search, and whether one inside a fold was resumed or cut short."""
    inner = (
        note for each in study.selections for note in each.notes if note["code"] in ("resumed", "time-limit")
    )
    final = study.final.selection.notes if study.final else []
    return [
        *{
            note["code"]: note for note in inner if note["code"] not in {each["code"] for each in final}
        }.values(),
        *final,
    ]


def _saved_model(study: Study) -> SavedModel | None:
    if (final := study.final) is None:
        return None
    found = study.sources.arrangement
    training_rows = TrainingRows.of(found.data, final.train, found.keys[final.train])
    saved = SavedModel(
        found.table.schema, study.trainer.task, final.predictor, training_rows, found.dependence(final.train)
    )
    return saved.without_unseen_categories()


def _tested_columns(study: Study, task: Task) -> Columns:
    """Each test row's number, truth and prediction, in the order of the file."""
    tests = [trial.round.test for trial in study.trials]
    n_folds = len(study.first_repeat)
    repeat, fold = np.divmod(np.repeat(np.arange(len(tests)), [len(test) for test in tests]), n_folds)
    rows = np.concatenate([test.rows for test in tests])
    order = np.lexsort((rows, repeat))
    truth = np.concatenate([test.target for test in tests])[order]
    prediction = Prediction.join([trial.prediction for trial in study.trials]).take(order)
    columns: Columns = {"row": rows[order], "truth": task.show(truth)} | task.prediction_columns(prediction)
    if n_folds > 1:
        columns["fold"] = fold[order] + 1
    if len(tests) > n_folds:
        columns["repeat"] = repeat[order] + 1
    return columns
