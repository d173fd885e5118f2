"""Where tasks run: on this machine's threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from mlcli.errors import InputError
from mlcli.experiment.training import Workload
from mlcli.parallel import parallel_map

Job = Callable[[Workload, Any], Any]
Done = Callable[[int, Any], None]


class Executor(Protocol):
    def run(self, job: Job, tasks: Sequence[Any], done: Done) -> None:
        """Call `done(index, job(workload, task))` for each task, in any order."""


@dataclass(frozen=True)
class Threads:
    workload: Workload

    def run(self, job: Job, tasks: Sequence[Any], done: Done) -> None:
        parallel_map(lambda index: done(index, job(self.workload, tasks[index])), range(len(tasks)))


@contextmanager
def open_executor(workload: Workload, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        yield Threads(workload)
        return
    try:
        from mlcli.experiment.cluster import connect
    except ImportError:
        raise InputError("--scheduler needs Dask. To add it, run: pip install distributed") from None
    with connect(workload, scheduler) as cluster:
        yield cluster
