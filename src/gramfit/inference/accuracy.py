"""How well a model predicts some rows: what `Model.score` gives."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows, Source
from gramfit.linalg.linear_predictor import LinearPredictor, residuals
from gramfit.linalg.moments import Moments, centred, merge, moments_of


class Score(NamedTuple):
    r_squared: float  # about the mean of these rows; NaN if their response is constant
    rmse: float
    mae: float


def score(source: Source[Part], linear_predictor: LinearPredictor) -> Score:
    moments = source.reduce(partial(_error_moments, linear_predictor), merge)
    if not moments.rows:
        raise GramfitError("None of these rows is complete and has weight.")
    scales = moments.scales
    total = math.sqrt(max(centred(moments, True)[0, 0], 0.0)) / scales[1]
    norm = math.sqrt(centred(moments, False)[1, 1]) / scales[2]
    r_squared = 1 - (norm / total) * (norm / total) if total else math.nan
    return Score(float(r_squared), float(norm / math.sqrt(moments.weight)), float(moments.means[2]))


def counted_residuals(linear_predictor: LinearPredictor, rows: Rows) -> np.ndarray:
    """Zero for a row of weight zero, which may hold anything."""
    errors = residuals(linear_predictor, rows)[0]
    return errors if rows.weights is None else np.where(rows.weights == 0, 0.0, errors)


def _error_moments(linear_predictor: LinearPredictor, part: Part) -> Moments:
    """Those of the response and the absolute residual."""
    rows = part.rows
    assert rows.y is not None
    y, errors = rows.plus_offset(rows.y), abs(counted_residuals(linear_predictor, rows))
    return moments_of(Rows(rows.size, 1, (y,), errors, rows.weights))
