"""Threads that share a fixed number of cores, however deeply their loops are nested."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from mlcli.blas import hold_new_blas as hold_new_blas
from mlcli.blas import serial_blas

Item = TypeVar("Item")
Out = TypeVar("Out")
Other = TypeVar("Other")

_MOST_THREADS_PER_CORE = 4  # more would only cost memory

# Held for an import that a thread may be first to reach. Numba, SciPy and scikit-learn import their own parts
# in circles, so a second thread that enters by another part can find half a module.
IMPORT_LOCK = threading.RLock()


class Cancelled(BaseException):
    """Unwinds work whose result is no longer wanted."""


@dataclass
class _Team:
    jobs: int
    uses_blas: bool
    busy: int = 1
    lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def size(self) -> int:
        if self.jobs < 0:
            return max(1, all_cores() + 1 + self.jobs)
        return min(self.jobs, _MOST_THREADS_PER_CORE * all_cores())

    def borrow(self, wanted: int) -> int:
        with self.lock:
            granted = max(0, min(wanted, self.size - self.busy)) if wanted else 0
            self.busy += granted
            return granted

    def give(self, cores: int) -> None:
        with self.lock:
            self.busy -= cores

    def limiting_blas(self) -> AbstractContextManager[None]:
        return serial_blas() if self.uses_blas else nullcontext()

    @contextmanager
    def lending(self) -> Iterator[None]:
        """While this thread only waits, loops inside the others may use its core."""
        self.give(1)
        try:
            yield
        finally:
            self.give(-1)


_team: ContextVar[_Team | None] = ContextVar("team", default=None)
_reasons_to_stop: ContextVar[tuple[Callable[[], bool], ...]] = ContextVar("reasons_to_stop", default=())


def all_cores() -> int:
    """The cores that this process may use, within its affinity and its container's CPU quota."""
    from joblib import cpu_count

    return int(cpu_count())


@contextmanager
def cores(jobs: int | None = None, uses_blas: bool = True) -> Iterator[_Team]:
    """Let the work inside use `jobs` cores, unless an outer call has set that.

    None and -1 mean all of them, -2 all but one, and so on. Meanwhile BLAS is held to one thread.
    """
    if team := _team.get():
        yield team
        return
    team = _Team(jobs or -1, uses_blas)
    token = _team.set(team)
    try:
        with team.limiting_blas():
            yield team
    finally:
        _team.reset(token)


@contextmanager
def cancelled_when(condition: Callable[[], bool]) -> Iterator[None]:
    """Once `condition` holds, `stop_if_cancelled` raises in the work inside, on all of its threads."""
    token = _reasons_to_stop.set((*_reasons_to_stop.get(), condition))
    try:
        yield
    finally:
        _reasons_to_stop.reset(token)


def stop_if_cancelled() -> None:
    for condition in _reasons_to_stop.get():
        if condition():
            raise Cancelled


def parallel_map(function: Callable[[Item], Out], items: Sequence[Item]) -> list[Out]:
    """`[function(item) for item in items]` on this thread and on whichever cores are idle.

    Items start in order. A failure cancels the later items, and the earliest failure is raised, as it
    would be on one core.
    """
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    failures: list[tuple[int, BaseException]] = []
    helpers: list[threading.Thread] = []

    def attempt(index: int) -> None:
        try:
            with cancelled_when(lambda: bool(failures) and any(at < index for at, _ in failures)):
                stop_if_cancelled()
                results[index] = function(items[index])
        except KeyboardInterrupt:
            raise
        except BaseException as failure:
            failures.append((index, failure))

    def help_out() -> None:
        try:
            with team.limiting_blas():
                while not failures and (index := next(waiting, None)) is not None:
                    attempt(index)
        except BaseException as failure:
            failures.append((-1, failure))
        finally:
            team.give(1)

    with cores() as team:
        try:
            while not failures and (index := next(waiting, None)) is not None:
                # Asked at every item, because cores fall idle as outer loops drain.
                helpers += [_start(help_out) for _ in range(team.borrow(len(items) - index - 1))]
                attempt(index)
            with team.lending():
                for helper in helpers:
                    _wait(helper)
        except BaseException as interruption:  # Ctrl-C does not wait for the helpers
            failures.append((-1, interruption))
            raise
    if failures:
        raise min(failures, key=lambda failure: failure[0])[1]
    return results


def together(first: Callable[[], Out], second: Callable[[], Other]) -> tuple[Out, Other]:
    """`first` runs on this thread, and `second` on an idle core or else afterwards."""
    works: list[Callable[[], Any]] = [first, second]
    one, other = parallel_map(lambda work: work(), works)
    return one, other


def interruptible(function: Callable[[], Out], tick: Callable[[], None] = lambda: None) -> Out:
    """Run `function` on another thread, so that Ctrl-C works even while it is in compiled code."""
    results: list[Out] = []
    failures: list[BaseException] = []
    abandoned = threading.Event()

    def work() -> None:
        try:
            with cancelled_when(abandoned.is_set):
                results.append(function())
        except BaseException as failure:
            failures.append(failure)

    try:
        _wait(_start(work), tick)
    finally:
        abandoned.set()
    if failures:
        raise failures[0]
    return results[0]


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=copy_context().run, args=(work,), daemon=True)
    thread.start()
    return thread


def _wait(thread: threading.Thread, tick: Callable[[], None] = lambda: None) -> None:
    # Short waits, because an endless one ignores Ctrl-C on Windows.
    while thread.is_alive():
        thread.join(0.1)
        tick()


def spans(total: int, step: int) -> list[slice]:
    """Consecutive slices that cover `range(total)`, each of at most `step` items but at least one."""
    step = max(1, step)
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]
