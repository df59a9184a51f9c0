"""The thread pool. Work is cut up without regard to it, so results never depend on its size."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

from numba import config

A = TypeVar("A")
T = TypeVar("T")

_LEAST_WORK = 2_000_000  # products: about 0.1 ms, which is above a task's own cost
_MOST_RANGES = 64


def thread_count() -> int:
    """NUMBA_NUM_THREADS, or else the processors that this process may use."""
    return config.NUMBA_NUM_THREADS


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "gramfit-worker")


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_order(task: Callable[[A], T], items: Sequence[A], at_once: int = 1 << 30) -> Iterator[T]:
    """`map` on the pool and the calling thread, with few results held at a time."""
    threads = thread_count()
    if threads == 1 or len(items) <= 1 or at_once <= 1:
        yield from map(task, items)
        return
    pool, queue = _pool(threads - 1), deque[tuple[Future[T], A]]()
    try:
        for item in items:
            if len(queue) >= min(at_once, 3 * threads):
                yield _take_first(task, queue)
            try:
                queue.append((pool.submit(task, item), item))
            except RuntimeError:  # the main thread has ended, and the pool with it
                queue.append((Future(), item))
        while queue:
            yield _take_first(task, queue)
    finally:
        for future, _ in queue:
            future.cancel()


def _take_first(task: Callable[[A], T], queue: deque[tuple[Future[T], A]]) -> T:
    """Rather than wait for it, do the tasks that nobody has begun. So tasks may nest."""
    for at in range(len(queue)):
        future, item = queue[at]
        if queue[0][0].done():
            break
        if future.cancel():
            queue[at] = (own := Future[T]()), item
            try:
                own.set_result(task(item))
            except Exception as error:  # it is raised in its turn
                own.set_exception(error)
    return queue.popleft()[0].result()


def row_ranges(rows: int, row_work: float, range_work: float = 0) -> list[tuple[int, int]]:
    """Cut rows into even ranges, each worth at least `range_work` products, and worth a task."""
    worth = int(rows * row_work / max(_LEAST_WORK, range_work))
    if worth < 2:
        return [(0, rows)]
    count = min(_MOST_RANGES, 1 << max(1, (worth.bit_length() - 1) // 2))  # about the square root
    return list(pairwise(rows * i // count for i in range(count + 1)))
