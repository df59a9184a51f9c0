"""The loops of the search for rows that are sums of other rows. See `data.screening.sums`.

`values` has a row for each column of a file, and 0 where a cell is not `known`. `before[j, i]` is
the sum of `values[j, :i]`. Entry i stands for `counts[i]` rows, and column j moves in `steps[j]`.
A total may be off its sum by the share `near`.
"""

import math
from typing import Annotated

import numpy as np

from gramfit.kernels.constants import LANES
from gramfit.kernels.source.compiling import inline, kernel, nonallocating_kernel, subroutine
from gramfit.kernels.source.signatures import (
    Array,
    Bools2D,
    Floats1D,
    Floats2D,
    Ints1D,
    Ints2D,
    Out,
)
from gramfit.kernels.source.vector import above, load, splat

Bools1D = Annotated[np.ndarray, Array("bool", 1)]

# Among many columns, some cell always agrees by chance. The search ends once every column has
# failed to sum half of the runs, and so many more.
_CHANCE_RUNS = 8


@nonallocating_kernel
def find_decimal_steps(sizes: Floats2D, steps: Out[Floats1D]) -> None:
    """Set the steps of rows with at most six decimals: 0.01 for cents, 1 if all end in .99."""
    for j in range(len(sizes)):
        for decimals in range(7):
            step = _whole_step(sizes[j], 10.0**decimals)
            if step > 0:
                steps[j] = step
                break


@subroutine
def _whole_step(sizes: np.ndarray, scale: float) -> float:
    """The greatest common divisor of the differences; 0 unless `scale` makes all sizes whole."""
    first, divisor = 0, 0
    for size in sizes:
        whole = np.rint(size * scale)
        if whole >= 2.0**53 or abs(size * scale - whole) > 1e-12 * whole:
            return 0.0
        if first == 0:
            first = int(whole)
        elif whole != 0 and divisor != 1:
            divisor = math.gcd(divisor, int(whole) - first)
    if divisor == 0:  # there is only one size, or none
        return first / scale if first else 1.0
    return divisor / scale


@nonallocating_kernel
def score_grand_totals(
    values: Floats2D,
    before: Floats2D,
    counts: Ints1D,
    steps: Floats1D,
    near: float,
    scores: Out[Floats1D],
) -> None:
    """Add to each entry's score the digits in which it agrees with the sum of all the others."""
    for j in range(len(values)):
        for i in range(len(counts)):
            if _is_near(values[j, i], before[j, -1] - values[j, i], near) and counts[i] == 1:
                scores[i] += _digits(values[j, i], before[j, -1] - values[j, i], steps[j])


@kernel
def find_runs(
    values: Floats2D,
    known: Bools2D,
    before: Floats2D,
    counts: Ints1D,
    steps: Floats1D,
    near: float,
    start: int,
    leading: bool,
    runs: Out[Ints2D],
) -> int:
    """Runs one after another, each with its total above it (`leading`) or below it.

    Each gets a row of `runs`: its total's entry, its first, and the one after its last. Returns
    their number.
    """
    size, found, misses = len(counts), 0, 0
    scores = np.empty(size + 1)  # by where the run stops
    faults = np.zeros(len(values), np.intp)  # in each column, the runs that it doesn't sum
    # Up to two rows between runs may be totals of a higher level.
    while start < size - 1 and misses <= (2 if found else 0):
        first = start + 1 if leading else start
        scores[:] = 0.0
        for j in range(len(values)):
            column, sums, end = values[j], before[j], size + 1 if leading else size
            stop = _next_stop(column, sums, near, start, leading, first + 1, end)
            while stop < end:
                total, added = start if leading else stop, sums[stop] - sums[first]
                if _is_near(column[total], added, near) and counts[total] == 1:
                    scores[stop] += _digits(column[total], added, steps[j])
                stop = _next_stop(column, sums, near, start, leading, stop + 1, end)
        if counts[first] == 1:  # the total of a single row repeats all of it
            for j in range(len(values)):
                if known[j, start if leading else start + 1] and (
                    values[j, start] != values[j, start + 1]
                ):
                    scores[first + 1] = 0.0
        best, best_score = 0, 0.0
        for stop in range(first + 1, size + 1):
            if scores[stop] > best_score:
                best, best_score = stop, scores[stop]
        if best == 0:
            start, misses = start + 1, misses + 1
            continue
        total, fewest = start if leading else best, size
        for j in range(len(values)):
            added = before[j, best] - before[j, first]
            faults[j] += values[j, total] != 0 and not _is_near(values[j, total], added, near)
            fewest = min(fewest, faults[j])
        runs[found, 0], runs[found, 1], runs[found, 2] = total, first, best
        start, found, misses = best if leading else best + 1, found + 1, 0
        if found == 5 and start <= 10:  # only rows that are repeated
            return 0
        if fewest > _CHANCE_RUNS + found // 2:
            return 0
    return found


