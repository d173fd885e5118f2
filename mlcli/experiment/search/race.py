"""The search of a comparison: a race, which spends its time on the candidates that can still win.

All candidates start on a sample of the rows, or on the first fold of a small table. After each heat only
the best go on, and they are the fewer the more held-out rows have been seen, as in successive halving.
A leader on the edge of its range brings in the values beyond it. No step looks at the clock, so the result
is the same on a fast machine and a slow one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np

from mlcli import progress
from mlcli.arrays import Ints
from mlcli.experiment.search.heats import Course, Heats
from mlcli.experiment.search.ranking import Standing, winner
from mlcli.experiment.search.scorer import firsts_ahead
from mlcli.experiment.splitters.splitter import Split
from mlcli.experiment.trainer import Candidate

# A chain is the candidates that share their work. This number over the held-out rows seen so far is how many
# chains go on. A larger one chose no better models in trials, and a third of it chose worse ones.
_CHAINS_TIMES_ROWS = 3_000
_FEWEST_CHAINS_AFTER_A_SAMPLE = 4  # a sample favours simple models, so it decides less
_FEWEST_CHAINS_AFTER_A_FOLD = 2  # and one fold alone never decides
_FEWEST_OF_A_CHAIN = 3
# Up to this size it is cheap to score the best of every family on all folds, which completes the ranking.
_COMPLETE_RANKING_ROWS = 2_000
# With fewer held-out rows the leader is mostly chance, and not worth refining.
_REFINING_FROM_ROWS = 400
_EARLY_LEADERS = 3  # one may be second only because its best values lie outside the first range
_TRYING_OUT_ROWS = 600
_MOST_REFINEMENTS = 2
# However rare a class is, the race must end with few candidates.
_LEAST_WORTH_OF_A_ROW = 0.25

Nearby = Callable[[Candidate], Mapping[str, Sequence[Any]]]


@dataclass(frozen=True)
class Race:
    heats: Heats
    nearby: Nearby  # for each option that is left open, the values next to a candidate's

    def run(self, candidates: Sequence[Candidate], samples: Sequence[Course], folds: Sequence[Split]) -> None:
        """The result is in `heats`."""
        keeps_families = sum(map(len, folds[0])) <= _COMPLETE_RANKING_ROWS
        with progress.stage("Searching", len(samples) + len(folds)) as stage:
            for sample in samples:
                self.heats.start(sample)
                standings = self._refine(self.heats.run(candidates, 1), _EARLY_LEADERS)
                n_chains = max(_FEWEST_CHAINS_AFTER_A_SAMPLE, self._n_chains(sample.splits[0][1]))
                candidates = self._survivors(standings, n_chains, keeps_families)
                stage.advance()

            self.heats.start(Course(folds, is_sample=False))
            n_done, is_refined = 0, False
            while n_done < len(folds):
                # Once nobody more would be dropped, the other folds run together, which suits many cores.
                is_settled = n_done > 1 and self._n_chains(_held_out(folds[:n_done])) == 1
                n_next = len(folds) if is_settled else n_done + 1
                standings, seen = self.heats.run(candidates, n_next), _held_out(folds[:n_next])
                if n_next == len(folds):
                    standings = self._refine(standings, n_leaders=1)
                elif len(seen) >= _REFINING_FROM_ROWS and not is_refined:
                    standings, is_refined = self._refine(standings, _EARLY_LEADERS), True
                n_chains = max(self._n_chains(seen), _FEWEST_CHAINS_AFTER_A_FOLD if n_next == 1 else 1)
                candidates = self._survivors(standings, n_chains, keeps_families)
                stage.advance(n_next - n_done)
                n_done = n_next
            self._replace_failed_finalists(len(folds))

    def _replace_failed_finalists(self, n_folds: int) -> None:
        """If the last candidates fail on a late fold, the best of the dropped ones comes back."""
        while all(each.failure for each in self.heats.finalists):
            reserves = [each for each in self.heats.others()[0] if not each.failure]
            if not reserves:
                return
            self.heats.run([min(reserves, key=lambda each: (-each.n_folds, each.loss)).candidate], n_folds)

    def _n_chains(self, seen: Ints) -> int:
        trainer, worth = self.heats.scorer.trainer, 1.0
        if trainer.task.balances_classes:
            # A balanced score is as uncertain as a plain one on this share of the rows.
            counts = np.unique(trainer.task.strata(trainer.data.target[seen]), return_counts=True)[1]
            worth = max(_LEAST_WORTH_OF_A_ROW, len(counts) ** 2 / (1 / counts).sum() / len(seen))
        return ceil(_CHAINS_TIMES_ROWS / (worth * len(seen)))

    def _survivors(self, standings: list[Standing], n_chains: int, keeps_families: bool) -> list[Candidate]:
        scorer = self.heats.scorer
        chains: dict[str, list[Candidate]] = {}
        champions: dict[str, Candidate] = {}
        for standing in sorted((each for each in standings if not each.failure), key=lambda each: each.loss):
            chains.setdefault(scorer.chain_of(standing.candidate), []).append(standing.candidate)
            champions.setdefault(scorer.family(standing.candidate), standing.candidate)
        # Near the top, each line's best chain goes first, because its second one says little that is new.
        ranked = firsts_ahead(list(chains.values())[: 2 * n_chains], self._line_of)
        n_each = max(_FEWEST_OF_A_CHAIN, ceil(n_chains / 2))
        kept = {each.key for chain in ranked[:n_chains] for each in chain[:n_each]}
        kept |= {each.key for each in champions.values() if keeps_families}
        survivors = [each.candidate for each in standings if each.candidate.key in kept or each.is_unjudged]
        return survivors or [each.candidate for each in standings]

    def _refine(self, standings: list[Standing], n_leaders: int) -> list[Standing]:
        n_splits, splits = len(standings[0].scores), self.heats.courses[-1].splits
        # On a large table a newcomer must first beat the leader on the first folds.
        n_first = 1 + int(np.searchsorted(np.cumsum([len(test) for _, test in splits]), _TRYING_OUT_ROWS))
        for _ in range(_MOST_REFINEMENTS):
            newcomers = self._newcomers(standings, n_leaders)
            if newcomers and n_first < n_splits:
                leader, *tried = self.heats.try_out([winner(standings).candidate, *newcomers], n_first)
                newcomers = [each.candidate for each in tried if each.loss < leader.loss]
            if not newcomers:
                break
            standings = self.heats.run([each.candidate for each in standings] + newcomers, n_splits)
        return standings

    def _newcomers(self, standings: list[Standing], n_leaders: int) -> list[Candidate]:
        """Candidates with the values next to a leader's that its line has not tried on this course."""
        chain_of, lines = self.heats.scorer.chain_of, dict[str, list[Candidate]]()
        for standing in sorted((each for each in standings if not each.failure), key=lambda each: each.loss):
            lines.setdefault(self._line_of(standing.candidate), []).append(standing.candidate)
        tried = [self.heats.entered[key] for key in self.heats.courses[-1].scores]
        newcomers = []
        for line, (leader, *others) in list(lines.items())[:n_leaders]:
            mates = [leader, *(each for each in others if chain_of(each) == chain_of(leader))]
            for name, values in self.nearby(leader).items():
                known = {each.params[name] for each in tried if self._line_of(each) == line}
                for value in [value for value in values if value not in known]:
                    moved = [replace(each, params=each.params | {name: value}) for each in mates]
                    # A new chain may prefer another of the values that it gets almost for free.
                    newcomers += moved[: 1 if chain_of(moved[0]) == chain_of(leader) else _FEWEST_OF_A_CHAIN]
        return newcomers

    def _line_of(self, candidate: Candidate) -> str:
        """A line is one family after one way to preprocess."""
        return repr((self.heats.scorer.family(candidate), candidate.steps))


def _held_out(folds: Sequence[Split]) -> Ints:
    return np.concatenate([test for _, test in folds])
