"""What every solver returns."""

from typing import NamedTuple

from gramfit.solvers.factor import Factor
from gramfit.solvers.line import Line


class Solution(NamedTuple):
    line: Line  # an aliased column has a slope of zero
    residual_norm: float  # the root of the weighted sum of squared residuals; NaN if unresolved
    factor: Factor | None  # None where the line isn't that of least squares: no inference
