"""Threads that share a fixed number of cores, however deeply their loops are nested."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Out = TypeVar("Out")


class Cancelled(BaseException):
    """Unwinds a helper thread whose job has already ended."""


@dataclass
class _Team:
    spare: int
    disbanded: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    def borrow(self, wanted: int) -> int:
        with self.lock:
            granted = max(0, min(wanted, self.spare))
            self.spare -= granted
            return granted

    def give(self, cores: int) -> None:
        with self.lock:
            self.spare += cores

    @contextmanager
    def lending(self) -> Iterator[None]:
        """While this thread only waits, loops inside the others may use its core."""
        self.give(1)
        yield
        self.give(-1)


class _SerialBlas:
    """Holds BLAS to one thread while any team works, so that sums never depend on the core count."""

    def __init__(self) -> None:
        self.lock, self.users, self.limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limit.close()


_team: ContextVar[_Team | None] = ContextVar("team", default=None)
_serial_blas = _SerialBlas()


@cache
def _thread_pools() -> Any:
    import numpy  # noqa: F401  (loads the BLAS that is to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def all_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def cores(jobs: int | None = None) -> Iterator[_Team]:
    """Let the work inside use `jobs` cores (None or -1: all), unless an outer call has set that."""
    if team := _team.get():
        yield team
        return
    team = _Team(spare=(min(jobs, 4 * all_cores()) if jobs and jobs > 0 else all_cores()) - 1)
    token = _team.set(team)
    try:
        with _serial_blas:
            yield team
    finally:
        team.disbanded = True
        _team.reset(token)


def stop_if_cancelled() -> None:
    if (team := _team.get()) and team.disbanded:
        raise Cancelled


def parallel_map(function: Callable[[Item], Out], items: Sequence[Item]) -> list[Out]:
    """`[function(item) for item in items]` on this thread and on whichever cores are idle."""
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    failures: list[BaseException] = []
    helpers: list[threading.Thread] = []

    def help_out() -> None:
        try:
            for index in waiting:
                if failures or team.disbanded:
                    break
                results[index] = function(items[index])
        except BaseException as failure:
            failures.append(failure)
        finally:
            team.give(1)

    with cores() as team:
        try:
            for index in waiting:
                # Asked at every item, because cores fall idle as outer loops drain.
                helpers += [_start(help_out) for _ in range(team.borrow(len(items) - index - 1))]
                stop_if_cancelled()
                if failures:
                    break
                results[index] = function(items[index])
        except BaseException as failure:
            failures.append(failure)
            raise
        with team.lending():
            for helper in helpers:
                _wait(helper)
        stop_if_cancelled()
    if failures:
        raise failures[0]
    return results


def interruptible(function: Callable[[], Out], tick: Callable[[], None] = lambda: None) -> Out:
    """Run `function` on another thread, so that Ctrl-C works even while it is in compiled code."""
    results: list[Out] = []
    failures: list[BaseException] = []

    def work() -> None:
        try:
            results.append(function())
        except BaseException as failure:
            failures.append(failure)

    _wait(_start(work), tick)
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
    """Consecutive slices of at most `step` that cover `range(total)`."""
    return [slice(start, min(start + step, total)) for start in range(0, total, max(1, step))]
