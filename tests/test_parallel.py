import ast
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from threadpoolctl import ThreadpoolController

from mlcli import blas
from mlcli.parallel import (
    Cancelled,
    cancelled_when,
    cores,
    hold_new_blas,
    interruptible,
    parallel_map,
    spans,
    stop_if_cancelled,
    together,
)


def until_cancelled():
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        stop_if_cancelled()
        time.sleep(0.001)
    pytest.fail("This work was never cancelled.")


def blas_threads():
    return {library["num_threads"] for library in ThreadpoolController().select(user_api="blas").info()}


@pytest.mark.parametrize("total", [0, 1, 7, 8])
@pytest.mark.parametrize("step", [-1, 0, 1, 4, 100])
def test_spans_cover_every_item_once_and_none_is_empty(total, step):
    parts = [list(range(total))[part] for part in spans(total, step)]
    assert [item for part in parts for item in part] == list(range(total))
    assert all(1 <= len(part) <= max(1, step) for part in parts)


@pytest.mark.parametrize("jobs", [1, 3])
def test_nested_loops_keep_their_order_and_share_the_cores(jobs):
    running, peaks = set(), []

    def leaf(item):
        running.add(item)
        time.sleep(0.002)
        peaks.append(len(running))
        running.remove(item)
        return item

    with cores(jobs):
        results = parallel_map(lambda row: parallel_map(leaf, range(row * 5, row * 5 + 5)), range(6))
    assert results == [list(range(row * 5, row * 5 + 5)) for row in range(6)]
    assert 1 + (jobs > 1) <= max(peaks) <= jobs


def test_the_earliest_failure_is_raised_even_if_it_comes_last():
    later_failed = threading.Event()

    def fail(item):
        if item == 0:
            later_failed.wait(20)
            time.sleep(0.02)
        later_failed.set()
        raise ValueError(item)

    with cores(2), pytest.raises(ValueError, match="0"):
        parallel_map(fail, range(2))


def test_a_failure_cancels_later_items_and_gives_the_cores_back():
    started, ended, both = [], [], threading.Barrier(2, timeout=20)

    def work(item):
        started.append(item)
        both.wait()
        if item == 0:
            raise KeyError(item)
        try:
            parallel_map(lambda _: until_cancelled(), [0])
        except Cancelled:
            ended.append(item)
            raise

    with cores(2):
        with pytest.raises(KeyError):
            parallel_map(work, range(50))
        assert (sorted(started), ended) == ([0, 1], [1])
        assert sorted(parallel_map(lambda _: both.wait(), range(2))) == [0, 1]


def test_cancelled_work_never_returns_a_part_of_its_results():
    seen = []
    with cores(1), cancelled_when(lambda: len(seen) == 3), pytest.raises(Cancelled):
        parallel_map(seen.append, range(10))
    assert seen == [0, 1, 2]


@pytest.mark.parametrize("through", ["parallel_map", "interruptible"])
def test_ctrl_c_cancels_the_other_threads(through):
    started, cancelled = threading.Event(), threading.Event()

    def interrupt():
        started.wait(20)
        raise KeyboardInterrupt

    def linger():
        started.set()
        with pytest.raises(Cancelled):
            until_cancelled()
        cancelled.set()

    with cores(2), pytest.raises(KeyboardInterrupt):
        if through == "parallel_map":
            parallel_map(lambda step: step(), [interrupt, linger])
        else:
            interruptible(linger, interrupt)
    assert cancelled.wait(20)


@pytest.mark.parametrize(("jobs", "expected"), [(None, 6), (-1, 6), (-2, 5), (-9, 1), (3, 3), (999, 24)])
def test_jobs_are_counted_as_joblib_counts_them(monkeypatch, jobs, expected):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    with cores(jobs) as team:
        assert team.size == expected


def test_blas_gets_its_threads_back_when_the_first_user_leaves_first():
    hold_new_blas()
    before, first, second = blas_threads(), cores(), cores()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(second.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert other.submit(blas_threads).result() <= {1}
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == one.submit(blas_threads).result() == before


def test_a_limit_that_is_per_thread_is_set_on_every_thread(monkeypatch):
    class LikeMkl(threading.local):
        threads = 8

        def limit(self, limits):
            self.threads = limits
            return self

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self.threads = 8

    mkl, both = LikeMkl(), threading.Barrier(2, timeout=20)
    monkeypatch.setattr(blas._keeper, "libraries", mkl)
    with cores(2):
        assert parallel_map(lambda _: (both.wait(), mkl.threads)[1], range(2)) == [1, 1]
    assert mkl.threads == 8


def test_a_blas_that_is_loaded_during_the_work_is_held_and_released_too():
    script = """
import numpy, threadpoolctl
from mlcli.parallel import cores, hold_new_blas, parallel_map, together
threads = lambda: {each["num_threads"] for each in threadpoolctl.threadpool_info()}
before = threads()
with cores(2):
    import scipy.linalg
    parallel_map(lambda _: hold_new_blas(), range(4))
    assert threads() <= {1}
assert threads() == before
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=60, check=False).returncode == 0


@pytest.mark.parametrize("jobs", [1, 2])
def test_two_works_share_the_cores_and_the_first_stays_on_this_thread(jobs):
    with cores(jobs):
        first, second = together(threading.get_ident, threading.get_ident)
    assert first == threading.get_ident() and (second == first) == (jobs == 1)


def test_learners_import_late_only_under_the_lock(root):
    """Folds are fitted on several threads, and any of them may be the first to need a library."""
    locked, unlocked = set(), []
    for path in (root / "mlcli" / "learners").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.With) and ast.unparse(node.items[0]) == "IMPORT_LOCK":
                locked.update(node.body)
            elif isinstance(node, ast.Import | ast.ImportFrom) and node.col_offset and node not in locked:
                unlocked.append(f"{path.name}:{node.lineno}")
    assert locked and not unlocked
