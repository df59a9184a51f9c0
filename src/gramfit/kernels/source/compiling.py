"""How kernels are compiled and cached."""

import inspect
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import register_jitable

from gramfit.kernels import arithmetic
from gramfit.kernels.constants import LANES

F = TypeVar("F", bound=Callable[..., Any])

# Numba notices changes only to a kernel's own file, not to what it uses from others. So the name
# under which it is cached has a checksum of them all, and of the number of lanes.
_FILES = sorted(Path(__file__).parent.parent.rglob("*.py"))
_CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, _FILES)), LANES)


def kernel(function: F, allocates: bool = True) -> F:
    """Compile an entry point at its first call, and keep it on disk. It releases the GIL."""
    function.__qualname__ += f"_{_CHECKSUM:08x}"
    compiled = njit(
        function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates
    )
    with suppress(RuntimeError):  # no writable folder at all: compile in each process
        compiled.enable_caching()
    return cast(F, compiled)


def nonallocating_kernel(function: F) -> F:
    """An entry point that can't allocate, which spares it all reference counting."""
    return kernel(function, allocates=False)


def subroutine(function: F) -> F:
    """A function that only compiled code calls. It can't allocate, so it counts no references."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy")(function))


def inline(function: F) -> F:
    """A `subroutine` that is compiled into each of its callers."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy", forceinline=True)(function))


def allocating(function: F) -> F:
    """An `inline` function that may allocate, for callers that may."""
    return cast(F, register_jitable(_nrt=True, error_model="numpy", forceinline=True)(function))


# `arithmetic` doesn't import Numba, so its functions are made known to it here.
for _, _function in inspect.getmembers(arithmetic, inspect.isfunction):
    inline(_function)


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
