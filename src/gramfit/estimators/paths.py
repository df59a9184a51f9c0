"""The coefficients along given alphas, for rows of any shape."""

from collections.abc import Iterator

import numpy as np

from gramfit.core.rows import Part, Rows, row_name
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.penalised.active_set import minimise
from gramfit.estimators.penalised.objective import PenaltyForm, centred_products, objectives
from gramfit.estimators.wide.choice import cells_of, is_wide
from gramfit.estimators.wide.paths import TOLERANCE, Step, steps
from gramfit.estimators.wide.sample import sample_of
from gramfit.linalg.moments import moments_of


def coefficient_path(
    rows: Rows, intercept: bool, form: PenaltyForm, alphas: np.ndarray, tolerance: float = TOLERANCE
) -> Iterator[Step]:
    """The fit at each alpha, to rows with one response whose values have been checked.

    It is quickest if the alphas descend. `tolerance` is that of `lasso_path`, for wide rows.
    """
    if is_wide(rows.width, cells_of(rows)):
        sample = sample_of(
            [Part(rows, 0, rows.size, row_name)], ArrayDesign(rows.width, intercept, None)
        )
        yield from steps(sample, intercept, form, alphas, tolerance)
        return
    data, start = centred_products(moments_of(rows), intercept), None
    for objective in objectives(data, 0, form, alphas):
        best = minimise(objective, start).coef
        start, coef = best[0], data.linear_predictor(0, best).coef[0]
        yield Step(float(coef[0]), coef[1:-1], True)
