"""Columns of any layout as addresses and strides, so that one compiled kernel reads them all."""

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import allocating, inline, subroutine
from gramfit.kernels.source.vector import load_float

ADDRESS, STRIDE = 0, 1  # the rows of a layout, both in bytes


@subroutine
def lay_out(description: np.ndarray, layout: np.ndarray) -> int:
    """Fill in the address and stride of each column that `chunks` described. Returns how many."""
    width = 0
    for at in range(0, len(description), 4):
        for column in range(description[at + 3]):
            layout[ADDRESS, width] = description[at] + column * description[at + 2]
            layout[STRIDE, width] = description[at + 1]
            width += 1
    return width


@inline
def cell(layout: np.ndarray, row: int, j: int) -> float:
    """The value of column j in a row."""
    return load_float(layout[ADDRESS, j] + row * layout[STRIDE, j])


@allocating
def aligned_empty(size: int) -> np.ndarray:
    """Scratch space for at least `size` floats, in which no vector straddles two cache lines."""
    cells = np.empty(size + LANES)
    return cells[-(cells.ctypes.data // 8) % LANES :]