@inline
def _next_stop(
    column: np.ndarray, sums: np.ndarray, near: float, start: int, leading: bool, at: int, end: int
) -> int:
    """Pass over whole vectors of stops at which no total `_is_near` the sum of its run."""
    while at + LANES <= end:
        totals = splat(column[start]) if leading else load(column, at)
        added = load(sums, at) - sums[start + leading]
        if above(near * abs(totals), abs(totals - added)):
            break
        at += LANES
    return at


@nonallocating_kernel
def weigh_total(
    values: Floats2D,
    known: Bools2D,
    counts: Ints1D,
    steps: Floats1D,
    near: float,
    columns: Bools1D,
    entry: int,
    first: int,
    stop: int,
    bits: Out[Floats1D],
) -> bool:
    """The evidence in each of `columns` that an entry is the sum of the others from first to stop.

    Returns whether any is positive.
    """
    disagreeing, most = 0, 0.0
    for j in range(len(values)):
        total, added, terms, largest = values[j, entry], 0.0, 0, 0.0
        for i in range(first, stop if columns[j] else first):
            if i != entry and values[j, i] != 0:
                added += values[j, i]
                terms += counts[i]
                largest = max(largest, abs(values[j, i]) / counts[i])
        error, rounding = abs(total - added), steps[j] * (0.5 + math.sqrt(terms))
        if total == np.rint(total):
            rounding = max(rounding, 0.5)
        bits[j] = 0.0
        if not (columns[j] and error <= min(near * abs(total), rounding)):
            disagreeing += known[j, entry]
        elif terms > 1:
            # A total stands out from its parts. Where signs are mixed it needn't, and then any of
            # the rows might have hit the sum.
            ratio = abs(total) / largest
            odds = abs(total) / (2 * error + steps[j]) * (ratio if ratio > 1 else 1 / terms)
            bits[j] = _allowing_for_column(values[j], total, ratio, math.log2(odds))
            most = max(most, bits[j])
    # The more columns disagree, the more chances there were for one to agree.
    penalty = 1.5 * math.log2(1 + disagreeing)
    for j in range(len(values)):
        bits[j] -= penalty
    return most > penalty


@subroutine
def _allowing_for_column(column: np.ndarray, total: float, ratio: float, bits: float) -> float:
    """Less evidence, if the column repeats the total or merely grows."""
    repeats, rises, falls = -1, False, False
    for i in range(len(column)):
        repeats += column[i] == total
        if i > 0:
            rises |= abs(column[i]) > abs(column[i - 1])
            falls |= abs(column[i]) < abs(column[i - 1])
    if ratio < 2.1 and not (rises and falls):  # as in 1, 2, 4, 8 and 2, 3, 5, 8
        return 0.0
    # A value that other rows have too is no rarer than that, whatever its digits.
    return min(bits, math.log2(len(column) / repeats)) if repeats else bits


@inline
def _is_near(total: float, added: float, share: float) -> bool:
    """A zero or a blank never is."""
    return abs(total - added) < share * abs(total)


@inline
def _digits(total: float, added: float, step: float) -> float:
    """About how many binary digits agree; at least one."""
    return math.log2(2 + abs(total) / (2 * abs(total - added) + step))
