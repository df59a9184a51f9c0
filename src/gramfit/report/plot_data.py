"""The arrays behind each picture. A NaN leaves its row out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Residuals:
    """A value for each row given. Panels are left out when their arrays are absent or all NaN."""

    fitted: np.ndarray
    residual: np.ndarray
    leverage: np.ndarray | None = None
    studentized: np.ndarray | None = None  # by the error without that row, as R's rstudent
    cooks_distance: np.ndarray | None = None
    rank: int = 0  # with df_resid, it places the contours of Cook's distance
    df_resid: float = 0
    index: Sequence[object] | None = None  # the rows' labels, by position

    def label(self, row: int) -> str:
        """The row's label, or else its position, counted from 0."""
        return str(row if self.index is None else self.index[row])


@dataclass(frozen=True, eq=False)
class Line:
    """The rows of a model with one predictor, and its curve on an ascending grid."""

    x_name: str
    y_name: str
    x: np.ndarray
    y: np.ndarray
    grid: np.ndarray
    fit: np.ndarray
    low: np.ndarray | None = None
    high: np.ndarray | None = None
    level: float = 0.95


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The held-out mean squared error at each alpha."""

    alphas: np.ndarray
    errors: np.ndarray
    chosen: float
    std_errors: np.ndarray | None = None
    least: float | None = None  # the alpha of the least error, if another rule chose


@dataclass(frozen=True, eq=False)
class CoefficientPath:
    """Each slope times its column's standard deviation, at each alpha."""

    alphas: np.ndarray  # descending
    coef: np.ndarray  # a row for each alpha
    names: Sequence[str]
    alpha: float  # the model's own
