"""Panels whose vectors run along the rows, and the transposing that columns need to get there.

Such a panel is LANES columns in a flat array: a vector from each row in turn.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import inline
from gramfit.kernels.source.layout import ADDRESS, STRIDE
from gramfit.kernels.source.vector import address_of, load_column, splat, store


@intrinsic
def transpose(_: Any, address: Any) -> Any:
    """Transpose the LANES x LANES doubles at an address, by exchanging ever larger blocks."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, lanes = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(32), LANES)
        first = builder.inttoptr(args[0], vector.as_pointer())
        places = [builder.gep(first, [args[0].type(k)]) for k in range(LANES)]
        rows = [builder.load(place, align=8, typ=vector) for place in places]
        for bit in (1 << k for k in range(LANES.bit_length() - 1)):
            picks = [k - bit + LANES if k & bit else k for k in range(LANES)]
            rows = [
                builder.shuffle_vector(
                    rows[i & ~bit], rows[i | bit], lanes([k + (i & bit) for k in picks])
                )
                for i in range(LANES)
            ]
        for row, place in zip(rows, places, strict=True):
            builder.store(row, place, align=8)

    return types.void(types.intp), emit


@inline
def _are_adjacent(layout: np.ndarray, j: int, width: int) -> bool:
    """Whether each row has the LANES columns from j side by side in memory."""
    if j + LANES > width:
        return False
    for k in range(1, LANES):
        if layout[ADDRESS, j + k] != layout[ADDRESS, j] + 8 * k:
            return False
        if layout[STRIDE, j + k] != layout[STRIDE, j]:
            return False
    return True


@inline
def read_panel(
    layout: np.ndarray, width: int, j: int, start: int, rows: int, panel: np.ndarray
) -> None:
    """Copy so many rows of the LANES columns from j. Columns from `width` on are zeros."""
    if _are_adjacent(layout, j, width):
        address, stride = layout[ADDRESS, j], layout[STRIDE, j]
        for row in range(rows):
            store(panel, row * LANES, load_column(address + (start + row) * stride, 8, LANES))
        return
    for k in range(LANES):
        address, stride = layout[ADDRESS, j + k], layout[STRIDE, j + k]
        for row in range(0, rows, LANES):
            values = splat(0.0)
            if j + k < width:
                values = load_column(address + (start + row) * stride, stride, rows - row)
            store(panel, (row + k) * LANES, values)
    for row in range(0, rows, LANES):
        transpose(address_of(panel, row * LANES))
