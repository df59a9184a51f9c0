"""Each window's size and goodness of fit, and what it predicts for its last row and the next."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.core.tables import Batch
from gramfit.design.formula import FormulaDesign
from gramfit.design.formula.evaluation import evaluate
from gramfit.design.formula.selection import select_rows
from gramfit.fitting.many.windows.bounds import Places
from gramfit.fitting.many.windows.sliding import Solved
from gramfit.inference import definitions

STATISTICS = "n", "r_squared", "sigma", "fit", "residual", "forecast"


class Points(NamedTuple):
    """Every row given. Those outside `where` or without their predictors are all NaN."""

    values: np.ndarray  # a row of each: 1, the predictors, and the response less the offset
    offsets: np.ndarray


@np.errstate(all="ignore")
def points_in(design: FormulaDesign, batch: Batch) -> Points:
    """A row needs no response or weight to be predicted."""
    values = np.full((batch.frame.height, design.width + 2), np.nan)
    offsets = np.zeros(batch.frame.height)
    columns, _ = select_rows(design.read(batch), design.predict_columns, design.where_node)
    places = np.arange(columns.size)
    if columns.kept is not None:
        places = columns.kept
        batch = batch._replace(frame=batch.frame[places], locate=columns.locate)
    if columns.size:
        rows, known, _ = replace(design, unseen="missing").encode_new(batch)
        y = evaluate(design.response_node, columns, design.constants)
        if known is not None:
            places, y = places[known], y[known]
        offsets[places] = 0.0 if rows.offset is None else rows.offset
        values[places] = np.column_stack(
            [np.ones(len(places)), *rows.all_dense(), y - offsets[places]]
        )
    return Points(values, offsets)


def rows_to_predict(places: Places, points: Points) -> np.ndarray:
    """For each window, its own row and the next in its group; -1 where there is none to predict."""
    asked = np.full((len(places.group_starts), 2), -1)
    own = np.arange(len(asked)) if places.ends is None else places.ends
    asked[:, 0] = np.where(np.isnan(points.values[own, 0]), -1, own)
    asked[:-1, 1] = np.where(np.diff(places.group_starts) == 0, asked[1:, 0], -1)
    return asked


@np.errstate(invalid="ignore", over="ignore")
def write_statistics(
    columns: np.ndarray,
    rows: slice | np.ndarray,
    solved: Solved,
    n: np.ndarray,
    points: Points,
    usable: np.ndarray,
) -> None:
    """Fill in the `STATISTICS` that some windows give. `rows` are those at which they end."""
    fits, lows, asked = solved
    columns[0, rows] = np.where(fits.is_solved, n, np.nan)
    columns[1, rows] = np.where(fits.is_solved, fits.r_squared(), np.nan)
    columns[2, rows] = definitions.sigma(fits.residual_norm, fits.df_resid(columns[0, rows]))
    own, following = np.where(fits.is_solved, asked.T, -1).copy()
    fitted, residuals = np.empty((2, len(own)))
    kernels.predict_each(points.values, own, fits.estimates[0], lows, fitted, residuals)
    residuals[usable[rows] & (fits.residual_norm == 0)] = 0.0  # a perfect fit shows as one
    columns[3, rows], columns[4, rows] = fitted + points.offsets[own], residuals
    kernels.predict_each(points.values, following, fits.estimates[0], lows, fitted, residuals)
    columns[5, following[following >= 0]] = (fitted + points.offsets[following])[following >= 0]
