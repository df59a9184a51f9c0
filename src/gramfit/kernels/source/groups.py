"""Passes over rows that are labelled with their group's number. A negative one is none."""

import numpy as np

from gramfit.kernels.constants import INVALID
from gramfit.kernels.source import dd
from gramfit.kernels.source.centring import Stack
from gramfit.kernels.source.compiling import (
    allocating,
    inline,
    kernel,
    nonallocating_kernel,
    subroutine,
)
from gramfit.kernels.source.exact_columns import Described, exact_cell, laid_out
from gramfit.kernels.source.gram import accumulate
from gramfit.kernels.source.layout import ADDRESS, STRIDE, cell, lay_out
from gramfit.kernels.source.scaling import merge_into
from gramfit.kernels.source.signatures import (
    Floats1D,
    Floats2D,
    Floats3D,
    Int32s1D,
    Ints1D,
    Out,
)
from gramfit.kernels.source.vector import address_of, prefetch

_STRIP = 8  # columns that are sorted together, so that a row fills one cache line
_AHEAD = 16  # rows, by which their places in the buffer are fetched early
_RUN = 16  # so many neighbours with one label are summed where they lie


@nonallocating_kernel
def relabel(codes: Int32s1D, label_of_code: Ints1D, labels: Out[Ints1D]) -> None:
    for row in range(len(codes)):
        labels[row] = label_of_code[np.uintp(codes[row])]


@kernel
def accumulate_groups(
    stack: Stack,
    description: Ints1D,
    labels: Ints1D,
    span: tuple[int, int],
    groups: tuple[int, int],
    buffer: Out[Floats1D],
    listed: tuple[Out[Int32s1D], Out[Int32s1D]],
    weights: Out[Floats1D] | None,
) -> bool:
    """`accumulate` the rows of a span that are in a range of groups. False if one is invalid.

    A chunk of rows at a time is sorted by group into `buffer`, which has room for that many.
    The arrays in `listed` are scratch space, as long as a chunk.
    """
    (first, stop), (chosen, places) = groups, listed
    layout = np.empty((2, stack[1].shape[2] + 1), np.intp)
    width = lay_out(description, layout)
    moved, block = np.empty((2, width), np.intp), np.empty(4 * width, np.intp)
    moved[ADDRESS, 0], moved[STRIDE, 0] = layout[ADDRESS, 0], layout[STRIDE, 0]  # the ones
    edges, is_valid = np.empty(stop - first + 1, np.intp), True
    row = span[0]
    while row < span[1]:
        start, end, found = row, min(row + len(chosen), span[1]), 0
        while row < end:
            group, length = labels[row], _run_length(labels, row, span[1])
            if length < _RUN:
                length = min(_RUN, end - row)
                for at in range(row, row + length):  # no branch to mispredict
                    chosen[np.uintp(found)] = at - start
                    found += int(np.uintp(labels[np.uintp(at)] - first) < np.uintp(stop - first))
            elif first <= group < stop:
                is_valid &= _add_run(stack, group, layout, row, length, block, weights)
            row += length
        _counting_sort(labels[start:], chosen[:found], first, edges, places)
        for left in range(1, width, _STRIP):
            strip, size = buffer[(left - 1) * found :], min(_STRIP, width - left)
            _move(layout, start, left, size, chosen[:found], places, strip)
            for j in range(size):
                moved[ADDRESS, left + j], moved[STRIDE, left + j] = address_of(strip, j), 8 * size
        for k in range(stop - first):
            count = edges[k + 1] - edges[k]
            if count > 0:
                is_valid &= _add_run(stack, first + k, moved, edges[k], count, block, weights)
    return is_valid


@inline
def _run_length(labels: np.ndarray, row: int, stop: int) -> int:
    """How many rows from here on have one label; or 0, if a glance shows that they are few."""
    if row + _RUN > stop or labels[row + _RUN - 1] != labels[row]:
        return 0
    end = row
    while end + _RUN <= stop and _all_are(labels, end, labels[row]):
        end += _RUN
    while end < stop and labels[np.uintp(end)] == labels[row]:
        end += 1
    return end - row


@inline
def _all_are(labels: np.ndarray, start: int, label: int) -> bool:
    """Without a branch for each, so that the compiler compares whole vectors."""
    differences = 0
    for k in range(_RUN):
        differences |= labels[np.uintp(start + k)] ^ label
    return differences == 0


@allocating
def _add_run(
    stack: Stack,
    group: int,
    layout: np.ndarray,
    start: int,
    count: int,
    block: np.ndarray,
    weights: np.ndarray | None,
) -> bool:
    """`accumulate` so many neighbouring rows. `block` is room for their description."""
    for j in range(len(block) // 4):
        block[4 * j] = layout[ADDRESS, j] + start * layout[STRIDE, j]
        block[4 * j + 1], block[4 * j + 2], block[4 * j + 3] = layout[STRIDE, j], 0, 1
    stack[0][group] += count
    return accumulate(stack[1][group], stack[2][group], block, count, weights)[0] != INVALID


@subroutine
def _counting_sort(
    labels: np.ndarray, chosen: np.ndarray, first: int, edges: np.ndarray, places: np.ndarray
) -> None:
    """Find each chosen row's place in the order of the groups, and the edges between those."""
    for i in range(len(edges)):
        edges[i] = 0
    for row in chosen:
        edges[np.uintp(labels[np.uintp(row)] - first + 1)] += 1
    total = 0
    for i in range(len(edges)):  # each group's start, which moves on to become its end
        count = edges[i]
        edges[i] = total
        total += count
    for k in range(len(chosen)):
        at = np.uintp(labels[np.uintp(chosen[k])] - first + 1)
        places[k] = edges[at]
        edges[at] += 1


@subroutine
def _move(
    layout: np.ndarray,
    start: int,
    left: int,
    size: int,
    chosen: np.ndarray,
    places: np.ndarray,
    strip: np.ndarray,
) -> None:
    """Copy `size` columns of the chosen rows, from column `left` on, to their places in `strip`."""
    for k in range(len(chosen)):
        ahead = places[np.uintp(min(k + _AHEAD, len(chosen) - 1))]
        prefetch(address_of(strip, (ahead + 1) * size - 1))
        row, at = start + chosen[k], places[k] * size
        for j in range(size):
            strip[np.uintp(at + j)] = cell(layout, row, left + j)


@nonallocating_kernel
def merge_stacks(stack: Stack, other: Stack) -> None:
    """Add each group's moments in `other`, which changes too."""
    for group in range(len(stack[0])):
        if other[0][group]:
            stack[0][group] += other[0][group]
            merge_into(stack[1][group], stack[2][group], other[1][group], other[2][group])


@kernel
def group_residuals(
    described: Described,
    labels: Ints1D,
    coef: Floats3D,
    parts: Out[Floats2D],
    start: int,
    stop: int,
) -> None:
    """The last column described, less the others times coef[group], in two parts, for some rows."""
    count = coef.shape[2]
    columns = laid_out(described, count + 1)
    for row in range(start, stop):
        group = labels[row]
        if group >= 0:
            total = cell(columns[0], row, count), 0.0
            for j in range(count):
                minus = -coef[group, 0, j], -coef[group, 1, j]
                total = dd.add_term(total, dd.multiply(minus, exact_cell(columns, row, j)))
            parts[0, row], parts[1, row] = dd.two_sum(total[0], total[1])
