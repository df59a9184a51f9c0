"""The Gram pass for rows that are labelled with their group's number. A negative one is none."""

from typing import Any

import numpy as np

from gramfit.kernels import dd
from gramfit.kernels.compiling import kernel
from gramfit.kernels.gram import BLOCK, accumulate
from gramfit.kernels.layout import ADDRESS, STRIDE, lay_out
from gramfit.kernels.vector import peek


@kernel
def sort_by_group(labels: np.ndarray, order: np.ndarray, starts: np.ndarray) -> None:
    """A counting sort: group g gets the rows order[starts[g] : starts[g + 1]].

    `starts` comes as zeros, two more than there are groups.
    """
    for label in labels:
        if label >= 0:
            starts[label + 2] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    for row in range(len(labels)):
        if labels[row] >= 0:
            order[starts[labels[row] + 1]] = row
            starts[labels[row] + 1] += 1


@kernel
def accumulate_groups(
    grams: np.ndarray,
    frames: np.ndarray,
    description: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    first: int,
    stop: int,
    weights: Any,
) -> None:
    """`accumulate` the rows of each of groups [first, stop), which must all be valid."""
    layout = np.empty((2, grams.shape[2] + 1), np.intp)
    width = lay_out(description, layout)
    block, gathered = np.empty((width, BLOCK)), np.empty(8, np.intp)
    for at in range(4):
        gathered[at] = description[at]
    gathered[4], gathered[5] = block.ctypes.data + 8 * BLOCK, 8
    gathered[6], gathered[7] = 8 * BLOCK, width - 1
    for group in range(first, stop):
        for start in range(starts[group], starts[group + 1], BLOCK):
            rows = min(BLOCK, starts[group + 1] - start)
            for j in range(1, width):
                address, stride = layout[ADDRESS, j], layout[STRIDE, j]
                for row in range(rows):
                    block[j, row] = peek(address + order[start + row] * stride)
            accumulate(grams[group], frames[group], gathered, rows, weights)
    block[0, 0] = 0.0  # keeps the block alive while only its address is in use


@kernel
def residuals_by_group(
    description: np.ndarray, labels: np.ndarray, coef: np.ndarray, high: np.ndarray, low: np.ndarray
) -> None:
    """The last column described, less the others times coef[:, group], in two parts."""
    count = len(coef)
    layout = np.empty((2, count + 1), np.intp)
    lay_out(description, layout)
    for row in range(len(labels)):
        if labels[row] >= 0:
            total = peek(layout[ADDRESS, count] + row * layout[STRIDE, count]), 0.0
            for j in range(count):
                x = peek(layout[ADDRESS, j] + row * layout[STRIDE, j])
                total = dd.add(total, dd.multiply((-coef[j, labels[row]], 0.0), (x, 0.0)))
            high[row], low[row] = total
