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
    meats, df_tests, undefined, repaired = meats_of(estimator, scores, wanted)
    defined = wanted & ~np.any([np.zeros_like(wanted), *undefined.values()], axis=0)

    # A column that was dropped gets a variance of one, so that it makes no meat singular.
    kept, count = (bases.inverse_pivots != 0) & defined[:, None], meats.shape[1]
    meats = np.where(kept[:, :, None] & kept[:, None, :], meats, np.eye(count))
    blind = _blind_directions(scores, estimator, existence.is_singular(meats))
    roots = bases.multipliers[:, 0, :, :count].copy()
    roots[:, 0] = bases.origins[:, :count]  # the intercept's row, for columns that aren't shifted
    forms = existence.forms_of(roots * np.sqrt(bases.inverse_pivots)[:, None, :])
    lacking = existence.lacks_variance(meats, blind, groups.rows[:, None, None], forms) & kept
    errors = sigma[:, None] * bases.scales * np.sqrt(np.maximum(forms(meats), 0.0))
    errors[lacking | ~kept] = np.nan

    withheld, repaired = lacking.any(axis=1), repaired & defined
    is_blind = np.zeros_like(wanted) if blind is None else (blind * kept[:, None]).any(axis=(1, 2))
    notes = undefined | _withholding(estimator, False, withheld & ~is_blind & ~repaired)
    notes |= _withholding(estimator, True, withheld & is_blind)
    if isinstance(estimator, Clustered):
        mended = replace(estimator, repaired=True)
        notes |= _withholding(mended, False, withheld & ~is_blind & repaired)
        notes[mended.notes[0]] = repaired
    errors = np.where(wanted, errors.T, fits.std_errors(df))
    return RobustErrors(errors, np.where(wanted, df_tests, df), notes)


def _withholding(
    estimator: SandwichEstimator[Any], blind: bool, groups: np.ndarray
) -> dict[str, np.ndarray]:
    return {
        f"Some standard errors are withheld: {existence.reason_with(estimator, blind)}.": groups
    }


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
