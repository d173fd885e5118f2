"""Progress that the work records and an interface may read from another thread."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass(eq=False)
class Stage:
    """`total` steps of work. A stage opened inside it counts as part of one step."""

    label: str
    total: float = 1
    is_aside: bool = False  # whether it runs beside the main work, which is then shown first
    done: float = 0
    started: float = field(default_factory=time.monotonic)
    inner: list["Stage"] = field(default_factory=list)

    def advance(self, steps: float = 1) -> None:
        self.done += steps

    @property
    def fraction(self) -> float:
        under_way = sum(part.fraction for part in self.inner.copy())
        return min(1.0, (self.done + under_way) / (self.total or 1))


@dataclass
class Watch:
    """The open stages, the notices not yet shown, and what a search has scored so far."""

    stages: list[Stage] = field(default_factory=list)
    notices: deque[str] = field(default_factory=deque)
    scored: dict[str, list[float]] = field(default_factory=dict)


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)
_stage: ContextVar[Stage | None] = ContextVar("stage", default=None)


@contextmanager
def watching() -> Iterator[Watch]:
    watch = Watch()
    token = _watch.set(watch)
    try:
        yield watch
    finally:
        _watch.reset(token)


def current_watch() -> Watch:
    """The interface's watch, or one that nobody reads."""
    return _watch.get() or Watch()


@contextmanager
def stage(label: str, total: float = 1, is_aside: bool = False) -> Iterator[Stage]:
    parent, opened = _stage.get(), Stage(label, total, is_aside)
    siblings = parent.inner if parent else current_watch().stages
    siblings.append(opened)
    token = _stage.set(opened)
    try:
        yield opened
    finally:
        _stage.reset(token)
        siblings.remove(opened)


def notice(text: str) -> None:
    """Say something now, without waiting for the report."""
    current_watch().notices.append(text)
