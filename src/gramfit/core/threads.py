"""The thread pool. Work is cut up without regard to it, so results never depend on its size."""

from __future__ import annotations

import os
import weakref
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import pairwise
from threading import Lock
from typing import Generic, TypeVar

from gramfit.core.errors import GramfitError

A = TypeVar("A")
T = TypeVar("T")

_LEAST_WORK = 2_000_000  # products: about 0.1 ms, which is above a task's own cost
_MOST_RANGES = 64


def thread_count() -> int:
    """NUMBA_NUM_THREADS, or else the processors that this process may use."""
    chosen = os.environ.get("NUMBA_NUM_THREADS", "").strip()
    if not chosen:
        return _processors()
    if not chosen.isdecimal() or int(chosen) < 1:
        raise GramfitError(f"NUMBA_NUM_THREADS is {chosen!r}. Set it to 1 or more, or unset it.")
    return int(chosen)


@cache
def _processors() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "gramfit-worker")


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_order(task: Callable[[A], T], items: Sequence[A], at_once: int = 1 << 30) -> Generator[T]:
    """`map` on the pool and the calling thread, with few results held at a time."""
    if len(items) <= 1 or at_once <= 1 or (threads := thread_count()) == 1:
        yield from map(task, items)
        return
    pool, queue = _pool(threads - 1), deque[_Job[T]]()
    try:
        for item in items:
            if len(queue) >= min(at_once, 3 * threads):
                yield _take_first(queue)
            queue.append(job := _Job(partial(task, item)))
            with suppress(RuntimeError):  # the main thread has ended, and the pool with it
                pool.submit(_run_if_wanted, weakref.ref(job))
        while queue:
            yield _take_first(queue)
    finally:
        for job in queue:
            job.claim.acquire(blocking=False)


class _Job(Generic[T]):
    """A call that is made by whichever thread comes to it first."""

    def __init__(self, call: Callable[[], T]) -> None:
        self.call, self.claim, self.future = call, Lock(), Future[T]()

    def run(self) -> None:
        if self.claim.acquire(blocking=False):
            try:
                self.future.set_result(self.call())
            except BaseException as error:  # it is raised in its turn, unless it is an interrupt
                self.future.set_exception(error)
                if not isinstance(error, Exception):
                    raise


def _run_if_wanted(reference: weakref.ref[_Job[T]]) -> None:
    """A busy pool's queue can grow long, so it must not keep finished jobs' rows alive."""
    if job := reference():
        job.run()


def _take_first(queue: deque[_Job[T]]) -> T:
    """Rather than wait for it, do the jobs that nobody has begun. So tasks may nest."""
    for job in queue:
        if queue[0].future.done():
            break
        job.run()
    return queue.popleft().future.result()


def row_ranges(rows: int, row_work: float, range_work: float = 0) -> list[tuple[int, int]]:
    """Cut rows into even ranges, each worth at least `range_work` products, and worth a task."""
    worth = int(rows * row_work / max(_LEAST_WORK, range_work))
    if worth < 2:
        return [(0, rows)]
    count = min(_MOST_RANGES, 1 << max(1, (worth.bit_length() - 1) // 2))  # about the square root
    return list(pairwise(rows * i // count for i in range(count + 1)))
