"""The decorators that say how a function is compiled. `kernels.compiler` does the compiling."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from gramfit.kernels import arithmetic

F = TypeVar("F", bound=Callable[..., Any])

KERNELS: dict[Callable[..., Any], dict[str, Any]] = {}  # each with its options for Numba


def kernel(function: F, allocates: bool = True) -> F:
    """A function that Python calls as `kernels.NAME`, with the types in its annotations.

    It takes its arguments by position, releases the GIL, and can't raise. See `signatures`.
    """
    KERNELS[function] = options = {"_nrt": allocates, "error_model": "numpy"}
    return cast(F, register_jitable(**options)(function))


def nonallocating_kernel(function: F) -> F:
    """A `kernel` that makes no scratch arrays, which spares it all reference counting."""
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
