"""A table's rows, read whole, and the table of their windows' fits."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError, warn
from gramfit.core.tables import Table, as_frame, frame_of
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.dense_rows import DenseRows, concatenated, dense_rows
from gramfit.fitting.many.fits import Fits
from gramfit.fitting.many.keys import with_keys
from gramfit.fitting.many.messages import counted, warn_of_reading
from gramfit.fitting.many.reference_levels import first_levels_in_windows, left_out_columns
from gramfit.fitting.many.windows.bounds import Bounds, window_bounds
from gramfit.fitting.many.windows.notes import WindowNotes, warn_of_references
from gramfit.fitting.many.windows.options import WindowOptions
from gramfit.fitting.many.windows.sliding import Solved, Windows, fit_windows
from gramfit.fitting.many.windows.statistics import (
    STATISTICS,
    Points,
    joined,
    points_in,
    points_of,
    rows_to_predict,
    write_statistics,
)

MAX_CELLS = 2_000_000_000  # rows times coefficients: 16 GB for the rows, and as much for the table


def table_of_windows(
    table: Table, design: FormulaDesign, options: WindowOptions, frequency: bool
) -> pl.DataFrame:
    dense, usable, keys, dropped, points = _read(table, design, options.statistics)
    shown = slice(1 - design.intercept, None)
    names = [INTERCEPT, *design.names][shown]
    headings = _headings(names, options)
    bounds, places = window_bounds(keys, usable, options, len(names))
    first_levels = first_levels_in_windows(dense.codes, *bounds[:3])
    warn_of_references(design, first_levels)
    left_out, errors = left_out_columns(design, first_levels), options.std_errors or bool(points)
    windows = Windows(_with_growth(dense, bounds), bounds, left_out, design.intercept, errors)
    if points:
        windows = windows._replace(points=points.rows, asked=rows_to_predict(places, points))
    is_fitted = usable if places.ends is None else usable[places.ends]
    # Columns are filled in the windows' order. A last place holds the NaN of rows with no window.
    columns, notes = np.empty((len(headings), len(is_fitted) + 1)), WindowNotes(design.names)
    columns[:, -1] = np.nan

    def write(some: slice, solved: Solved) -> Fits:
        fits, count = solved.fits, len(names)
        np.add(fits.estimates[0, shown], 0.0, out=columns[:count, some])  # without negative zeros
        n = fits.observations(bounds.some(some).lengths, frequency)
        if options.std_errors:
            columns[count : 2 * count, some] = fits.std_errors(fits.df_resid(n))[shown]
        if points:
            write_statistics(columns[-len(STATISTICS) :, some], solved, n, points, is_fitted[some])
        return fits

    for fits in fit_windows(windows, write):
        notes.add(fits)
    warn_of_reading(table, design)
    if dropped.missing:
        counts = ", ".join(f"{count:,} in {name}" for name, count in dropped.by_column.items())
        warn(f"Left out {counted(dropped.missing, 'row')} with missing values ({counts}).")
    notes.warn()
    if points:  # a forecast belongs to the row that it is of
        columns[-1] = np.roll(columns[-1], 1)
        columns[-1, -1] = np.nan
    frame = as_frame(dict(zip(headings, _by_row(columns, places.ends, len(usable)), strict=True)))
    if points and not frequency:
        frame = frame.with_columns(frame["n"].cast(pl.Int64))
    return with_keys(keys, frame)


def _by_row(columns: np.ndarray, ends: np.ndarray | None, rows: int) -> Iterable[np.ndarray]:
    """From the order of the windows to that of the rows given."""
    if ends is None:
        return columns[:, :-1]
    windows = np.full(rows, len(ends))
    windows[ends] = np.arange(len(ends))
    return columns.take(windows, axis=1)


def _headings(names: list[str], options: WindowOptions) -> list[str]:
    added = [f"{name}_std_error" for name in names if options.std_errors]
    added += STATISTICS if options.statistics else ()
    for name in sorted({*names} & {*added}):
        raise GramfitError(
            f"The coefficient {name!r} has the name of another column of the table. Rename its "
            f"column, or write I({name}) in the formula."
        )
    return names + added


def _with_growth(dense: DenseRows, bounds: Bounds) -> DenseRows:
    """The rows, with their weights as at the start of their eras."""
    if not len(bounds.decay.growth):
        return dense
    weights = np.ones(len(dense.columns[0])) if dense.weights is None else dense.weights.copy()
    weights[bounds.order] *= bounds.decay.growth
    return dense._replace(weights=weights)


def _read(
    table: Table, design: FormulaDesign, to_predict: bool
) -> tuple[DenseRows, np.ndarray, pl.DataFrame, Dropped, Points | None]:
    """The usable rows; which rows those are; the keys of all; the tally of the rest; any points."""
    parts, usable, keys, points, tally = [], [], [], [], Dropped()
    for batch in table.batches():
        if (batch.start + batch.frame.height) * (len(design.names) + 1) > MAX_CELLS:
            raise GramfitError(
                f"Windows hold every row, and rows times coefficients may be {MAX_CELLS:,} at "
                "most. Fit fewer of either at a time."
            )
        dense, kept, dropped = dense_rows(design, batch)
        marks = np.full(batch.frame.height, kept is None)
        if kept is not None:
            marks[kept] = True
        parts.append(dense)
        usable.append(marks)
        keys.append(frame_of([batch.frame[name] for name in design.keys]))
        tally = tally.merge(dropped)
        if to_predict:
            is_same = kept is None and not design.offsets
            points.append(points_of(dense) if is_same else points_in(design, batch))
    if not any(marks.any() for marks in usable):
        raise tally.no_rows_error()
    all_points = joined(points) if to_predict else None
    return concatenated(parts), np.concatenate(usable), pl.concat(keys), tally, all_points
