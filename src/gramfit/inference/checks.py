"""Tests of a fit's assumptions, from one pass over its residuals: what `Model.check` gives."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows, Source
from gramfit.inference import goodness, serial
from gramfit.inference.accuracy import counted_residuals
from gramfit.inference.agreement import fitted_rows
from gramfit.inference.basis import Basis, basis_of
from gramfit.inference.covariance.base import CovarianceEstimator
from gramfit.inference.distributions import chi2_p_value, f_p_value
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import effects, factorise
from gramfit.linalg.linear_predictor import fitted_in_parts
from gramfit.linalg.moments import Moments, centred, merge, moments_of, select_responses

_SIGNIFICANT = 0.05

# A test's statistic, its p-value, and their meaning in words.
_Finding = tuple[float, float, str]
_UNDEFINED = math.nan, math.nan, "Undefined: these rows vary too little."
_INDEPENDENT = "No sign that neighbouring rows' errors are correlated."
_NOT_PLAIN = "No test: it needs plain least squares, without absorbed effects or restrictions."
_NOT_WHOLE = "No test: rows have no order of copies unless their frequency weights are whole."


class _Sums(NamedTuple):
    """Of the residuals, each times the root of its precision weight, over a typical size."""

    powers: np.ndarray  # the sums of powers 0 to 4
    steps: float  # the sum of squared differences between neighbours
    ends: tuple[float, ...]  # the first and the last, if there are any
    spread: Moments  # the predictors, with the squared residuals as the response
    # Only for a plain fit:
    neighbours: serial.Neighbours | None = None
    curved: Moments | None = None  # the predictors, the fit's square and cube, and the residuals


def residual_tests(source: Source[Part], result: Result) -> dict[str, list[Any]]:
    """Durbin-Watson, Koenker's Breusch-Pagan, Jarque-Bera, Breusch-Godfrey and RESET."""
    if result.design.endogenous:
        raise GramfitError(
            "The tests of `check` assume exogenous predictors. For a model with instruments, "
            "see instrument_tests()."
        )
    cholesky = goodness.require(result, "log_likelihood", "residual tests")
    summarise = partial(_summarise, result, basis_of(cholesky) if result.is_plain else None)
    sums = fitted_rows(source, result).reduce(summarise, _merge)
    errors, reason = result.options.covariance, _NOT_PLAIN
    if sums.neighbours and sums.neighbours.rows != sums.powers[0]:
        sums, reason = sums._replace(neighbours=None), _NOT_WHOLE
    with np.errstate(all="ignore"):  # a statistic that these rows leave undefined is NaN
        findings = {
            "Durbin-Watson": _durbin_watson(sums, reason, errors),
            "Breusch-Pagan": _breusch_pagan(sums, errors),
            "Jarque-Bera": _jarque_bera(sums),
            "Breusch-Godfrey": _breusch_godfrey(sums, reason, errors),
            "RESET": _reset(sums.curved, result) if sums.curved else (math.nan, math.nan, reason),
        }
    statistics, p_values, meanings = map(list, zip(*findings.values(), strict=True))
    return {"test": [*findings], "statistic": statistics, "p_value": p_values, "meaning": meanings}


def _summarise(result: Result, basis: Basis | None, part: Part) -> _Sums:
    rows = part.rows
    errors = counted_residuals(result.solution.linear_predictor, rows) / goodness.sigma(result)
    frequency = result.options.frequency
    if basis is None:
        return _sums(rows, errors, frequency, None)
    with np.errstate(all="ignore"):  # a row of weight zero may hold anything
        neighbours = serial.neighbours(basis, frequency, rows._replace(y=errors))
        moments = moments_of(rows._replace(y=_responses(result, rows, errors)))
    curved = select_responses(moments, range(3))._replace(predictors=rows.width + 2, responses=1)
    # Breusch-Pagan's regression has no precision weights, so with those it needs its own sums.
    spread = select_responses(moments, [3]) if frequency or rows.weights is None else None
    return _sums(rows, errors, frequency, spread)._replace(neighbours=neighbours, curved=curved)


def _responses(result: Result, rows: Rows, errors: np.ndarray) -> np.ndarray:
    """The fit's square and its cube, the residuals, and their squares.

    With an intercept, powers about the mean span the same columns, and keep their digits.
    """
    high, low = fitted_in_parts(result.solution.linear_predictor, rows)
    centre = result.moments.means[-1] * result.design.intercept
    fit = (high - centre + low) / goodness.total_norm(result)
    if rows.weights is not None:
        fit[rows.weights == 0] = 0.0
    responses = np.empty((4, rows.size))
    np.multiply(fit, fit, out=responses[0])
    np.multiply(fit, responses[0], out=responses[1])
    responses[2] = errors
    np.multiply(errors, errors, out=responses[3])
    return responses.T


