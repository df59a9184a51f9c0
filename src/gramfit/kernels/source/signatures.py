"""The types with which kernels are annotated. They decide what is compiled and what is checked.

An array is C-contiguous and read-only, unless it is `Strided` or `Out`. The other types are int,
float, bool, np.uint64, tuples, and `| None`, for which the kernel is compiled both ways.
"""

from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, TypeVar, get_args, get_origin

import numpy as np
from numba import from_dtype, types

T = TypeVar("T")


@dataclass(frozen=True)
class Array:
    dtype: str
    ndim: int


Floats1D = Annotated[np.ndarray, Array("float64", 1)]
Floats2D = Annotated[np.ndarray, Array("float64", 2)]
Floats3D = Annotated[np.ndarray, Array("float64", 3)]
Floats4D = Annotated[np.ndarray, Array("float64", 4)]
Ints1D = Annotated[np.ndarray, Array("int64", 1)]
Ints2D = Annotated[np.ndarray, Array("int64", 2)]
Int32s1D = Annotated[np.ndarray, Array("int32", 1)]
Bytes2D = Annotated[np.ndarray, Array("int8", 2)]
Bools2D = Annotated[np.ndarray, Array("bool", 2)]

Out = Annotated[T, "out"]  # the kernel may write to it
Strided = Annotated[T, "strided"]  # it may have any strides and alignment

_SCALARS = {
    NoneType: types.none,
    bool: types.boolean,
    int: types.int64,
    float: types.float64,
    np.uint64: types.uint64,
}


def numba_types(hint: Any) -> list[Any]:
    """The types that an annotation allows: one, or two if it is optional."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        _, array, *marks = parts
        element, is_strided = from_dtype(np.dtype(array.dtype)), "strided" in marks
        layout, is_read_only = "A" if is_strided else "C", "out" not in marks
        return [types.Array(element, array.ndim, layout, is_read_only, aligned=not is_strided)]
    members = [kind for part in parts for kind in numba_types(part)]
    if origin is tuple:
        return [types.BaseTuple.from_types(members)]
    return members or [_SCALARS[hint]]
