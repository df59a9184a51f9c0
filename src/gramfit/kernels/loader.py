"""Link a module's object file into this process, and make Python functions of its kernels.

LLVM finds the C library's functions and Python's among those that the process has loaded.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.kernels.catalogue import INSTALLED, homes, installed_object
from gramfit.kernels.linking import DTYPES, PREFIX, target_machine
from gramfit.kernels.processor import PROCESSOR, is_available

_METH_FASTCALL = 0x80


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.POINTER(_PyMethodDef), ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
_keep_for_ever = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


@cache
def load(name: str) -> Callable[..., Any]:
    """The kernel as a built-in function, which checks its arguments. See `compiler.entry`."""
    address = _linked(homes()[name]).get_function_address(PREFIX + name)
    definition = _PyMethodDef(name.encode(), address, _METH_FASTCALL)
    _keep_for_ever(definition)
    function: Callable[..., Any] = _new_builtin(definition, object.__basicsize__, None)
    return function


@cache
def _linked(module: str) -> llvm.ExecutionEngine:
    if not is_available(PROCESSOR):
        raise GramfitError(
            f"GRAMFIT_PROCESSOR is {PROCESSOR.name!r}, which this machine can't run. Unset it."
        )
    llvm.add_symbol(f"{PREFIX}ndarray", id(np.ndarray))
    for dtype in DTYPES:
        llvm.add_symbol(PREFIX + dtype, id(np.dtype(dtype)))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine(PROCESSOR))
    engine.add_object_file(llvm.ObjectFileRef.from_data(_object(module).read_bytes()))
    engine.finalize_object()
    _keep_for_ever(engine)  # a thread may be in its code while the interpreter shuts down
    return engine


def _object(module: str) -> Path:
    if INSTALLED.is_dir():
        return installed_object(module, PROCESSOR)
    from gramfit.kernels.building import build

    return build(PROCESSOR)[module, PROCESSOR]
