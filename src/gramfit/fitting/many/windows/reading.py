"""All the rows of a table, held: those that are fitted, and those that can be predicted."""

from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.tables import Batch, Table, frame_of
from gramfit.design.formula import FormulaDesign
from gramfit.design.formula.evaluation import evaluate
from gramfit.design.formula.selection import select_rows
from gramfit.fitting.many.dense_rows import DenseRows, concatenated, dense_rows, written_out

MAX_CELLS = 2_000_000_000  # rows times coefficients: 16 GB for the rows, and as much for the table


class Points(NamedTuple):
    """The rows that can be predicted: those within `where` that have their predictors."""

    rows: DenseRows  # the response is less the offset, and may be NaN
    offsets: np.ndarray
    is_point: np.ndarray  # for each row given


class HeldRows(NamedTuple):
    dense: DenseRows  # the usable rows
    usable: np.ndarray  # for each row given
    keys: pl.DataFrame  # of each row given
    dropped: Dropped
    points: Points | None


def read_rows(table: Table, design: FormulaDesign, with_points: bool) -> HeldRows:
    parts = [_of_batch(design, batch, with_points) for batch in table.batches()]
    rows = parts[0] if len(parts) == 1 else _joined(parts)
    if not rows.dense.size:
        raise rows.dropped.no_rows_error()
    return rows


def _of_batch(design: FormulaDesign, batch: Batch, with_points: bool) -> HeldRows:
    if (batch.start + batch.frame.height) * (design.width + 1) > MAX_CELLS:
        raise GramfitError(
            f"Windows hold every row, and rows times coefficients may be {MAX_CELLS:,} at "
            "most. Fit fewer of either at a time."
        )
    dense, kept, dropped = dense_rows(design, batch)
    usable = np.full(batch.frame.height, kept is None)
    if kept is not None:
        usable[kept] = True
    points = None
    if with_points and kept is None and not design.offsets:
        points = Points(dense._replace(weights=None, codes=()), np.zeros(dense.size), usable)
    elif with_points:
        points = _points_in(design, batch)
    keys = frame_of([batch.frame[name] for name in design.keys])
    return HeldRows(dense, usable, keys, dropped, points)


@np.errstate(all="ignore")
def _points_in(design: FormulaDesign, batch: Batch) -> Points:
    """A row needs no response or weight to be predicted."""
    is_point = np.zeros(batch.frame.height, bool)
    columns, _ = select_rows(design.read(batch), design.predict_columns, design.where_node)
    places = np.arange(columns.size)
    if columns.kept is not None:
        places = columns.kept
        batch = batch._replace(frame=batch.frame[places], locate=columns.locate)
    rows, known, _ = replace(design, unseen="missing").encode_new(batch)
    y = evaluate(design.response_node, columns, design.constants)
    if known is not None:
        places, y = places[known], y[known]
    is_point[places] = True
    offsets = np.zeros(rows.size) if rows.offset is None else rows.offset
    return Points(written_out(rows._replace(y=y - offsets)), offsets, is_point)


def _joined(parts: list[HeldRows]) -> HeldRows:
    dense, usable, keys, dropped, points = zip(*parts, strict=True)
    all_points = None
    if points[0] is not None:
        rows, offsets, is_point = zip(*points, strict=True)
        all_points = Points(concatenated(rows), np.concatenate(offsets), np.concatenate(is_point))
    tally = reduce(Dropped.merge, dropped)
    return HeldRows(concatenated(dense), np.concatenate(usable), pl.concat(keys), tally, all_points)
