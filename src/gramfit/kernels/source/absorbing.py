"""The loops over rows and cells that absorbing needs. See `fitting.absorbing`.

`codes` has a row of level numbers for each factor. In a table of all the factors' levels, factor
k's begin at offsets[k]. Weights of None are all one.
"""

from typing import Annotated

import numpy as np

from gramfit.kernels.arithmetic import two_sum
from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import inline, kernel
from gramfit.kernels.source.signatures import Array, Floats1D, Floats2D, Int32s1D, Ints1D, Out
from gramfit.kernels.source.vector import fma, load_halves, splat, store_halves

Int32s2D = Annotated[np.ndarray, Array("int32", 2)]

_GOLDEN = -0x61C8864680B583EB  # 2⁶⁴ over the golden ratio: its multiples are well mixed
_BLOCK = 1024  # rows that stay in the cache from one factor to the next


@inline
def _at(index: int) -> int:
    """An index that is known not to be negative, which spares the test for it."""
    return np.uint64(index)  # type: ignore[return-value]


@kernel
def number_keys(
    keys: Ints1D,
    slots: Out[Int32s1D],
    known: Out[Ints1D],
    count: int,
    codes: Out[Int32s1D],
    firsts: Out[Ints1D],
) -> tuple[int, int]:
    """Number keys in order of appearance, after the `count` that are `known`, until that is full.

    `slots` is a hash table of their numbers plus one. A key's first slot is its own low bits, so
    that neighbouring keys stay neighbours; later ones are by double hashing. `firsts` gets the row
    of each new key. Returns the rows done, and the new count.
    """
    mask, before = len(slots) - 1, count
    for row in range(len(keys)):
        key = keys[row]
        slot = key & mask
        code = slots[_at(slot)] - 1
        while code >= 0 and known[_at(code)] != key:
            slot = (slot + (((key ^ (key >> 29)) * _GOLDEN) >> 32 | 1)) & mask
            code = slots[_at(slot)] - 1
        if code < 0:
            if count == len(known):
                return row, count
            code, count = count, count + 1
            slots[slot], known[code], firsts[code - before] = count, key, row
        codes[row] = code
    return len(keys), count


@kernel
def tally(codes: Int32s1D, weights: Floats1D | None, totals: Out[Floats1D]) -> None:
    """Add each weight to its level's total."""
    for row in range(len(codes)):
        totals[_at(codes[row])] += 1.0 if weights is None else weights[row]


@kernel
def is_nested(codes: Int32s1D, clusters: Int32s1D, homes: Out[Int32s1D]) -> bool:
    """Whether each level keeps to one cluster. `homes` has those seen so far, or -1."""
    for row in range(len(codes)):
        home = homes[codes[row]]
        if home >= 0 and home != clusters[row]:
            return False
        homes[codes[row]] = clusters[row]
    return True


@kernel
def peel_singletons(
    codes: Int32s2D, offsets: Ints1D, copies: Floats1D | None, counts: Out[Ints1D]
) -> None:
    """Remove cells that are one row and alone in a level, until none is. `counts` starts at zero.

    It ends as zero for the levels that are gone. Each level holds the exclusive or of its cells'
    positions, which is the cell itself once there is only one.
    """
    members, stack = np.zeros(len(counts), np.int64), np.empty(len(counts), np.int64)
    for k in range(len(codes)):
        for cell in range(codes.shape[1]):
            level = offsets[k] + codes[k, cell]
            counts[level] += 1 if copies is None else 1 + (copies[cell] > 1.0)
            members[level] ^= cell
    top = 0
    for level in range(len(counts)):
        if counts[level] == 1:
            stack[top], top = level, top + 1
    while top:
        top -= 1
        if counts[stack[top]] == 1:
            cell = members[stack[top]]
            for k in range(len(codes)):
                level = offsets[k] + codes[k, cell]
                counts[level] -= 1
                members[level] ^= cell
                if counts[level] == 1:
                    stack[top], top = level, top + 1


