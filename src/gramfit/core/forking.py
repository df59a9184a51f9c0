"""An error in place of the wait without end that Polars can fall into in a forked process.

A fork copies Polars' thread pools without their threads. Much still works, and Polars doesn't say
which calls need a pool. So in such a process a call runs in a thread of its own and is watched.
"""

import contextvars
import functools
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from gramfit.core.errors import GramfitError

P = ParamSpec("P")
T = TypeVar("T")

_PATIENCE = 0.5  # seconds
_IDLE = 0.01  # a process that gets less than this share of a core is only waiting


def _note_fork() -> None:
    global _inherits_polars
    _inherits_polars = "polars" in sys.modules


def _is_forked_worker() -> bool:
    module = sys.modules.get("multiprocessing")
    return bool(module and module.parent_process() and module.get_start_method(True) == "fork")


_inherits_polars = "polars" in sys.modules and _is_forked_worker()  # if first imported there
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def watched(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a public function that may use Polars. Unless forked, it is simply called."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not _inherits_polars:
            return function(*args, **kwargs)
        return _watch(functools.partial(function, *args, **kwargs))

    return call


def _watch(work: Callable[[], T]) -> T:
    results: list[T] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:  # raised below, in the caller's thread
            errors.append(error)

    worker = _start(run)
    while worker.is_alive():
        if _stands_in_polars(worker) and _stands_in_polars(_start(_use_every_pool)):
            raise GramfitError(
                "Polars can't do this in a process that was forked after it had been used. Start "
                "workers with 'spawn', as in multiprocessing.get_context('spawn').Pool()."
            )
    if errors:
        raise errors.pop()
    return results[0]


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
    thread.start()
    return thread


def _stands_in_polars(thread: threading.Thread) -> bool:
    """Wait a little for the thread. Did it spend that time inside Polars, with nothing running?"""
    before = time.process_time()
    thread.join(_PATIENCE)
    frame = sys._current_frames().get(thread.ident or 0) if thread.is_alive() else None
    if frame is None or time.process_time() - before > _IDLE * _PATIENCE:
        return False
    return frame.f_globals.get("__name__", "").partition(".")[0] == "polars"


def _use_every_pool() -> None:
    """This ends if the pools have their threads, and the wait was only for a slow disk."""
    import polars as pl

    query = pl.scan_csv(b"a,b\n2,1\n1,2\n").sort("a", "b")
    query.collect(engine="streaming")
    query.collect(engine="in-memory")
