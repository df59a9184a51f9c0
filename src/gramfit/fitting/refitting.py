"""A result fitted again, from its moments alone."""

from functools import partial

import numpy as np

from gramfit.core.dropped import Dropped
from gramfit.core.rows import Part, Rows, Stream
from gramfit.estimators.least_squares import LeastSquares
from gramfit.fitting.pipeline import extend
from gramfit.inference.result import Result


def refitted(result: Result) -> Result:
    width = result.design.width
    no_rows = Rows(0, width, (np.empty((0, width)),), np.empty((0, len(result.solutions))))
    return extend(result, Stream(partial(iter, [Part(no_rows, 0, 0, str, None, Dropped())])))


def with_inference(result: Result) -> Result:
    """Least squares with its aliased columns and standard errors, if it was fitted without."""
    if all(each.inference or each.estimator != LeastSquares() for each in result.solutions):
        return result
    result = result.with_moments()
    return refitted(result) if result.has_moments else result
