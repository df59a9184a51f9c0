"""The passes over a table that fit each of its groups."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError, listing, warn
from gramfit.core.tables import Batch, Table
from gramfit.design.formula import FormulaDesign, with_own_constants
from gramfit.fitting.many.dense_rows import DenseRows, concatenated, dense_rows
from gramfit.fitting.many.fits import Fits, moments_bytes
from gramfit.fitting.many.keys import distinct_keys, labels_of
from gramfit.fitting.many.messages import counted, warn_of_reading
from gramfit.fitting.many.reference_levels import left_out_columns
from gramfit.fitting.many.solver import (
    MOMENTS_BYTES,
    GroupMoments,
    Labelled,
    exact_coefficients,
    group_moments,
    solve_groups,
)
from gramfit.inference.result import Options

_CELLS = 8_000_000  # of a batch, once its factors are spread into columns


class Piece(NamedTuple):
    """Some usable rows with their groups' numbers, and what was left out beside them."""

    dense: DenseRows
    labels: np.ndarray
    keys: Mapping[str, pl.Series]  # those that the standard errors read
    incomplete: np.ndarray  # the labels of the rows with a missing value
    dropped: Dropped


class Groups(NamedTuple):
    design: FormulaDesign
    keys: pl.DataFrame
    moments: GroupMoments
    fits: Fits
    dropped: np.ndarray  # the number of each group's rows with a missing value
    first_levels: np.ndarray  # for each of the design's `compared_levels`, each group's first level
    left_out: np.ndarray  # the columns of those levels
    own_designs: dict[int, FormulaDesign] | None  # if the groups learn constants
    faults: dict[int, str]  # why a group has no design
    read: Callable[[], Iterator[Piece]]  # another pass

    @property
    def rows(self) -> np.ndarray:
        """The number that each group's fit used."""
        return self.moments.rows

    def exact_coefficients(self) -> np.ndarray:
        """It takes a pass."""
        reread = partial(_labelled, self.read)
        return exact_coefficients(
            self.fits, self.moments, self.design.intercept, self.left_out, reread
        )


