"""NumPy arrays in the forms that kernels take."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import numpy as np

from gramfit.kernels.constants import PADDING
from gramfit.kernels.loader import load

_FLOAT64 = np.dtype(np.float64)
_ONES = np.broadcast_to(1.0, 2)  # with a stride of zero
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
    description, at, others = np.empty(4 * len(arrays) + 4, np.int64), 0, []
    describe = _describers()
    describe[1](_ONES, 0, description, 0)
    for array in arrays:
        at += 4
        if array.dtype == _FLOAT64:
            describe[array.ndim](array, start, description, at)
        else:
            others.append((at, array))
    if not others:
        yield start, stop - start, description
        return
    step = _LEAST_ROWS * max(1, _CONVERTED_CELLS // (_LEAST_ROWS * width))
    size = min(step, stop - start)
    buffers = [np.empty_like(array[start : start + size], _FLOAT64) for _, array in others]
    advance = np.zeros_like(description)
    advance[::4] = description[1::4]
    for (at, _), buffer in zip(others, buffers, strict=True):
        describe[buffer.ndim](buffer, 0, description, at)
        advance[at] = 0
    for first in range(start, stop, step):
        size = min(step, stop - first)
        for (_, array), buffer in zip(others, buffers, strict=True):
            buffer[:size] = array[first : first + size]
        yield first, size, description
        description += step * advance


@cache
def _describers() -> dict[int, Callable[..., None]]:
    """By the array's number of dimensions."""
    return {1: load("describe_vector"), 2: load("describe_matrix")}


def read_only(array: np.ndarray, dtype: type) -> np.ndarray:
    """The array as a kernel takes one that it only reads: contiguous, aligned and of one type."""
    converted: np.ndarray = np.require(array, dtype, ["C", "A"])
    return converted


def padded(width: int) -> int:
    """The side of a Gram matrix of so many columns."""
    return width + -width % PADDING


def aligned_zeros(*shape: int) -> np.ndarray:
    """Zeros, placed so that no vector straddles two cache lines."""
    cells = np.zeros(math.prod(shape) + 8)
    start = -(cells.ctypes.data // 8) % 8
    return cells[start : start + math.prod(shape)].reshape(shape)