@inline
def _root(parents: np.ndarray, level: int) -> int:
    while parents[level] != level:
        parents[level] = parents[parents[level]]
        level = parents[level]
    return level


@kernel
def connect_levels(
    first: Int32s1D, second: Int32s1D, anchors: Out[Int32s1D], parents: Out[Int32s1D]
) -> int:
    """Count the connected parts of two factors by union-find, on the levels of the second.

    If there are several, `parents` ends as a root for each level of the second, and `anchors`,
    which starts at -1, as a level of the second that is linked to each of the first.
    """
    parts = len(parents)
    for cell in range(len(first)):
        anchor = anchors[_at(first[cell])]
        if anchor < 0:
            anchors[first[cell]] = second[cell]
        elif anchor != second[cell]:
            a, b = _root(parents, anchor), _root(parents, second[cell])
            parents[max(a, b)] = min(a, b)
            parts -= a != b
            if parts == 1:
                return 1
    for level in range(len(parents)):
        parents[level] = _root(parents, level)
    return parts


@kernel
def group_cells(
    codes: Int32s2D,
    largest: int,
    offsets: Ints1D,
    weights: Floats1D | None,
    places: Out[Ints1D],
    others: Out[Int32s2D],
    sorted_weights: Out[Floats1D],
) -> None:
    """A counting sort by the `largest` factor. `places` has the start of each of its levels."""
    for cell in range(codes.shape[1]):
        group = _at(codes[largest, cell])
        at = _at(places[group])
        places[group] += 1
        for j in range(others.shape[1]):
            others[at, j] = offsets[j] + codes[_at(j + (j >= largest)), cell]
        if weights is not None:
            sorted_weights[at] = weights[cell]


