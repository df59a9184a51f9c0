"""A table's rows in order of time, the window that ends at each, and the table of their fits."""

from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError, warn
from gramfit.core.numbering import distinct
from gramfit.core.tables import Table, as_frame, frame_of
from gramfit.core.times import instants
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.keys import beside, in_key_order, labels_of
from gramfit.fitting.many.numbers import Numbers, joined, numbers_of
from gramfit.fitting.many.references import left_out_columns, lowest_in_windows, substitution
from gramfit.fitting.many.remarks import WindowRemarks, warn_of_reading
from gramfit.fitting.many.sliding import Windows, fit_windows
from gramfit.fitting.many.window import Window, window_starts

MAX_CELLS = 2_000_000_000  # rows times coefficients: 16 GB for the rows, and as much for the table


class Rolling(NamedTuple):
    window: Window
    on: str | None
    by: tuple[str, ...]
    min_rows: int | None
    std_errors: bool
    frequency: bool


def rolling_table(table: Table, design: FormulaDesign, rolling: Rolling) -> pl.DataFrame:
    numbers, usable, keys, tally = _read(table, design)
    shown = slice(1 - design.intercept, None)
    names = [INTERCEPT, *design.names][shown]
    labels = names + [f"{name}_std_error" for name in names if rolling.std_errors]
    if len(set(labels)) < len(labels):
        raise GramfitError(
            "A coefficient has the name of another's standard error. Rename its column."
        )
    ranked, firsts = _in_order(keys, rolling)
    windows = _windows(numbers, usable, keys, ranked, firsts, design, rolling)
    columns = np.empty((len(labels), len(usable)))
    if ranked is not None and len(ranked) < len(usable):
        columns[:] = np.nan
    remarks = WindowRemarks(design.names)
    for some, fits in fit_windows(numbers, windows, design.intercept, rolling.std_errors):
        remarks.add(fits)
        places = some if ranked is None else ranked[some]
        columns[: len(names), places] = fits.estimates[0, shown] + 0.0
        if rolling.std_errors:
            n = fits.observations(windows.stops[some] - windows.starts[some], rolling.frequency)
            columns[len(names) :, places] = fits.std_errors(fits.df_resid(n))[shown]
    warn_of_reading(table, design)
    if lost := tally.missing:
        counts = ", ".join(f"{count:,} in {name}" for name, count in tally.by_column.items())
        warn(f"Left out {lost:,} row{'s' * (lost > 1)} with missing values ({counts}).")
    remarks.warn()
    return beside(keys, as_frame(dict(zip(labels, columns, strict=True))))


def _read(table: Table, design: FormulaDesign) -> tuple[Numbers, np.ndarray, pl.DataFrame, Dropped]:
    """The usable rows; which of all the rows those are; the keys of all; the tally of the rest."""
    parts, usable, keys, tally = [], [], [], Dropped()
    for batch in table.batches():
        if (batch.start + batch.frame.height) * (len(design.names) + 1) > MAX_CELLS:
            raise GramfitError(
                f"Windows hold every row, and rows times coefficients may be {MAX_CELLS:,} at "
                "most. Fit fewer of either at a time."
            )
        numbers, kept, dropped = numbers_of(design, batch)
        marks = np.full(batch.frame.height, kept is None)
        if kept is not None:
            marks[kept] = True
        parts.append(numbers)
        usable.append(marks)
        keys.append(frame_of([batch.frame[name] for name in design.keys]))
        tally = tally.merge(dropped)
    if not any(marks.any() for marks in usable):
        raise tally.no_rows_error()
    return joined(parts), np.concatenate(usable), pl.concat(keys), tally


def _in_order(keys: pl.DataFrame, rolling: Rolling) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The rows that have their keys, by group and time; and where each one's group begins.

    Rows of one time keep their order. None stands for all the rows as they are, in one group.
    """
    if not keys.width:
        return None, None
    order = {"group": np.zeros(keys.height, np.intp)}
    if rolling.by:
        order["group"] = labels_of(keys, in_key_order(distinct(keys[[*rolling.by]])))
    frame = pl.DataFrame(order)
    if rolling.on is not None:
        frame = frame.with_columns(time=instants(keys[rolling.on])).fill_nan(None)
    ranked = frame.with_row_index().filter(pl.col("group") >= 0).drop_nulls()
    ranked = ranked.sort(frame.columns, maintain_order=True)
    groups = ranked["group"].to_numpy()
    sizes = np.bincount(groups)
    return ranked["index"].to_numpy().astype(np.intp), (np.cumsum(sizes) - sizes)[groups]


def _windows(
    numbers: Numbers,
    usable: np.ndarray,
    keys: pl.DataFrame,
    ranked: np.ndarray | None,
    firsts: np.ndarray | None,
    design: FormulaDesign,
    rolling: Rolling,
) -> Windows:
    """A window's length counts the rows given; it then holds the usable ones among them."""
    window, count = rolling.window, len(usable if ranked is None else ranked)
    times = (
        keys[rolling.on].gather(ranked)
        if rolling.on and window.span and ranked is not None
        else None
    )
    starts = window_starts(window, np.zeros(count, np.intp) if firsts is None else firsts, times)
    stops = np.arange(1, count + 1)
    too_short = stops - starts < (window.rows if window.rows and not rolling.min_rows else 0)
    order = np.arange(len(numbers.columns[0])) if ranked is None else ranked
    if not usable.all():
        used = usable if ranked is None else usable[ranked]
        if ranked is not None:
            order = (np.cumsum(usable) - 1)[ranked[used]]
        before = np.append(0, np.cumsum(used))
        starts, stops = before[starts], before[stops]
    too_short |= stops - starts < (rolling.min_rows or len(design.names) + design.intercept)
    starts = np.where(too_short, stops, starts)
    found = [lowest_in_windows(codes[order], starts, stops) for codes in numbers.codes]
    lowest = np.array(found, np.int32).reshape(len(found), count)
    for factor, levels in enumerate(lowest):
        if lacking := int(np.count_nonzero(levels)):
            warn(
                f"In {lacking:,} window{'s' * (lacking > 1)} another level is the reference, and "
                f"is null. In the first, {substitution(design, factor, levels[levels > 0][0])}"
            )
    return Windows(order, starts, stops, left_out_columns(design, lowest))
