"""Each window's size and goodness of fit, and what it predicts for its last row and the next."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.tables import Batch
from gramfit.design.formula import FormulaDesign
from gramfit.design.formula.evaluation import evaluate
from gramfit.design.formula.selection import select_rows
from gramfit.fitting.many.dense_rows import DenseRows, concatenated, written_out
from gramfit.fitting.many.windows.bounds import Places
from gramfit.fitting.many.windows.sliding import Solved, described
from gramfit.inference import definitions

STATISTICS = "n", "r_squared", "sigma", "fit", "residual", "forecast"


class Points(NamedTuple):
    """The rows that can be predicted: those within `where` that have their predictors."""

    rows: DenseRows  # the response is less the offset, and may be NaN
    offsets: np.ndarray
    is_point: np.ndarray  # for each row given


def points_of(dense: DenseRows) -> Points:
    """Those of a batch that has no offset, and whose every row is fitted."""
    return Points(dense, np.zeros(dense.size), np.ones(dense.size, bool))


@np.errstate(all="ignore")
def points_in(design: FormulaDesign, batch: Batch) -> Points:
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
    offsets, is_point[places] = np.zeros(rows.size) if rows.offset is None else rows.offset, True
    return Points(written_out(rows._replace(y=y - offsets)), offsets, is_point)


def joined(parts: list[Points]) -> Points:
    rows, offsets, is_point = zip(*parts, strict=True)
    plain = [each._replace(weights=None, codes=()) for each in rows]
    return Points(concatenated(plain), np.concatenate(offsets), np.concatenate(is_point))


def rows_to_predict(places: Places, points: Points) -> np.ndarray:
    """For each window, the points of its own row and of the next in its group; -1 for none."""
    own = np.where(points.is_point, np.cumsum(points.is_point) - 1, -1)
    asked = np.full((len(places.group_starts), 2), -1)
    asked[:, 0] = own if places.ends is None else own[places.ends]
    np.copyto(asked[:-1, 1], asked[1:, 0], where=np.diff(places.group_starts) == 0)
    return asked


@np.errstate(invalid="ignore", over="ignore")
def write_statistics(
    columns: np.ndarray,
    solved: Solved,
    n: np.ndarray,
    points: Points,
    is_fitted: np.ndarray,
) -> None:
    """Fill in the `STATISTICS` of some windows, each with its forecast of the row that follows.

    `is_fitted` marks those whose own row is one of their rows.
    """
    fits, lows, asked = solved
    is_solved, source = fits.is_solved, described(points.rows)
    columns[0] = np.where(is_solved, n, np.nan)
    columns[1] = np.where(is_solved, fits.r_squared(), np.nan)
    columns[2] = definitions.sigma(fits.residual_norm, fits.df_resid(columns[0]))
    own, following = np.where(is_solved, asked.T, -1).copy()
    for at, fitted in (following, columns[5]), (own, columns[3]):  # the own residuals stay
        kernels.predict_each(source, at, fits.estimates[0], lows, fitted, columns[4])
        fitted += points.offsets[at]
    columns[4, is_fitted & (fits.residual_norm == 0)] = 0.0  # a perfect fit shows as one
