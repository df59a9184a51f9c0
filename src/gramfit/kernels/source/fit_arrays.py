"""The arrays in which many small fits are solved, one after another, and those of their results."""

from typing import NamedTuple

import numpy as np

from gramfit.kernels.constants import LANES, PIVOT_ROWS, SCALING_ROWS, SHIFT
from gramfit.kernels.source.compiling import allocating, inline
from gramfit.kernels.source.signatures import Bytes2D, Floats2D, Floats3D, Out
from gramfit.kernels.source.vector import load, store


class Space(NamedTuple):
    """Scratch space for one fit, under the names that `elimination` uses."""

    upper: np.ndarray  # the Gram matrix, which becomes its factor
    scaling: np.ndarray
    pivots: np.ndarray
    auxiliary: np.ndarray
    coef: np.ndarray
    origin: np.ndarray
    variances: np.ndarray  # the diagonal of (XᵀWX)⁻¹, in scaled units
    width: int  # of the moments with one response: the ones, the predictors and that


class Results(NamedTuple):
    """`fitting.many.fits.Fits`. Each last axis has a place for each fit."""

    estimates: np.ndarray  # by response and column; NaN where aliased
    unit_errors: np.ndarray  # no rows if they aren't wanted
    figures: np.ndarray  # of the first response
    roles: np.ndarray


ResultArrays = tuple[Out[Floats3D], Out[Floats2D], Out[Floats2D], Out[Bytes2D]]  # from Python


@allocating
def fit_space(size: int, width: int) -> Space:
    """For Gram matrices whose padded side is `size`."""
    return Space(
        np.zeros((2, size, size)),
        np.zeros((SCALING_ROWS, size)),
        np.zeros((PIVOT_ROWS, size)),
        np.zeros((2, size, LANES)),
        np.zeros((2, width)),
        np.zeros(LANES),
        np.zeros(width),
        width,
    )


@inline
def copy_moments(
    grams: np.ndarray, scalings: np.ndarray, source: int, gram: np.ndarray, scaling: np.ndarray
) -> None:
    """Copy one of a stack of moments."""
    for j in range(0, gram.shape[1], LANES):
        for i in range(j + LANES):
            store(gram, (0, i, j), load(grams, (source, 0, i, j)))
            store(gram, (1, i, j), load(grams, (source, 1, i, j)))
        for i in range(SCALING_ROWS):
            store(scaling, (i, j), load(scalings, (source, i, j)))


@inline
def is_left_out(left_out: np.ndarray, fit: int, k: int) -> bool:
    """For column k, which is a predictor. `left_out` has no rows if no fit leaves any out."""
    return len(left_out) > 0 and bool(left_out[fit, k - 1])


@inline
def leave_out(space: Space, left_out: np.ndarray, fit: int) -> None:
    """Make the predictors that are left out of this fit look like zeros, to be dropped."""
    gram = space.upper
    for k in range(1, space.width - 1):
        if is_left_out(left_out, fit, k):
            gram[0, k, k] = gram[1, k, k] = gram[0, 0, k] = gram[1, 0, k] = 0.0
            space.scaling[SHIFT, k] = 0.0
