"""The table of the windows' fits."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import as_frame, frame_of
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.fits import Fits
from gramfit.fitting.many.keys import with_keys
from gramfit.fitting.many.reference_levels import left_out_columns
from gramfit.fitting.many.windows.bounds import Bounds, Places, window_bounds, window_places
from gramfit.fitting.many.windows.levels import first_levels_in, too_few_rows
from gramfit.fitting.many.windows.notes import WindowNotes, warn_of_missing, warn_of_references
from gramfit.fitting.many.windows.options import WindowOptions
from gramfit.fitting.many.windows.reading import HeldRows
from gramfit.fitting.many.windows.sliding import Solved, Windows, fit_windows
from gramfit.fitting.many.windows.statistics import STATISTICS, rows_to_predict, write_statistics


def table_of_windows(
    rows: HeldRows, design: FormulaDesign, options: WindowOptions, frequency: bool
) -> pl.DataFrame:
    shown = slice(1 - design.intercept, None)
    names = [INTERCEPT, *design.names][shown]
    headings = _headings(names, options)
    places = window_places(rows.keys, len(rows.usable), options)
    windows = _windows(rows, places, design, options)
    points, is_fitted = rows.points, places.at_ends(rows.usable)
    # Columns are filled in the windows' order. A last place holds the NaN of rows with no window.
    columns = np.empty((len(headings), len(is_fitted) + 1))
    columns[:, -1] = np.nan

    def write(some: slice, solved: Solved) -> Fits:
        fits, count = solved.fits, len(names)
        np.add(fits.estimates[0, shown], 0.0, out=columns[:count, some])  # without negative zeros
        n = fits.observations(windows.bounds.some(some).lengths, frequency)
        if options.std_errors:
            columns[count : 2 * count, some] = fits.std_errors(fits.df_resid(n))[shown]
        if points:
            write_statistics(columns[-len(STATISTICS) :, some], solved, n, points, is_fitted[some])
        return fits

    notes = WindowNotes(design.names)
    for fits in fit_windows(windows, write):
        notes.add(fits)
    warn_of_missing(rows.dropped)
    notes.warn()
    if points:  # a window's forecast belongs to the next row
        columns[-1] = np.roll(columns[-1], 1)
        columns[-1, -1] = np.nan
    by_row = _by_row(columns, places.ends, len(rows.usable))
    frame = as_frame(dict(zip(headings, by_row, strict=True)))
    if points and not frequency:
        frame.replace_column(headings.index("n"), frame["n"].cast(pl.Int64))
    return with_keys(frame_of([rows.keys[name] for name in options.keys]), frame)


def _windows(
    rows: HeldRows, places: Places, design: FormulaDesign, options: WindowOptions
) -> Windows:
    bounds = window_bounds(rows.keys, places, rows.usable, options)
    if not options.min_rows:
        bounds.empty(too_few_rows(design, rows.dense, bounds))
    first_levels = first_levels_in(bounds, rows.dense.codes)
    warn_of_references(design, first_levels)
    windows = Windows(
        _with_growth(rows.dense, bounds),
        bounds,
        left_out_columns(design, first_levels),
        design.intercept,
        errors=options.std_errors or options.statistics,
    )
    if rows.points is None:
        return windows
    return windows._replace(points=rows.points.rows, asked=rows_to_predict(places, rows.points))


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
    weights = np.ones(dense.size) if dense.weights is None else dense.weights.copy()
    weights[bounds.order] *= bounds.decay.growth
    return dense._replace(weights=weights)
