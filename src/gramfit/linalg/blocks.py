"""Rows, dense or sparse, as the arguments of a kernel that works in `kernels.source.blocks`."""

from collections.abc import Iterator, Sequence

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.linalg.moments import sparse_arguments

_NOT_SPARSE = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0)

BlockArguments = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, int, int]


def block_arguments(rows: Rows, further: Sequence[np.ndarray]) -> Iterator[BlockArguments]:
    """The leading arguments of each call that the columns [1, X, further] take.

    They are the dense columns' description and lines, the compressed rows, and the range of rows.
    """
    count = 1 + rows.width + sum(1 if each.ndim == 1 else each.shape[1] for each in further)
    lines, sparse = np.arange(count), _NOT_SPARSE
    if rows.sparse is not None and rows.dense_at is not None:
        starts, columns, values = sparse_arguments(rows, 0, rows.size)
        sparse = starts - starts[0], columns, values
        lines = np.concatenate([lines[:1], rows.dense_at + 1, lines[rows.width + 1 :]])
    arrays = [*rows.dense, *further]
    for first, size, description in kernels.chunks(arrays, 0, rows.size, len(lines)):
        yield description, lines, *sparse, first, first + size
