"""Scoring candidates on folds: in parallel, resumably, and until a deadline."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, MutableMapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import inf
from time import monotonic as now

from mlcli import progress
from mlcli.errors import ConvergenceError, MlcliError
from mlcli.experiment.executors import Executor
from mlcli.experiment.splitters.splitter import Split
from mlcli.experiment.trainer import Candidate, Trainer
from mlcli.learners.learner import Use
from mlcli.messages import count, describe_params
from mlcli.tasks.assessment import value_of

_FINGERPRINT_ROWS = 50


@dataclass(frozen=True)
class Failure:
    message: str
    is_unconverged: bool


@dataclass(frozen=True)
class FoldScore:
    """A candidate's score on one fold. The value is None if it failed, or if these rows cannot give it."""

    value: float | None
    failure: Failure | None = None


@dataclass(frozen=True)
class Outcome:
    scores: list[FoldScore]  # one for each candidate of the job
    seconds: float
    fingerprint: str


Checkpoint = MutableMapping[str, Outcome]


@dataclass(frozen=True)
class Job:
    """Candidates that share their work, on one fold. Its outcome is the same wherever it runs."""

    fold: Split
    chain: list[Candidate]
    use: Use

    @property
    def key(self) -> str:
        settings = repr((self.chain, self.use)).encode()
        return hashlib.sha256(settings + self.fold[0].tobytes() + b"/" + self.fold[1].tobytes()).hexdigest()


@dataclass
class Scorer:
    trainer: Trainer
    executor: Executor
    checkpoint: Checkpoint
    saved: Collection[str]  # the keys that an earlier run left in the checkpoint
    deadline: float = inf
    seconds: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by family
    n_resumed: int = 0

    def family(self, candidate: Candidate) -> str:
        return self.trainer.learners[candidate.learner].family(candidate.params)

    def chain_of(self, candidate: Candidate) -> str:
        """The same for candidates that share their work."""
        shared = self.trainer.learners[candidate.learner].shared_work(candidate.params)
        return repr((candidate.learner, shared, candidate.steps))

    def score(
        self, candidates: Sequence[Candidate], folds: Sequence[Split], use: Use
    ) -> list[list[FoldScore]]:
        """Each candidate's scores, fold by fold, up to the first fold that the deadline cut off."""
        chains: dict[str, list[Candidate]] = {}
        for candidate in candidates:
            chains.setdefault(self.chain_of(candidate), []).append(candidate)
        for chain in chains.values():
            chain.sort(key=lambda each: self.trainer.learners[each.learner].fitting_order(each.params))
        # The first chain after each preprocessing learns it. The others would wait, so they come later.
        spread = firsts_ahead(chains.values(), self.trainer.recipe)
        order = list(product(spread, range(len(folds))))
        # Chain by chain, Ctrl-C shows whole scores. Fold by fold, a deadline leaves comparable ones.
        if self.deadline < inf:
            order.sort(key=lambda place: place[1])
        jobs = [Job(folds[at], chain, use) for chain, at in order]
        scores: dict[str, list[FoldScore]] = {candidate.key: [] for candidate in candidates}
        for number, outcome in sorted(self._run(jobs).items()):
            chain, at = order[number]
            self.seconds[self.family(chain[0])] += outcome.seconds
            for candidate, score in zip(chain, outcome.scores):
                if len(scores[candidate.key]) == at:
                    scores[candidate.key].append(score)
        return [scores[candidate.key] for candidate in candidates]

    def _run(self, jobs: list[Job]) -> dict[int, Outcome]:
        keys, so_far = [job.key for job in jobs], progress.current_watch().scored
        outcomes: dict[int, Outcome] = {}

        def keep(at: int, outcome: Outcome) -> None:
            outcomes[at] = outcome
            for candidate, score in zip(jobs[at].chain, outcome.scores):
                if score.value is not None:
                    so_far.setdefault(describe_params(candidate.settings), []).append(score.value)

        def finish(number: int, outcome: Outcome) -> None:
            self.checkpoint[keys[waiting[number]]] = outcome
            keep(waiting[number], outcome)
            stage.advance()

        for at, key in enumerate(keys):
            if key in self.saved and self.checkpoint[key].fingerprint == _fingerprint(self.trainer, jobs[at]):
                keep(at, self.checkpoint[key])
        if outcomes and not self.n_resumed:
            progress.notice(resumed_text(len(outcomes)))
        self.n_resumed += len(outcomes)
        waiting = [at for at in range(len(jobs)) if at not in outcomes]
        stop = None if self.deadline == inf else lambda: now() >= self.deadline
        with progress.stage("Searching", len(waiting)) as stage:
            self.executor.run(_score_job, [jobs[at] for at in waiting], finish, stop)
        return dict(outcomes)


def firsts_ahead(
    chains: Collection[list[Candidate]], kind_of: Callable[[Candidate], Hashable]
) -> list[list[Candidate]]:
    """The first chain of each kind, and then the others. Both parts keep their order."""
    firsts = {kind_of(chain[0]): chain for chain in reversed(list(chains))}
    return sorted(chains, key=lambda chain: firsts[kind_of(chain[0])] is not chain)


def deadline_in(seconds: float) -> float:
    return now() + seconds


def resumed_text(n_jobs: int) -> str:
    return f"Resuming an interrupted search: {count(n_jobs, 'task')} already done."


def _score_job(trainer: Trainer, job: Job) -> Outcome:
    started, (train, test) = now(), job.fold
    scores, X = list[FoldScore](), None
    try:
        for predictor in trainer.train_chain(train, job.chain, job.use):
            if isinstance(predictor, ConvergenceError):
                scores.append(FoldScore(None, Failure(str(predictor), is_unconverged=True)))
                continue
            X = trainer.transform(predictor.preprocessor, test) if X is None else X
            prediction = predictor.decoder.interpret(predictor.model.decide(X))
            scores.append(FoldScore(value_of(trainer.task, trainer.data.target[test], prediction)))
    except MlcliError as error:
        failure = Failure(str(error), isinstance(error, ConvergenceError))
        scores += [FoldScore(None, failure)] * (len(job.chain) - len(scores))
    return Outcome(scores, now() - started, _fingerprint(trainer, job))


def _fingerprint(trainer: Trainer, job: Job) -> str:
    first, rows = job.chain[0], job.fold[0]
    try:
        learner = trainer.learners[first.learner]
        return learner.fingerprint(
            first.params,
            lambda: trainer.prepare(rows, trainer.recipe(first, job.use.is_hasty))[1][:_FINGERPRINT_ROWS],
        )
    except MlcliError as error:
        return str(error)
