"""Columns of any layout as addresses and strides, so that one compiled kernel reads them all."""

from collections.abc import Iterator, Sequence

import numpy as np

from gramfit.kernels.compiling import part

ADDRESS, STRIDE = 0, 1  # the rows of a layout, both in bytes

_FLOAT64 = np.dtype(np.float64)
_CONSTANTS = np.array([1.0, 0.0])
_ONE = _CONSTANTS.ctypes.data
_CONVERTED_CELLS = 1 << 17  # a megabyte, which stays in the cache until the kernel reads it
_LEAST_ROWS = 2048


def chunks(
    arrays: Sequence[np.ndarray], start: int, stop: int, width: int
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Cut rows [start, stop) into (first row, row count, description for `lay_out`).

    Arrays that aren't float64 are converted a chunk at a time. A description holds bare
    addresses: it is valid only until the next one is taken.
    """
    step = stop - start
    for array in arrays:
        if array.dtype != _FLOAT64:
            step = _LEAST_ROWS * max(1, _CONVERTED_CELLS // (_LEAST_ROWS * width))
    for first in range(start, stop, step or 1):
        last = min(first + step, stop)
        views = [np.asarray(array[first:last], _FLOAT64) for array in arrays]
        description = [_ONE, 0, 0, 1]
        for view in views:
            strides = view.strides
            columns = view.shape[1] if view.ndim == 2 else 1
            description += view.ctypes.data, strides[0], strides[-1], columns
        yield first, last - first, np.array(description, np.intp)


@part
def lay_out(description: np.ndarray, layout: np.ndarray) -> int:
    """Fill in each column's address and stride: ones first, zeros as padding. Returns the width."""
    for j in range(layout.shape[1]):
        layout[ADDRESS, j], layout[STRIDE, j] = description[0] + 8, 0
    width = 0
    for at in range(0, len(description), 4):
        for column in range(description[at + 3]):
            layout[ADDRESS, width] = description[at] + column * description[at + 2]
            layout[STRIDE, width] = description[at + 1]
            width += 1
    return width


def read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """One array type for a kernel's argument, so that it isn't compiled again for another."""
    view: np.ndarray = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view
