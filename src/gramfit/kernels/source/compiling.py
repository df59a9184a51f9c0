"""The decorators that say how a function is compiled. `kernels.compiler` does the compiling."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from gramfit.kernels import arithmetic

F = TypeVar("F", bound=Callable[..., Any])

KERNELS: list[CPUDispatcher] = []

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _Compiled(CPUDispatcher):
    """What `njit` makes, but compiled only once for a type, and not for each constant as well."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


def _compiled(function: F, **options: bool) -> F:
    return cast(F, _Compiled(function, targetoptions={"nopython": True, **_OPTIONS, **options}))


def kernel(function: F, allocates: bool = True) -> F:
    """A function that Python calls as `kernels.NAME`, with the types in its annotations.

    It takes its arguments by position, releases the GIL, and can't raise. See `signatures`.
    """
    KERNELS.append(compiled := _compiled(function, _nrt=allocates))
    return compiled


def nonallocating_kernel(function: F) -> F:
    """A `kernel` that makes no scratch arrays, which spares it all reference counting."""
    return kernel(function, allocates=False)


def subroutine(function: F) -> F:
    """A function that only compiled code calls. It can't allocate, so it counts no references."""
    return _compiled(function, _nrt=False)


def inline(function: F) -> F:
    """A `subroutine` that is compiled into each of its callers."""
    return _compiled(function, _nrt=False, forceinline=True)


def allocating(function: F) -> F:
    """An `inline` function that may allocate, for callers that may."""
    return _compiled(function, _nrt=True, forceinline=True)


# `arithmetic` doesn't import Numba, so its functions are made known to it here.
for _, _function in inspect.getmembers(arithmetic, inspect.isfunction):
    register_jitable(_nrt=False, error_model="numpy", forceinline=True)(_function)
