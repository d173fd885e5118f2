"""The work that the pipeline did. The result is summed up from it."""

from dataclasses import dataclass

from mlcli.arrays import Ints
from mlcli.experiment.predictor import Predictor
from mlcli.experiment.reference_fits import ReferenceFits
from mlcli.experiment.search.selection import Selection
from mlcli.experiment.sources import Sources
from mlcli.experiment.trainer import Trainer
from mlcli.experiment.trials import Trial
from mlcli.options.experiment import Experiment
from mlcli.tables.table import Table


@dataclass(frozen=True)
class FinalModel:
    """The one model that can be saved, with the rows that it learned from and the search that chose it."""

    predictor: Predictor
    train: Ints
    selection: Selection


@dataclass(frozen=True)
class Study:
    """There is one trial and one selection, or one for each fold of `--cv`."""

    experiment: Experiment
    sources: Sources
    trainer: Trainer
    selections: list[Selection]
    trials: list[Trial]
    baseline: list[Trial] | None  # of the command's second model
    final: FinalModel | None  # a cross-validation has none, unless it refits
    references: ReferenceFits | None = None  # of a comparison

    @property
    def table(self) -> Table:
        return self.sources.arrangement.table

    @property
    def first_repeat(self) -> list[Trial]:
        """The trials that test each row once."""
        return self.trials[: len(self.trials) // self.experiment.testing.repeats]

    @property
    def n_test_rows(self) -> int:
        return sum(len(trial.round.test) for trial in self.first_repeat)
