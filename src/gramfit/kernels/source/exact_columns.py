"""Columns [1, x, y] together with what float64 rounded off them, where it rounded anything."""

import numpy as np

from gramfit.kernels.arithmetic import DD
from gramfit.kernels.source.compiling import allocating, inline
from gramfit.kernels.source.layout import cell, lay_out
from gramfit.kernels.source.signatures import Ints1D

Described = tuple[Ints1D, Ints1D]  # the columns, and their low parts unless that is empty
Columns = tuple[np.ndarray, np.ndarray]  # the layouts of those


@allocating
def laid_out(described: Described, width: int) -> Columns:
    """With room for weights after the columns."""
    layout = np.empty((2, width + 1), np.intp)
    low_layout = np.empty((2, width if len(described[1]) else 0), np.intp)
    lay_out(described[0], layout)
    lay_out(described[1], low_layout)
    return layout, low_layout


@inline
def exact_cell(columns: Columns, row: int, j: int) -> DD:
    layout, low_layout = columns
    return cell(layout, row, j), cell(low_layout, row, j) if low_layout.shape[1] and j else 0.0
