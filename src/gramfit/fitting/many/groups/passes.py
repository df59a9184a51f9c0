"""The passes over a table that fit each of its groups."""

from collections.abc import Iterator
from functools import partial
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
from gramfit.fitting.many.solver import MOMENTS_BYTES, Labelled, group_moments, solve_groups

_CELLS = 8_000_000  # of a batch, once its factors are spread into columns


class Groups(NamedTuple):
    keys: pl.DataFrame
    fits: Fits
    rows: np.ndarray  # the number that each group's fit used
    dropped: np.ndarray  # and the number with a missing value
    first_levels: np.ndarray  # for each of the design's `compared_levels`, each group's first level
    faults: dict[int, str]  # why a group has no design


class _Piece(NamedTuple):
    """Some usable rows with their groups' numbers, and what was left out beside them."""

    dense: DenseRows
    labels: np.ndarray
    incomplete: np.ndarray  # the labels of the rows with a missing value
    dropped: Dropped


def fit_groups(table: Table, design: FormulaDesign, frequency: bool) -> Iterator[Groups]:
    """The groups in order, as many at a time as there is memory for."""
    keys = distinct_keys(table, design.keys)
    at_once = max(1, MOMENTS_BYTES // moments_bytes(len(design.names) + 2))
    usable, dropped, in_groups = 0, Dropped(), 0
    for first in range(0, max(keys.height, 1), at_once):
        groups, dropped = _fit_some(table, design, frequency, keys.slice(first, at_once))
        usable += groups.rows.sum() + len(groups.faults)
        in_groups += groups.dropped.sum()
        yield groups
    if not usable:
        raise dropped.no_rows_error()
    warn_of_reading(table, design)
    if keyless := dropped.missing - int(in_groups):
        warn(f"Left out {counted(keyless, 'row')} with no value in {listing(design.keys)}.")


def _fit_some(
    table: Table, design: FormulaDesign, frequency: bool, keys: pl.DataFrame
) -> tuple[Groups, Dropped]:
    """These groups, and the tally of the rows left out of the whole table."""
    count, faults = keys.height, dict[int, str]()
    read = partial(_pieces, table, design, keys)
    if design.learned_numeric_calls():
        held, faults = _with_own_designs(table, design, frequency, keys)
        read = partial(iter, held)
    # The last place of each takes the rows of other groups, whose label is -1.
    missing, tally = np.zeros(count + 1, np.intp), Dropped()
    first_levels = np.full(
        (len(design.compared_levels), count + 1), np.iinfo(np.int32).max, np.int32
    )

    def tallied() -> Labelled:
        nonlocal tally
        for dense, labels, incomplete, dropped in read():
            tally = tally.merge(dropped)
            np.add.at(missing, incomplete, 1)
            for first, codes in zip(first_levels, dense.codes, strict=True):
                np.minimum.at(first, labels, codes)
            yield dense, labels

    moments = group_moments(tallied(), count, len(design.names))
    first_levels = first_levels[:, :count] * (moments.rows > 0)
    left_out = left_out_columns(design, first_levels)
    fits = solve_groups(
        moments, design.intercept, left_out, lambda: ((p.dense, p.labels) for p in read())
    )
    return Groups(keys, fits, moments.rows, missing[:count], first_levels, faults), tally


def _pieces(table: Table, design: FormulaDesign, keys: pl.DataFrame) -> Iterator[_Piece]:
    for batch in table.batches():
        for some in batch.slices(max(1, _CELLS // (len(design.names) + 2))):
            yield _piece(design, some, labels_of(some.frame, keys))


def _piece(design: FormulaDesign, batch: Batch, labels: np.ndarray) -> _Piece:
    dense, kept, dropped = dense_rows(design, batch)
    incomplete = labels[design.incomplete(batch)] if dropped.missing else labels[:0]
    return _Piece(dense, labels if kept is None else labels[kept], incomplete, dropped)


def _with_own_designs(
    table: Table, design: FormulaDesign, frequency: bool, keys: pl.DataFrame
) -> tuple[list[_Piece], dict[int, str]]:
    """Each group's rows, with scale, center and poly learned from those alone. All are held."""
    pieces, frames = [], []
    for batch in table.batches():
        # The shared design finds the faults in the rows, and tallies them, as for any formula.
        piece = _piece(design, batch, labels_of(batch.frame, keys))
        nothing = dense_rows(design, batch._replace(frame=batch.frame.clear()))[0]
        pieces.append(piece._replace(dense=nothing, labels=piece.labels[:0]))
        frames.append(batch.frame)
    frame = pl.concat(frames)
    labels = labels_of(frame, keys)
    order = np.argsort(labels, kind="stable")
    frame, edges = frame[order], np.searchsorted(labels[order], np.arange(keys.height + 1)).tolist()
    own, faults = {}, {}
    for group in range(keys.height):
        rows = Batch(frame[edges[group] : edges[group + 1]], 0, "its row {}".format)
        try:
            own[group] = dense_rows(with_own_constants(design, rows, frequency), rows)[0]
        except GramfitError as fault:
            faults[group] = str(fault).splitlines()[0]
    if own:
        sizes = [len(dense.columns[0]) for dense in own.values()]
        pieces.append(
            _Piece(concatenated([*own.values()]), np.repeat([*own], sizes), labels[:0], Dropped())
        )
    return pieces, faults
