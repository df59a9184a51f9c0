"""Keeps NumPy's threads from competing with ours."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

# The limit is the whole process's, so the first caller sets it and the last restores it.
_LOCK, _LIMIT, _callers = Lock(), ExitStack(), 0
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small factorisations. After any work, BLAS threads spin on their cores for 0.1 s."""
    global _callers
    with _LOCK:
        if not _callers:
            _LIMIT.enter_context(_controller().limit(limits=1, user_api="blas"))
        _callers += 1
    try:
        yield
    finally:
        with _LOCK:
            _callers -= 1
            if not _callers:
                _LIMIT.close()
