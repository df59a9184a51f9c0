"""The thread pool. Work is cut up without regard to it, so results never depend on its size."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from threading import current_thread
from typing import TypeVar

from numba import config

A = TypeVar("A")
T = TypeVar("T")

_LEAST_WORK = 4_000_000  # products: about half a millisecond, well above a task's own cost
_MOST_RANGES = 64
_NAME = "gramfit-worker"


def thread_count() -> int:
    """NUMBA_NUM_THREADS, or else the processors that this process may use."""
    return config.NUMBA_NUM_THREADS


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, _NAME)


if hasattr(os, "register_at_fork"):  # a child inherits the pool, but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


def in_order(task: Callable[[A], T], items: Sequence[A], at_once: int = 1 << 30) -> Iterator[T]:
    """`map` on the pool, with few results held at a time. Within a task, it is plain `map`."""
    threads = thread_count()
    if min(threads, len(items), at_once) <= 1 or current_thread().name.startswith(_NAME):
        yield from map(task, items)
        return
    running: deque[Future[T]] = deque()
    try:
        for item in items:
            if len(running) >= min(at_once, 2 * threads):
                yield running.popleft().result()
            running.append(_pool(threads).submit(task, item))
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def row_ranges(rows: int, row_work: float, range_work: float = 0) -> list[tuple[int, int]]:
    """Cut rows into even ranges, each worth at least `range_work` products, and worth a task."""
    worth = int(rows * row_work / max(_LEAST_WORK, range_work))
    if worth < 2:
        return [(0, rows)]
    count = min(_MOST_RANGES, 1 << worth.bit_length() - 1)
    return list(pairwise(rows * i // count for i in range(count + 1)))
