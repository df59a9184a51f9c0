"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# Numba notices changes only to a kernel's own file, not to the files that it calls into.
_EDITION = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def kernel(function: F, counts: bool = True) -> F:
    """Compile an entry point at its first call, and keep it on disk. It releases the GIL."""
    function.__qualname__ += f"_{_EDITION:08x}"
    compiled = njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=counts)
    with suppress(RuntimeError):  # no writable folder at all: compile in each process
        compiled.enable_caching()
    return cast(F, compiled)


def bare_kernel(function: F) -> F:
    """An entry point that, like a `part`, can't allocate and so counts no references."""
    return kernel(function, counts=False)


def part(function: F) -> F:
    """A step of kernels. It can't allocate, which spares it all reference counting."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy")(function))


def inline(function: F) -> F:
    """A `part` too small to be worth a call."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy", forceinline=True)(function))


def on_first_compile(announce: Callable[[], None]) -> None:
    """Call `announce` once, if a kernel turns out not to be in the cache."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())
