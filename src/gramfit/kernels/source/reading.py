"""A block of rows copied from the caller's memory into panels, while the next block is fetched.

The exact sums have vectors that run down the rows, in the panels of `tile`. The quick sums have
vectors that run along them: their panel is LANES columns, a vector from each row in turn.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import allocating, inline, subroutine
from gramfit.kernels.source.layout import ADDRESS, STRIDE
from gramfit.kernels.source.tile import SIDE, STEP, column_start
from gramfit.kernels.source.vector import Vector, address_of, load_column, splat, store

_LINE = 64  # bytes that the cache loads at once
_MOST_LINES = 1 << 15  # fetched ahead; beyond that, a block doesn't stay in the cache


@intrinsic
def _load_columns(_: Any, address: Any, stride: Any) -> Any:
    """LANES rows of SIDE adjacent columns, as a vector for each column.

    The vectors first take whole rows, and then exchange ever larger blocks of them.
    """
    result = types.UniTuple(Vector("vector"), SIDE)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (start, step), kind = args, ir.VectorType(ir.DoubleType(), SIDE)

        def row(at: int) -> Any:
            place = builder.add(start, builder.mul(step, step.type(at)))
            return builder.load(builder.inttoptr(place, kind.as_pointer()), align=1, typ=kind)

        def pick(a: Any, b: Any, lanes: list[int]) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), LANES)(lanes))

        vectors = [pick(row(i), row(i + LANES - SIDE), [*range(LANES)]) for i in range(SIDE)]
        for bit in 1, 2:
            lanes = [k - bit + LANES if k & bit else k for k in range(LANES)]
            vectors = [
                pick(vectors[i & ~bit], vectors[i | bit], [k + (i & bit) for k in lanes])
                for i in range(SIDE)
            ]
        return context.make_tuple(builder, result, vectors)

    return result(types.intp, types.intp), emit


@inline
def _adjacent(layout: np.ndarray, j: int, stop: int) -> int:
    """How many of the columns [j, stop) lie side by side in each row, from the first on."""
    count = 1
    while (
        j + count < stop
        and layout[ADDRESS, j + count] == layout[ADDRESS, j] + 8 * count
        and layout[STRIDE, j + count] == layout[STRIDE, j]
    ):
        count += 1
    return count


@subroutine
def _copy_adjacent(
    address: int, stride: int, rows: int, panels: np.ndarray, j: int, height: int
) -> None:
    """Whole vectors of rows, of the SIDE columns from j."""
    a, b = panels[column_start(j, height) :], panels[column_start(j + 1, height) :]
    c, d = panels[column_start(j + 2, height) :], panels[column_start(j + 3, height) :]
    for row in range(0, rows, LANES):
        columns = _load_columns(address + row * stride, stride)
        store(a, row * SIDE, columns[0])
        store(b, row * SIDE, columns[1])
        store(c, row * SIDE, columns[2])
        store(d, row * SIDE, columns[3])


@subroutine
def _copy_column(
    address: int, stride: int, rows: int, padded: int, panels: np.ndarray, at: int
) -> None:
    """So many rows, and zeros up to `padded`."""
    whole = rows - rows % LANES
    for row in range(0, whole, LANES):
        store(panels, at + row * SIDE, load_column(address + row * stride, stride, LANES))
    for row in range(whole, padded, LANES):
        store(panels, at + row * SIDE, load_column(address + row * stride, stride, rows - row))


@subroutine
def read_columns(
    layout: np.ndarray,
    first: int,
    width: int,
    start: int,
    rows: int,
    panels: np.ndarray,
    height: int,
) -> None:
    """Copy so many rows of columns [first, width) to the panels of `tile`, of `height` rows."""
    padded = rows + -rows % STEP
    while first < width:
        run, stride = _adjacent(layout, first, width), layout[STRIDE, first]
        together = rows - rows % LANES if run >= SIDE else 0
        for step in range(0, run if together else 0, SIDE):
            j = first + min(step, run - SIDE)
            _copy_adjacent(layout[ADDRESS, j] + start * stride, stride, together, panels, j, height)
        for j in range(first, first + run if together < padded else first):
            address, at = layout[ADDRESS, j] + (start + together) * stride, column_start(j, height)
            _copy_column(
                address, stride, rows - together, padded - together, panels, at + together * SIDE
            )
        first += run


@inline
def read_rows(
    layout: np.ndarray, width: int, j: int, start: int, rows: int, panel: np.ndarray
) -> None:
    """Copy so many rows of the LANES columns from j to a quick panel, with zeros from `width`."""
    if _adjacent(layout, j, min(j + LANES, width)) == LANES:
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
    for row in range(0, rows, LANES):  # transpose each square
        left = _load_columns(address_of(panel, row * LANES), 8 * LANES)
        right = _load_columns(address_of(panel, (row + 1) * LANES - SIDE), 8 * LANES)
        for k in range(SIDE):
            store(panel, (row + k) * LANES, left[k])
            store(panel, (row + LANES - SIDE + k) * LANES, right[k])


@allocating
def plan_prefetch(layout: np.ndarray, width: int, rows: int, total: int) -> tuple[np.ndarray, int]:
    """The cache lines of the first block of `rows`, each with its step to the next; and how many.

    Each step of the arithmetic fetches a few of the next block's, so that memory works meanwhile.
    Where that doesn't pay for the `total` rows, the plan is one line that is in the cache.
    """
    room = min(_MOST_LINES, width * rows) if total * width > 1 << 17 else 1
    ahead = np.empty((2, room), np.intp)
    lines = _list_lines(layout, width, rows, ahead)
    if not lines:
        ahead[ADDRESS, 0], ahead[STRIDE, 0] = layout[ADDRESS, 0], 0
    return ahead, max(lines, 1)


@subroutine
def _list_lines(layout: np.ndarray, width: int, rows: int, ahead: np.ndarray) -> int:
    """Returns how many there are, or 0 if there is no room for them."""
    lines, j = 0, 1
    while j < width:
        address, stride, span = layout[ADDRESS, j], layout[STRIDE, j], 0
        while j < width and layout[STRIDE, j] == stride:
            if not 0 <= layout[ADDRESS, j] - address < span + _LINE:
                break
            j, span = j + 1, max(span, layout[ADDRESS, j] - address + 8)
        is_solid = 0 < stride < span + _LINE
        runs, length = (1, rows * stride) if is_solid else (rows, span + _LINE - 8)
        for run in range(runs):
            for offset in range(0, length, _LINE):
                if lines == ahead.shape[1]:
                    return 0
                ahead[ADDRESS, lines] = address + run * stride + offset
                ahead[STRIDE, lines] = rows * stride
                lines += 1
    return lines


@inline
def advance(ahead: np.ndarray, lines: int) -> None:
    """Move a plan on by a block."""
    addresses, steps = ahead[ADDRESS], ahead[STRIDE]
    for line in range(lines):
        addresses[line] += steps[line]
