"""Linear regression from scratch: lists and the standard library, written to be read.

A matrix is a list of rows. Read `matrices.py` first, then `closed_form.py` and `descent.py`.
For real work use `gramfit.fit`, which is far faster and also gives the statistics.
"""

from gramfit.scratch.closed_form import normal_equation, origin_then_bias
from gramfit.scratch.descent import descent_steps, gradient_descent
from gramfit.scratch.matrices import inverse, multiply, transpose
from gramfit.scratch.simulation import simulate

__all__ = [
    "descent_steps",
    "gradient_descent",
    "inverse",
    "multiply",
    "normal_equation",
    "origin_then_bias",
    "simulate",
    "transpose",
]
