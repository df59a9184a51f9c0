"""Ridge's leave-one-out residuals, from the rows.

With H = (XXᵀ + alpha)⁻¹ in the space orthogonal to the ones, a residual is (Hy)ᵢ / Hᵢᵢ.
"""

import numpy as np

from gramfit import kernels
from gramfit.core.errors import warn
from gramfit.estimators.penalised.objective import PenaltyForm
from gramfit.estimators.wide.centred import Centred, centred
from gramfit.estimators.wide.dual import Spectrum, path_spectrum
from gramfit.estimators.wide.fits import refitted_residuals
from gramfit.estimators.wide.paths import ROUGH_ERRORS
from gramfit.estimators.wide.sample import Sample

_WORST_CONDITION = 1e10  # singular values err by 1e-16 of the largest, so this leaves 6 digits


def left_out_residuals(sample: Sample, intercept: bool, alphas: np.ndarray) -> np.ndarray:
    """By response, alpha and row."""
    unit = kernels.scale_for(float(abs(sample.X).max()))  # so that squares stay in range
    A = centred(sample._replace(X=sample.X * unit, y=sample.y[:, :0]), intercept, False)
    l2 = alphas * unit * unit
    found = path_spectrum(A, l2.min())
    least = np.sort(found.values)[int(intercept) :].min(initial=np.inf)
    if found.values.max() > _WORST_CONDITION * np.hypot(least, np.sqrt(l2.min())):
        return _by_refitting(sample, intercept, alphas)
    return _from_spectrum(A, found, sample.y, l2)


def _from_spectrum(A: Centred, found: Spectrum, y: np.ndarray, l2: np.ndarray) -> np.ndarray:
    # A basis of that space which begins with A's singular vectors. Any others have the value 0.
    ones, size = A.roots[:, None][:, : A.intercept], len(y)
    vectors = np.linalg.qr(np.hstack([ones, found.vectors]), "complete")[0][:, A.intercept :]
    values = np.pad(found.values, (0, size))[: size - A.intercept]
    inverses = 1 / (values**2 + l2[:, None])
    targets = np.array([A.target(response) for response in y.T])
    duals = (targets @ vectors)[:, None] * inverses @ vectors.T
    with np.errstate(divide="ignore", invalid="ignore"):  # one row alone has no others
        return np.asarray(duals / (inverses @ vectors.T**2) / A.roots)


def _by_refitting(sample: Sample, intercept: bool, alphas: np.ndarray) -> np.ndarray:
    """A fit for each response, alpha and row, where the small singular values are lost."""
    (size, responses), ridge = sample.y.shape, PenaltyForm(0.0, False, False)
    residuals, converged = np.empty((2, responses, len(alphas), size))
    for k, at, row in np.ndindex(residuals.shape):
        one = sample._replace(y=sample.y[:, [k]])
        train, test = one.take(np.delete(np.arange(size), row)), one.take(np.array([row]))
        found = refitted_residuals(train, test, intercept, ridge, alphas[at])
        (residuals[k, at, row],), converged[k, at, row] = found
    if not converged.all():
        warn(ROUGH_ERRORS)
    return residuals
