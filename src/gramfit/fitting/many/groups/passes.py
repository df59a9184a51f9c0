"""The passes over a table that fit each of its groups."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.dropped import Dropped
from gramfit.core.errors import listing, warn
from gramfit.core.tables import Table
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.fits import Fits, moments_bytes
from gramfit.fitting.many.groups.bases import group_bases
from gramfit.fitting.many.groups.moments import Labelled, group_moments
from gramfit.fitting.many.groups.own_designs import OwnDesigns, own_designs
from gramfit.fitting.many.groups.pieces import GroupedTable, Piece, lows_only_in
from gramfit.fitting.many.groups.solver import Problems, refine, solve_groups
from gramfit.fitting.many.keys import distinct_keys
from gramfit.fitting.many.messages import counted, warn_of_reading
from gramfit.fitting.many.reference_levels import left_out_columns
from gramfit.fitting.rounding import rounding_matters
from gramfit.inference.result import Options

MOMENTS_BYTES = 256 << 20  # held at once; further groups wait for another pass

Read = Callable[[], Iterator[Piece]]


class Groups(NamedTuple):
    design: FormulaDesign
    keys: pl.DataFrame
    own: OwnDesigns | None  # if the groups learn constants
    exact: np.ndarray  # which groups add back the rounding of powers and products
    read: Read  # another pass
    problems: Problems
    fits: Fits
    first_levels: np.ndarray  # for each of the design's `compared_levels`, each group's first level
    dropped: np.ndarray  # the number of each group's rows with a missing value
    tally: Dropped  # of the rows left out of the whole table

    @property
    def rows(self) -> np.ndarray:
        """The number that each group's fit used."""
        return self.problems.moments.rows

    @property
    def faults(self) -> dict[int, str]:
        """Why a group has no design."""
        return self.own.faults if self.own else {}


def fit_groups(
    table: Table, design: FormulaDesign, by: Sequence[str], options: Options
) -> Iterator[Groups]:
    """The groups in order, as many at a time as there is memory for."""
    rows = GroupedTable(table, *distinct_keys(table, by), options.covariance.keys)
    at_once = max(1, MOMENTS_BYTES // moments_bytes(len(design.names) + 2))
    usable, incomplete = 0, 0
    for first in range(0, max(rows.keys.height, 1), at_once):
        groups = _fit_some(rows.some(first, at_once), design, options.frequency)
        usable += groups.rows.sum() + len(groups.faults)
        incomplete += groups.dropped.sum()
        if not usable and first + at_once >= rows.keys.height:
            raise groups.tally.no_rows_error()
        yield groups
    warn_of_reading(table, design)
    keyless = groups.tally.missing - int(incomplete)
    if keyless:
        warn(f"Left out {counted(keyless, 'row')} with no value in {listing(by)}.")


def _fit_some(rows: GroupedTable, design: FormulaDesign, frequency: bool) -> Groups:
    """As `fit_exactly` does, fit again if a group needs what was rounded off its products."""
    own = own_designs(rows, design, frequency) if design.learned_numeric_calls() else None
    groups = _one_pass(rows, design, own, np.zeros(rows.keys.height, bool))
    if len(design.rounded_columns):
        exact = _need_lows(groups.problems, groups.fits, design.rounded_columns)
        groups = _one_pass(rows, design, own, exact) if exact.any() else groups
    refine(groups.problems, groups.fits)
    return groups


def _need_lows(problems: Problems, fits: Fits, rounded: np.ndarray) -> np.ndarray:
    """A mask of the groups in whose fits the rounding of these predictors would show."""
    at, bases = 1 + rounded, group_bases(problems, fits.is_solved)
    scales = np.where(fits.is_solved, bases.scales[:, at].T, 1.0)
    norms = bases.pivots[:, kernels.INPUT_ROUNDING, at].T / scales
    return rounding_matters(norms, fits.unit_errors[at], fits.estimates[0, at], fits.residual_norm)


def _one_pass(
    rows: GroupedTable, design: FormulaDesign, own: OwnDesigns | None, exact: np.ndarray
) -> Groups:
    count, encoding = len(exact), replace(design, exact=True) if exact.any() else design

    def read() -> Iterator[Piece]:
        for piece in own.pieces if own else rows.pieces(encoding):
            yield piece._replace(dense=lows_only_in(exact, piece.dense, piece.labels))

    # The last place of each takes the rows of other groups, whose label is -1.
    missing, tally = np.zeros(count + 1, np.intp), Dropped()
    first_levels = np.full((len(design.compared_levels), count + 1), 2**31 - 1, np.int32)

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
    problems = Problems(moments, design.intercept, left_out, partial(_labelled, read))
    fits = solve_groups(problems)
    return Groups(
        design, rows.keys, own, exact, read, problems, fits, first_levels, missing[:count], tally
    )


def _labelled(read: Read) -> Labelled:
    return ((piece.dense, piece.labels) for piece in read())
