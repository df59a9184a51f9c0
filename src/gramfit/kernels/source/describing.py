"""Where arrays are in memory, for `arrays.chunks`. NumPy takes ten times as long to say."""

from gramfit.kernels.source.compiling import nonallocating_kernel
from gramfit.kernels.source.signatures import Floats1D, Floats2D, Ints1D, Out, Strided


@nonallocating_kernel
def describe_vector(array: Strided[Floats1D], start: int, out: Out[Ints1D], at: int) -> None:
    """Describe the rows from `start` on, in out[at : at + 4]."""
    out[at], out[at + 1] = array.ctypes.data, array.strides[0]
    out[at + 2], out[at + 3] = 0, 1
    out[at] += start * out[at + 1]


@nonallocating_kernel
def describe_matrix(array: Strided[Floats2D], start: int, out: Out[Ints1D], at: int) -> None:
    """`describe_vector` for a run of columns."""
    out[at], out[at + 1] = array.ctypes.data, array.strides[0]
    out[at + 2], out[at + 3] = array.strides[1], array.shape[1]
    out[at] += start * out[at + 1]
