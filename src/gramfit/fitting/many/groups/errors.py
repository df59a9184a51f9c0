"""Every group's standard errors, of any kind, withheld where a single fit would withhold them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gramfit.fitting.many.groups.bases import group_bases
from gramfit.fitting.many.groups.meats import meats_of
from gramfit.fitting.many.groups.passes import Groups
from gramfit.fitting.many.groups.scores import GroupScores
from gramfit.fitting.many.groups.solver import exact_coefficients
from gramfit.inference import definitions, existence
from gramfit.inference.covariance.base import SandwichEstimator
from gramfit.inference.covariance.clustered import Clustered
from gramfit.inference.sandwich import tag_powers, tagged_directions

_OBLIQUE_RCOND = 1e-8  # z is orthonormal to 30 + 2 log₁₀(rcond) digits


class RobustErrors(NamedTuple):
    std_errors: np.ndarray  # by column and group
    df: np.ndarray  # of t tests
    notes: dict[str, np.ndarray]  # each with a mask of the groups that it concerns


@np.errstate(divide="ignore", invalid="ignore", over="ignore")
def robust_errors(
    groups: Groups, estimator: SandwichEstimator[Any], frequency: bool
) -> RobustErrors:
    """A group with no error to measure keeps its classical errors, which are zero or NaN."""
    fits = groups.fits
    n = fits.observations(groups.rows, frequency)
    df = fits.df_resid(n)
    sigma = definitions.sigma(fits.residual_norm, df)
    wanted = fits.is_solved & (sigma > 0)
    if not wanted.any():
        return RobustErrors(fits.std_errors(df), df, {})
    bases = group_bases(groups.problems, wanted)
    coef = exact_coefficients(groups.problems, fits)
    scores = GroupScores(groups, bases, coef, sigma, n, df, frequency)
    scores.reorthogonalise(wanted & (fits.rcond < _OBLIQUE_RCOND))
    found = meats_of(estimator, scores, wanted)
    is_defined = wanted.copy()
    for is_undefined in found.undefined.values():
        is_defined &= ~is_undefined

    # A column that was dropped gets a variance of one, so that it makes no meat singular.
    kept = (bases.inverse_pivots != 0) & is_defined[:, None]
    meats = np.where(kept[:, :, None] & kept[:, None, :], found.meats, np.eye(kept.shape[1]))
    blind = _blind_directions(scores, estimator, existence.is_singular(meats))
    forms = existence.forms_of(bases.inverse_roots())
    lacking = existence.lacks_variance(meats, blind, groups.rows[:, None, None], forms) & kept
    errors = sigma[:, None] * bases.scales * np.sqrt(np.maximum(forms(meats), 0.0))
    errors[lacking | ~kept] = np.nan

    is_blind = np.zeros_like(wanted) if blind is None else (blind * kept[:, None]).any(axis=(1, 2))
    notes = _notes(estimator, lacking.any(axis=1), is_blind, found.repaired & is_defined)
    return RobustErrors(
        np.where(wanted, errors.T, fits.std_errors(df)),
        np.where(wanted, found.df, df),
        found.undefined | notes,
    )


def _notes(
    estimator: SandwichEstimator[Any], withheld: np.ndarray, blind: np.ndarray, repaired: np.ndarray
) -> dict[str, np.ndarray]:
    """Why errors were withheld, or a covariance repaired. The arguments are masks of groups."""
    because = "Some standard errors are withheld: {}.".format
    notes = {
        because(existence.reason_with(estimator, False)): withheld & ~blind & ~repaired,
        because(existence.reason_with(estimator, True)): withheld & blind,
    }
    if isinstance(estimator, Clustered):
        mended = replace(estimator, repaired=True)
        notes[because(existence.reason_with(mended, False))] = withheld & ~blind & repaired
        notes[mended.notes[0]] = repaired
    return notes


def _blind_directions(
    scores: GroupScores, estimator: SandwichEstimator[Any], singular: np.ndarray
) -> np.ndarray | None:
    """For each group, rows that are either zero or a direction that rests on a single unit."""
    if not singular.any():
        return None
    found = []
    for way in estimator.ways():
        squares: Any = 0.0
        for some in scores.read(singular):
            powers = some.weights * tag_powers(way, some.part, scores.frequency)
            squares += np.array([scores.products(some.labels, some.z, power) for power in powers])
        vectors, is_blind = tagged_directions(*squares[:, singular])
        found.append(np.zeros_like(squares[0]))
        found[-1][singular] = vectors * is_blind[:, :, None]
    return np.concatenate(found, axis=1)
