"""Keeps NumPy's threads from competing with ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from threadpoolctl import ThreadpoolController

_LOCK = RLock()  # the limit is the whole process's, so overlapping ones would be restored wrongly
_controller = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a small factorisation. After any work, BLAS threads spin on their cores for 0.1 s."""
    with _LOCK, _controller().limit(limits=1, user_api="blas"):
        yield