@inline
def _row(table: np.ndarray, row: int) -> float:
    """A row of LANES columns; or twice over, one of half as many, which takes half the cache."""
    return load_halves(table, (np.int64(row), 0), table.shape[1] - LANES // 2)


@inline
def _set_row(table: np.ndarray, row: int, value: float) -> None:
    store_halves(table, (np.int64(row), 0), table.shape[1] - LANES // 2, value)


@inline
def _cell_effect(others: np.ndarray, width: int, cell: int, effects: np.ndarray) -> float:
    total = _row(effects, others[_at(cell), 0])
    for j in range(1, width):
        total = total + _row(effects, others[_at(cell), _at(j)])
    return total


@inline
def _sweep_group(
    cells: range,
    others: np.ndarray,
    width: int,
    weights: np.ndarray | None,
    total: float,
    inverse: float,
    effects: np.ndarray,
    out: np.ndarray | None,
) -> float:
    for cell in cells:
        weight = 1.0 if weights is None else weights[_at(cell)]
        total = fma(-weight, _cell_effect(others, width, cell, effects), total)
    effect = total * inverse
    if out is not None:
        for cell in cells:
            weight = 1.0 if weights is None else weights[_at(cell)]
            fit = (_cell_effect(others, width, cell, effects) + effect) * weight
            for j in range(width):
                level = others[_at(cell), _at(j)]
                _set_row(out, level, _row(out, level) + fit)
    return effect


@kernel
def sweep_groups(
    starts: Ints1D,
    others: Int32s2D,
    weights: Floats1D | None,
    totals: Floats1D,
    effects: Floats2D,
    sums: Out[Floats2D] | None,
    out: Out[Floats2D] | None,
) -> None:
    """Given the other factors' `effects` p, find each group's own: a = D⁻¹ (sums - B p).

    Add Rᵀ W (A a + R p) to `out`; with no sums, that is the Schur complement times p. With no
    `out`, write a over the sums.
    """
    for group in range(len(totals)):
        cells = range(starts[group], starts[group + 1])
        inverse, total = 1.0 / totals[group], splat(0.0)
        if sums is not None:
            total = _row(sums, group)
        if others.shape[1] == 1:  # the usual widths are constants, so that their loops unroll
            own = _sweep_group(cells, others, 1, weights, total, inverse, effects, out)
        elif others.shape[1] == 2:
            own = _sweep_group(cells, others, 2, weights, total, inverse, effects, out)
        else:
            own = _sweep_group(
                cells, others, others.shape[1], weights, total, inverse, effects, out
            )
        if sums is not None and out is None:
            _set_row(sums, group, own)


@kernel
def add_schur_complement(
    starts: Ints1D, others: Int32s2D, weights: Floats1D | None, totals: Floats1D, out: Out[Floats2D]
) -> None:
    """Add RᵀWR - Bᵀ D⁻¹ B to `out`, group by group."""
    sums = np.empty(len(out))  # the group's row of B
    levels = np.empty(len(out), np.int64)  # where that row has entries
    last_group = np.full(len(out), -1)  # in which each level was seen
    for group in range(len(totals)):
        count = 0
        for cell in range(starts[group], starts[group + 1]):
            weight = 1.0 if weights is None else weights[cell]
            for j in range(others.shape[1]):
                level = others[cell, j]
                if last_group[level] != group:
                    last_group[level], sums[level], levels[count] = group, 0.0, level
                    count += 1
                sums[level] += weight
                for k in range(others.shape[1]):
                    out[level, others[cell, k]] += weight
        for j in range(count):
            mean = sums[levels[j]] / totals[group]
            for k in range(count):
                out[levels[j], levels[k]] -= mean * sums[levels[k]]


@kernel
def sparse_product(
    starts: Ints1D, columns: Int32s1D, values: Floats1D, table: Floats2D, out: Out[Floats2D]
) -> None:
    """Compressed rows times a table."""
    for row in range(len(out)):
        total = splat(0.0)
        for at in range(starts[row], starts[row + 1]):
            total = total + _row(table, columns[_at(at)]) * values[_at(at)]
        _set_row(out, row, total)


@kernel
def sum_by_level(
    values: Floats1D,
    shift: float,
    scale: float,
    weights: Floats1D | None,
    codes: Int32s2D,
    offsets: Ints1D,
    high: Out[Floats1D],
    low: Out[Floats1D] | None,
) -> None:
    """Add w (value - shift) scale to each of a row's levels; with its rounding error in `low`."""
    terms = np.empty(_BLOCK)
    for start in range(0, len(values), _BLOCK):
        some = values[start : start + _BLOCK]
        for i in range(len(some)):
            weight = 1.0 if weights is None else weights[_at(start + i)]
            terms[i] = (some[i] * scale - shift * scale) * weight
        for k in range(len(codes)):
            levels, offset = codes[k, start : start + _BLOCK], offsets[k]
            for i in range(len(some)):
                level = _at(offset + levels[i])
                high[level], error = two_sum(high[level], terms[i])
                if low is not None:
                    low[level] += error


@kernel
def subtract_effects(
    values: Floats1D,
    shift: float,
    codes: Int32s2D,
    first: int,
    offsets: Ints1D,
    high: Floats1D,
    low: Floats1D | None,
    out: Out[Floats1D],
) -> None:
    """Each value less the shift and its levels' effects; rounded only once, given a `low` part.

    The values are those of the rows from `first` on.
    """
    errors = np.empty(_BLOCK)
    for start in range(0, len(values), _BLOCK):
        some, left = values[start : start + _BLOCK], out[start : start + _BLOCK]
        for i in range(len(some)):
            left[i], errors[i] = two_sum(some[i], -shift)
        for k in range(len(codes)):
            levels, offset = codes[k, first + start : first + start + _BLOCK], offsets[k]
            for i in range(len(some)):
                level = _at(offset + levels[i])
                left[i], error = two_sum(left[i], -high[level])
                if low is not None:
                    errors[i] += error - low[level]
        for i in range(len(some)):
            left[i] += errors[i]
