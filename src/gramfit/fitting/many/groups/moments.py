"""Every group's moments: `linalg.moments` for rows that are labelled with their group."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.rows import InvalidRows
from gramfit.core.threads import in_order, row_ranges, thread_count
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.fits import stacked_moments

# Rows, and the number of each one's group, as intp: -1 for none.
Labelled = Iterable[tuple[DenseRows, np.ndarray]]
Reread = Callable[[], Labelled]
Span = tuple[int, int]

_CACHED_CELLS = 1 << 15  # so many can be sorted by group without leaving the cache
_CHUNK_ROWS = 128  # for each group, so many are sorted at a time anyway: fewer are slow to sum
_RANGE_ROWS = 384  # for each group, so many repay a thread's own moments
_SAMPLED = 1024  # labels, by which the groups are shared out


class GroupMoments(NamedTuple):
    """Each array's first axis is the group."""

    rows: np.ndarray
    grams: np.ndarray
    scalings: np.ndarray
    predictors: int
    responses: int
    weighted: bool = False

    @property
    def width(self) -> int:
        return 1 + self.predictors + self.responses

    @property
    def stack(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As kernels take them."""
        return self.rows, self.grams, self.scalings

    def spreads(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By column and group: the mean, and the root mean square distance from the shift."""
        columns = np.arange(self.width)[:, None]
        peaks, scales = self.scalings[groups, kernels.PEAK, columns], np.ones(1)
        extremes = peaks.max(initial=1.0), peaks.min(initial=1.0, where=peaks > 0)
        if any(kernels.scale_for(peak) != 1 for peak in extremes):  # ordinary data isn't scaled
            scales = np.vectorize(kernels.scale_for)(peaks)
        sums, squares = (self.grams[groups, 0, row, columns] for row in (0, columns))
        means = self.scalings[groups, kernels.SHIFT, columns] + sums / sums[0] / scales
        return means, np.sqrt(abs(squares) / sums[0]) / scales


def group_moments(
    batches: Labelled, groups: int, predictors: int, responses: int = 1
) -> GroupMoments:
    """Raises InvalidRows for NaN or infinity."""
    moments = _no_rows(groups, predictors, responses)
    epsilons, weighted = np.zeros(moments.width), False
    for dense, labels in batches:
        add = _add_exactly if dense.lows else _add
        add(moments, dense, labels)
        weighted = dense.weights is not None
        epsilons = np.maximum(epsilons, dense.epsilons)
    if epsilons.any():
        moments.scalings[:, kernels.EPSILON, : len(epsilons)] = epsilons
    return moments._replace(weighted=weighted)


def recentre(moments: GroupMoments, reread: Reread) -> None:
    """Sum again, about their means, the groups that uneven weights have left off centre."""
    rows, grams, scalings = moments.stack
    marks = np.zeros((len(rows), moments.width), bool)
    if not (moments.weighted and kernels.mark_off_centre(grams, scalings, marks)):
        return
    is_chosen = np.append(marks.any(axis=1), False)  # the last place is for the label -1
    chosen = np.flatnonzero(is_chosen)
    scalings[chosen, kernels.SHIFT, 1 : moments.width] = moments.spreads(chosen)[0][1:].T
    grams[chosen] = scalings[chosen, kernels.EARLIER_SQUARES] = 0.0
    again = moments._replace(rows=rows.copy())  # they have been counted
    for dense, labels in reread():
        _add_exactly(again, dense, np.where(is_chosen[labels], labels, -1))


def _no_rows(groups: int, predictors: int, responses: int) -> GroupMoments:
    stacks = stacked_moments(groups, 1 + predictors + responses)
    return GroupMoments(np.zeros(groups, np.intp), *stacks, predictors, responses)


def _add(moments: GroupMoments, dense: DenseRows, labels: np.ndarray) -> None:
    """Threads take ranges of the rows if each has many of every group, and else of the groups."""
    groups, width, description = len(moments.rows), dense.width, dense.description()
    work = width * (width / 2 + 24)
    chunk = max(1, min(dense.size, max(_CACHED_CELLS // width, _CHUNK_ROWS * groups)))

    def summed(target: GroupMoments, span: Span, share: Span) -> GroupMoments:
        listed = np.empty(chunk, np.int32), np.empty(chunk, np.int32)
        space = None if dense.weights is None else np.empty(kernels.BLOCK_ROWS)
        room = chunk if share == (0, groups) else min(chunk, _count_between(labels, *share))
        scratch = np.empty(room * width), listed, space
        if not kernels.accumulate_groups(target.stack, description, labels, span, share, *scratch):
            raise InvalidRows(span[0])
        return target

    def of_span(span: Span) -> GroupMoments:
        return summed(_no_rows(groups, moments.predictors, moments.responses), span, (0, groups))

    spans = row_ranges(dense.size, work, work * _RANGE_ROWS * groups)
    if len(spans) > 1:
        for part in in_order(of_span, spans):
            kernels.merge_stacks(moments.stack, part.stack)
    else:
        list(in_order(partial(summed, moments, spans[0]), _shares(labels, groups, work)))


def _count_between(labels: np.ndarray, first: int, stop: int) -> int:
    return int(np.count_nonzero((labels >= first) & (labels < stop)))


def _add_exactly(moments: GroupMoments, dense: DenseRows, labels: np.ndarray) -> None:
    """Several times slower than `_add`, but about any centre, and with the rows' `lows`."""
    arrays = moments.stack, dense.with_weights().described(), dense.width, labels
    shares = _shares(labels, len(moments.rows), 16 * dense.width**2)
    list(in_order(partial(kernels.accumulate_exactly, *arrays), shares))


def _shares(labels: np.ndarray, groups: int, row_work: float) -> list[Span]:
    """A range of groups for each thread, with about as many rows. The cuts change no result."""
    count = min(thread_count(), len(row_ranges(len(labels), row_work)))
    if count == 1:
        return [(0, groups)]
    stride = len(labels) // _SAMPLED | 1  # odd, to miss fewer groups whose rows come in turn
    sample = np.sort(labels[::stride])
    sample = sample[sample >= 0]
    cuts = sample[len(sample) * np.arange(1, count) // count].tolist() if len(sample) else []
    return list(pairwise([0, *cuts, groups]))