def fit_groups(
    table: Table, design: FormulaDesign, by: Sequence[str], options: Options
) -> Iterator[Groups]:
    """The groups in order, as many at a time as there is memory for."""
    keys = distinct_keys(table, by)
    at_once = max(1, MOMENTS_BYTES // moments_bytes(len(design.names) + 2))
    usable, dropped, in_groups = 0, Dropped(), 0
    for first in range(0, max(keys.height, 1), at_once):
        groups, dropped = _fit_some(table, design, options, keys.slice(first, at_once))
        usable += groups.rows.sum() + len(groups.faults)
        in_groups += groups.dropped.sum()
        if not usable and first + at_once >= keys.height:
            raise dropped.no_rows_error()
        yield groups
    warn_of_reading(table, design)
    if keyless := dropped.missing - int(in_groups):
        warn(f"Left out {counted(keyless, 'row')} with no value in {listing(by)}.")


def slices_of(table: Table, design: FormulaDesign) -> Iterator[Batch]:
    """The table in batches that are small enough for dense columns."""
    most = max(1, _CELLS // (len(design.names) + 2))
    for batch in table.batches():
        yield from batch.slices(most) if batch.frame.height > most else [batch]


def rows_of_each(batch: Batch, labels: np.ndarray) -> Iterator[tuple[int, np.ndarray, Batch]]:
    """Each group that has rows here, their places in the batch, and a batch of those alone."""
    order = np.argsort(labels, kind="stable")
    frame, edges = batch.frame[order], np.flatnonzero(np.diff(labels[order], prepend=-1))
    for start, stop in pairwise([*edges.tolist(), len(order)]):
        at = order[start:stop]
        yield int(labels[at[0]]), at, Batch(frame[start:stop], 0, partial(_locate, batch, at))


def _locate(batch: Batch, places: np.ndarray, row: int) -> str:
    return batch.locate(int(places[row]))


def _fit_some(
    table: Table, design: FormulaDesign, options: Options, keys: pl.DataFrame
) -> tuple[Groups, Dropped]:
    """These groups, and the tally of the rows left out of the whole table."""
    count, own_designs, faults = keys.height, None, dict[int, str]()
    read = partial(_pieces, table, design, options, keys)
    if design.learned_numeric_calls():
        held, own_designs, faults = _with_own_designs(table, design, options, keys)
        read = partial(iter, held)
    # The last place of each takes the rows of other groups, whose label is -1.
    missing, tally = np.zeros(count + 1, np.intp), Dropped()
    first_levels = np.full(
        (len(design.compared_levels), count + 1), np.iinfo(np.int32).max, np.int32
    )

    def tallied() -> Labelled:
        nonlocal tally
        for dense, labels, _, incomplete, dropped in read():
            tally = tally.merge(dropped)
            np.add.at(missing, incomplete, 1)
            for first, codes in zip(first_levels, dense.codes, strict=True):
                np.minimum.at(first, labels, codes)
            yield dense, labels

    moments = group_moments(tallied(), count, len(design.names))
    first_levels = first_levels[:, :count] * (moments.rows > 0)
    left_out = left_out_columns(design, first_levels)
    fits = solve_groups(moments, design.intercept, left_out, partial(_labelled, read))
    found = moments, fits, missing[:count], first_levels, left_out
    return Groups(design, keys, *found, own_designs, faults, read), tally


def _labelled(read: Callable[[], Iterator[Piece]]) -> Labelled:
    return ((piece.dense, piece.labels) for piece in read())


def _pieces(
    table: Table, design: FormulaDesign, options: Options, keys: pl.DataFrame
) -> Iterator[Piece]:
    for batch in slices_of(table, design):
        yield _piece(design, options, batch, labels_of(batch.frame, keys))


def _piece(design: FormulaDesign, options: Options, batch: Batch, labels: np.ndarray) -> Piece:
    dense, kept, dropped = dense_rows(design, batch)
    incomplete = labels[design.incomplete(batch)] if dropped.missing else labels[:0]
    keys = {name: batch.frame[name] for name in options.covariance.keys}
    if kept is not None:
        labels, keys = labels[kept], {name: key.gather(kept) for name, key in keys.items()}
    return Piece(dense, labels, keys, incomplete, dropped)


def _with_own_designs(
    table: Table, design: FormulaDesign, options: Options, keys: pl.DataFrame
) -> tuple[list[Piece], dict[int, FormulaDesign], dict[int, str]]:
    """Each group's rows, with scale, center and poly learned from those alone. All are held."""
    pieces, frames = [], []
    for batch in table.batches():
        # The shared design finds the faults in the rows, and tallies them, as for any formula.
        piece = _piece(design, options, batch, labels_of(batch.frame, keys))
        nothing = _piece(
            design, options, batch._replace(frame=batch.frame.clear()), piece.labels[:0]
        )
        pieces.append(nothing._replace(incomplete=piece.incomplete, dropped=piece.dropped))
        frames.append(batch.frame)
    whole, own, designs, faults = Batch(pl.concat(frames), 0, str), [], {}, {}
    for group, at, rows in rows_of_each(whole, labels_of(whole.frame, keys)):
        rows = rows._replace(locate="its row {}".format)
        try:
            learned = with_own_constants(design, rows, options.frequency)
            own.append(_piece(learned, options, rows, np.full(len(at), group)))
            designs[group] = learned
        except GramfitError as fault:
            faults[group] = str(fault).splitlines()[0]
    if own:
        dense, labels = concatenated([p.dense for p in own]), np.hstack([p.labels for p in own])
        joined = {name: pl.concat(piece.keys[name] for piece in own) for name in own[0].keys}
        pieces.append(Piece(dense, labels, joined, labels[:0], Dropped()))
    return pieces, designs, faults
