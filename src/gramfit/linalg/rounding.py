"""The rounding errors of computed columns, such as powers, in their moments.

A column x is its float64 value h plus an error l. Each l is summed as one more column, and then
Σw x x' = Σw h h' + Σw h l' + Σw l h' + Σw l l'.
"""

import numpy as np

from gramfit import kernels
from gramfit.core.rows import Rows, Sparse


def with_errors_as_columns(rows: Rows) -> Rows:
    """The predictors, and then the errors of those that have some."""
    assert rows.rounding is not None
    errors = rows.rounding.errors
    dense, width = rows.dense + errors.dense, rows.width + errors.width
    both = rows._replace(width=width, dense=dense, rounding=None)
    if rows.sparse is None or rows.dense_at is None:
        return both
    dense_at = np.arange(errors.width) if errors.dense_at is None else errors.dense_at
    both = both._replace(dense_at=np.append(rows.dense_at, rows.width + dense_at))
    if errors.sparse is None:
        return both
    (starts, columns, values), more = rows.sparse, errors.sparse
    row_ends = np.repeat(starts[1:], np.diff(more.starts))
    columns = np.insert(columns, row_ends, rows.width + more.columns)
    values = np.insert(values, row_ends, more.values)
    return both._replace(sparse=Sparse(starts + more.starts, columns, values))


def fold_errors(gram: np.ndarray, scaling: np.ndarray, predictors: int, at: np.ndarray) -> None:
    """In moments of `with_errors_as_columns`, add each error to its predictor, in place.

    A predictor keeps its scaling, so rank is still judged by the rounding that inputs may have.
    """
    values, errors = 1 + at, 1 + predictors + np.arange(len(at))
    shifts = np.append(scaling[kernels.SHIFT, : 1 + predictors], np.zeros(len(at)))
    kernels.recentre(gram, scaling, shifts)
    scales = np.array([kernels.scale_for(peak) for peak in scaling[kernels.PEAK]])
    ratios = scales[values] / scales[errors]  # powers of two
    full = np.empty_like(gram)
    kernels.mirror(gram, full)
    for side in full, full.swapaxes(1, 2):  # the columns, and then the rows
        sums = kernels.dd_add(tuple(side[:, :, values]), tuple(side[:, :, errors] * ratios))
        side[:, :, values] = sums
    gram[:] = full
    # A product that was rounded to a whole number isn't one.
    scaling[kernels.FRACTION, values[scaling[kernels.PEAK, errors] > 0]] = 1.0
