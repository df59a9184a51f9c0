"""NumPy arrays in the forms that kernels take."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from gramfit.kernels.constants import PADDING

_FLOAT64 = np.dtype(np.float64)
_ONES = np.ones(1)
_ONE = _ONES.ctypes.data
_CONVERTED_CELLS = 1 << 18  # enough to outweigh a call, and few enough to stay in the cache
_LEAST_ROWS = 2048


def chunks(
    arrays: Sequence[np.ndarray], start: int, stop: int, width: int
) -> Iterator[tuple[int, int, np.ndarray]]:
    """Cut rows [start, stop) into (first row, row count, description).

    A description is how kernels take columns of any layout. It has four integers for each array,
    after four for the ones: address, bytes between rows, bytes between columns, and columns.

    Arrays that aren't float64 are converted a chunk at a time. A description holds bare
    addresses: it is valid only until the next one is taken.
    """
    step, described, buffers = stop - start, [_ONE, 0, 0, 1], []
    most = _LEAST_ROWS * max(1, _CONVERTED_CELLS // (_LEAST_ROWS * width))
    for array in arrays:
        view, skipped = array, start
        if array.dtype != _FLOAT64:
            step = min(step, most)
            view, skipped = np.empty_like(array[start : start + step], _FLOAT64), 0
            buffers.append((len(described), array, view))
        strides, columns = view.strides, view.shape[1] if view.ndim == 2 else 1
        described += view.ctypes.data + skipped * strides[0], strides[0], strides[-1], columns
    description = np.array(described, np.intp)
    if not buffers:
        yield start, step, description
        return
    advance = np.zeros_like(description)
    advance[::4] = step * description[1::4]
    advance[[at for at, _, _ in buffers]] = 0
    for first in range(start, stop, step or 1):
        size = min(step, stop - first)
        for _, array, buffer in buffers:
            buffer[:size] = array[first : first + size]
        yield first, size, description
        description += advance


def read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """The array as a kernel takes one that it only reads: contiguous, aligned and of one type."""
    converted: np.ndarray = np.require(array, dtype, "CA")
    return converted


def padded(width: int) -> int:
    """The side of a Gram matrix of so many columns."""
    return width + -width % PADDING


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros, placed so that no vector straddles two cache lines."""
    cells = np.zeros(math.prod(shape) + 8)
    start = -(cells.ctypes.data // 8) % 8
    return cells[start : start + math.prod(shape)].reshape(shape)
