"""A table's rows, read whole, and the table of their windows' fits."""

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError, warn
from gramfit.core.tables import Table, as_frame, frame_of
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.dense_rows import DenseRows, concatenated, dense_rows
from gramfit.fitting.many.keys import with_keys
from gramfit.fitting.many.messages import counted, warn_of_reading
from gramfit.fitting.many.reference_levels import first_levels_in_windows, left_out_columns
from gramfit.fitting.many.windows.bounds import window_bounds
from gramfit.fitting.many.windows.notes import WindowNotes, warn_of_references
from gramfit.fitting.many.windows.options import WindowOptions
from gramfit.fitting.many.windows.sliding import fit_windows

MAX_CELLS = 2_000_000_000  # rows times coefficients: 16 GB for the rows, and as much for the table


def table_of_windows(
    table: Table, design: FormulaDesign, options: WindowOptions, frequency: bool
) -> pl.DataFrame:
    dense, usable, keys, dropped = _read(table, design)
    shown = slice(1 - design.intercept, None)
    names = [INTERCEPT, *design.names][shown]
    headings = names + [f"{name}_std_error" for name in names if options.std_errors]
    if len(set(headings)) < len(headings):
        raise GramfitError(
            "A coefficient has the name of another's standard error. Rename its column."
        )
    bounds, ends = window_bounds(keys, usable, options, len(names))
    first_levels = first_levels_in_windows(dense.codes, *bounds)
    warn_of_references(design, first_levels)
    left_out = left_out_columns(design, first_levels)
    columns, notes = np.empty((len(headings), len(usable))), WindowNotes(design.names)
    if len(bounds.stops) < len(usable):  # a row without its keys has no window
        columns[:] = np.nan
    for some, fits in fit_windows(dense, bounds, left_out, design.intercept, options.std_errors):
        notes.add(fits)
        rows = some if ends is None else ends[some]
        columns[: len(names), rows] = fits.estimates[0, shown] + 0.0  # without negative zeros
        if options.std_errors:
            n = fits.observations(bounds.stops[some] - bounds.starts[some], frequency)
            columns[len(names) :, rows] = fits.std_errors(fits.df_resid(n))[shown]
    warn_of_reading(table, design)
    if dropped.missing:
        counts = ", ".join(f"{count:,} in {name}" for name, count in dropped.by_column.items())
        warn(f"Left out {counted(dropped.missing, 'row')} with missing values ({counts}).")
    notes.warn()
    return with_keys(keys, as_frame(dict(zip(headings, columns, strict=True))))


def _read(
    table: Table, design: FormulaDesign
) -> tuple[DenseRows, np.ndarray, pl.DataFrame, Dropped]:
    """The usable rows; which of all the rows those are; the keys of all; the tally of the rest."""
    parts, usable, keys, tally = [], [], [], Dropped()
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
    if not any(marks.any() for marks in usable):
        raise tally.no_rows_error()
    return concatenated(parts), np.concatenate(usable), pl.concat(keys), tally