def _sums(rows: Rows, errors: np.ndarray, frequency: bool, spread: Moments | None) -> _Sums:
    counts = None
    if rows.weights is not None:
        weights = rows.weights.astype(float)
        counts = weights if frequency else weights > 0
        errors = errors if frequency else errors * np.sqrt(weights)
    squares = errors * errors
    spread = spread or moments_of(rows._replace(y=squares, weights=counts))
    count, counted = (rows.size, errors) if counts is None else (counts.sum(), counts * errors)
    factors = errors, squares, squares * errors
    powers = [count, counted.sum(), *(_dot(counted, factor) for factor in factors)]
    used = errors if counts is None else errors[counts > 0]
    steps = np.diff(used)
    return _Sums(np.array(powers), _dot(steps, steps), (*used[:1], *used[-1:]), spread)


def _dot(a: np.ndarray, b: np.ndarray) -> float:
    """Not by BLAS, whose threads would go on spinning while ours work."""
    return float((a * b).sum())


def _merge(a: _Sums, b: _Sums) -> _Sums:
    seam = (b.ends[0] - a.ends[1]) ** 2 if a.ends and b.ends else 0.0
    ends = a.ends + b.ends
    return _Sums(
        a.powers + b.powers,
        a.steps + seam + b.steps,
        ends[:1] + ends[-1:],
        merge(a.spread, b.spread),
        a.neighbours and b.neighbours and serial.merge_neighbours(a.neighbours, b.neighbours),
        a.curved and b.curved and merge(a.curved, b.curved),
    )


def _durbin_watson(sums: _Sums, reason: str, errors: CovarianceEstimator) -> _Finding:
    """The p-value is one-sided, as lmtest's: it is near 1 where neighbours alternate."""
    statistic = float(sums.steps / sums.powers[2])
    if sums.neighbours is None:
        return statistic, math.nan, f"Near 2 if the errors are independent. {reason}"
    p = serial.durbin_watson_p_value(statistic, sums.neighbours)
    if math.isnan(p):
        return statistic, p, _UNDEFINED[2]
    if p < _SIGNIFICANT:
        return statistic, p, f"Low: neighbours err alike. {errors.correlation_advice}"
    if p > 1 - _SIGNIFICANT / 2:
        finding = f"High (p is near 1): neighbours alternate. {errors.correlation_advice}"
        return statistic, p, finding
    return statistic, p, _INDEPENDENT


def _breusch_godfrey(sums: _Sums, reason: str, errors: CovarianceEstimator) -> _Finding:
    if sums.neighbours is None:
        return math.nan, math.nan, reason
    statistic = serial.breusch_godfrey(sums.neighbours, sums.powers[2])
    found = f"Each error is correlated with the one before. {errors.correlation_advice}"
    return _verdict(statistic, chi2_p_value(statistic, 1), found, _INDEPENDENT)


def _reset(curved: Moments, result: Result) -> _Finding:
    """Ramsey's F for adding the square and the cube of the fit. It is always classical."""
    cholesky = factorise(curved, result.design.intercept)
    df = int(cholesky.kept[-2:].sum())
    total = goodness.df_resid(result)  # the residuals are in sigmas, so this is their RSS
    if not df:
        return math.nan, math.nan, "Undefined: the model already fits any curve of its own fit."
    if total <= df:
        return _UNDEFINED
    explained = (effects(cholesky)[-2:] ** 2).sum()
    statistic = explained / df / (np.maximum(total - explained, 0.0) / (total - df))
    return _verdict(
        statistic,
        f_p_value(statistic, df, total - df),
        "The fit misses a curve. Try a log, a polynomial, a spline or an interaction.",
        "No sign that the fit misses a curve.",
    )


def _verdict(statistic: float, p: float, found: str, not_found: str) -> _Finding:
    if math.isnan(statistic):
        return _UNDEFINED
    return float(statistic), p, found if p < _SIGNIFICANT else not_found


def _breusch_pagan(sums: _Sums, errors: CovarianceEstimator) -> _Finding:
    cholesky, total = factorise(sums.spread, intercept=True), centred(sums.spread, True)[-1, -1]
    if cholesky.rank == 1 or total <= 1e-24 * sums.powers[4] * sums.spread.scales[-1] ** 2:
        return _UNDEFINED
    explained = ((effects(cholesky)[1:] * sums.spread.scales[-1]) ** 2).sum()
    statistic = sums.powers[0] * explained / total
    return _verdict(
        statistic,
        chi2_p_value(statistic, cholesky.rank - 1),
        f"The errors' spread changes with the predictors. {errors.spread_advice}",
        "No sign that the errors' spread changes with the predictors.",
    )


def _jarque_bera(sums: _Sums) -> _Finding:
    _, mean, second, third, fourth = sums.powers / sums.powers[0]
    variance = second - mean**2
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    statistic = sums.powers[0] / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    shape = f"skewness {skewness:.2f}, kurtosis {kurtosis:.2f}"
    return _verdict(
        statistic,
        chi2_p_value(statistic, 2),
        f"The errors aren't normal ({shape}). Distrust prediction intervals.",
        f"No sign that the errors aren't normal ({shape}).",
    )
