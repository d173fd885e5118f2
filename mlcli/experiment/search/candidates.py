"""The candidates that a search starts with: each learner's settings, after each way to preprocess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from mlcli.arrays import Ints, is_sparse
from mlcli.experiment.splitters.splitter import Split
from mlcli.experiment.trainer import Candidate, Trainer
from mlcli.learners.learner import Params, Scope, grid
from mlcli.learners.preprocessing import Recipe
from mlcli.options.experiment import Experiment

_PREPROCESSING_OPTIONS = ("select", "pca")
# A sample is enough to centre the range of gamma in a search, and to judge the cost of a single fit.
_SEARCH_SAMPLE_ROWS, _COST_SAMPLE_ROWS = 1_000, 50

# When a comparison adds preprocessing of its own.
_LEARNING_FROM_ROWS = 50
_SPARSE_BELOW_DENSITY = 0.1
_WIDE_FROM_FEATURES = 50
_WIDE_BELOW_ROWS_PER_FEATURE = 10
_SELECTED_FEATURES = (10, 30, 100)
_SELECTED_SPARSE_FEATURES = (100, 1_000)  # each is zero in most rows, so a model needs more of them
_PCA_FROM_NUMBERS = 100
_COMPONENTS = 30
_ROWS_PER_COMPONENT = 4


@dataclass(frozen=True)
class Lineup:
    candidates: list[Candidate]  # the simplest first
    scope: Scope
    is_race: bool


def line_up(
    experiment: Experiment, trainer: Trainer, rows: Ints, folds: Sequence[Split], n_rounds: int
) -> Lineup:
    given, is_comparison = experiment.grid, experiment.preset.is_comparison
    smallest_set = min([rows, *(train for train, _ in folds)], key=len)
    fewest_rows = len(smallest_set)
    n_classes = trainer.task.encode(trainer.data.target, rows)[1].n_classes
    is_tuned = experiment.searching.tune or is_comparison
    step = len(rows) // (_SEARCH_SAMPLE_ROWS if is_tuned else _COST_SAMPLE_ROWS) + 1
    is_fold = bool(folds) or n_rounds > 1

    def scope_after(steps: Params) -> Scope:
        recipe = replace(Recipe(trainer.scale), **steps)
        if is_learned := recipe.scale == "learned":
            recipe = replace(recipe, scale="standard")
        if steps.get("pca", 0) > fewest_rows:
            trainer.prepare(smallest_set, recipe)  # it refuses, and names a value that every fold allows
        if recipe.select or recipe.pca or "text" in trainer.kinds:  # these need all the rows
            sample = trainer.prepare(rows, recipe)[1][::step]
        else:
            sample = trainer.prepare(rows[::step], recipe)[1]
        balances = trainer.task.balances_classes
        return Scope(sample, fewest_rows, is_fold, n_classes, balances, has_learned_scale=is_learned)

    def listed(steps: Params, scope: Scope) -> list[Candidate]:
        learners = trainer.learners.items()
        return [
            Candidate(name, params, steps)
            for name, learner in learners
            for params in learner.candidates(scope)
        ]

    asked = grid(**{name: sorted(given[name]) for name in _PREPROCESSING_OPTIONS if name in given})
    candidates = []
    for steps in asked:
        scope = scope_after(steps)
        candidates += listed(steps, scope)
    is_open = is_comparison and any(
        trainer.learners[each.learner].nearby(each.params, scope) for each in candidates
    )
    if is_open:
        for steps in _extra_steps(trainer, experiment.given, asked, fewest_rows):
            candidates += listed(steps, replace(scope_after(steps), is_extra=True))
    # Several kernels only name the families. Several values of any other option are a grid of the user's.
    has_grid = any(len(values) > 1 for name, values in given.items() if name != "kernel")
    return Lineup(candidates, scope, is_race=is_open and not has_grid)


def _extra_steps(
    trainer: Trainer, given: Mapping[str, Any], asked: list[Params], n_rows: int
) -> list[Params]:
    """The preprocessing that the table's shape calls for, where the user has not settled it."""
    values, kinds = trainer.data.inputs.values, trainer.kinds
    is_sparse_file = is_sparse(values) and values.nnz < _SPARSE_BELOW_DENSITY * values.shape[0] * len(kinds)
    # One weight changes nothing for a single text, and thousands of sparse columns would mostly share one.
    can_learn = n_rows >= _LEARNING_FROM_ROWS and kinds != ("text",) and not is_sparse_file
    extras = [steps | {"scale": "learned"} for steps in asked if can_learn and "scale" not in given]
    if asked != [{}] or "text" in kinds:
        return extras
    if len(kinds) >= max(_WIDE_FROM_FEATURES, n_rows / _WIDE_BELOW_ROWS_PER_FEATURE):
        sizes = _SELECTED_SPARSE_FEATURES if is_sparse_file else _SELECTED_FEATURES
        extras += [{"select": size} for size in sizes if 2 * size <= len(kinds)]
    n_components = min(_COMPONENTS, n_rows // _ROWS_PER_COMPONENT)
    if kinds.count("number") >= _PCA_FROM_NUMBERS and n_components > 1 and not is_sparse_file:
        extras.append({"pca": n_components})
    return extras
