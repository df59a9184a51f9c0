"""Summaries of the residuals on given rows: the size of the errors, and tests of assumptions."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows, Source
from gramfit.inference import goodness
from gramfit.inference.agreement import FittedRows
from gramfit.inference.covariance.base import CovarianceEstimator
from gramfit.inference.distributions import chi2_p_value
from gramfit.inference.result import Result
from gramfit.linalg.cholesky import effects, factorise
from gramfit.linalg.linear_predictor import LinearPredictor, residuals
from gramfit.linalg.moments import Moments, centred, merge, moments_of

_SIGNIFICANT = 0.05
_NO_ROWS = "None of these rows is complete and has weight."

# A test's statistic, its p-value, and their meaning in words.
_Finding = tuple[float, float, str]


class Score(NamedTuple):
    r_squared: float  # about the mean of these rows; NaN if their response is constant
    rmse: float
    mae: float


def score(source: Source[Part], linear_predictor: LinearPredictor) -> Score:
    moments = source.reduce(partial(_error_moments, linear_predictor), merge)
    if not moments.rows:
        raise GramfitError(_NO_ROWS)
    scales = moments.scales
    total = math.sqrt(max(centred(moments, True)[0, 0], 0.0)) / scales[1]
    norm = math.sqrt(centred(moments, False)[1, 1]) / scales[2]
    r_squared = 1 - (norm / total) * (norm / total) if total else math.nan
    return Score(float(r_squared), float(norm / math.sqrt(moments.weight)), float(moments.means[2]))


def _errors(linear_predictor: LinearPredictor, rows: Rows) -> np.ndarray:
    errors = residuals(linear_predictor, rows)[0]
    return errors if rows.weights is None else np.where(rows.weights == 0, 0.0, errors)


def _error_moments(linear_predictor: LinearPredictor, part: Part) -> Moments:
    rows = part.rows
    assert rows.y is not None
    return moments_of(
        Rows(rows.size, 1, (rows.y,), abs(_errors(linear_predictor, rows)), rows.weights)
    )


class _Sums(NamedTuple):
    """Of the residuals, each times the root of its precision weight, over a typical size."""

    powers: np.ndarray  # the sums of powers 0 to 4
    steps: float  # the sum of squared differences between neighbours
    ends: tuple[float, ...]  # the first and the last, if there are any
    spread: Moments  # the predictors, with the squared residuals as the response


def residual_tests(source: Source[Part], result: Result) -> dict[str, list[Any]]:
    """Durbin-Watson, Breusch-Pagan as Koenker studentized it, and Jarque-Bera."""
    goodness.require(result, "log_likelihood", "residual tests")
    summarise = partial(
        _sums, result.solution.linear_predictor, goodness.sigma(result), result.options.frequency
    )
    sums = FittedRows(source, result).reduce(summarise, _merge_sums)
    errors = result.options.covariance
    with np.errstate(all="ignore"):  # a statistic that these rows leave undefined is NaN
        rows = [_durbin_watson(sums, errors), _breusch_pagan(sums, errors), _jarque_bera(sums)]
    undefined = "Undefined: these rows vary too little."
    return {
        "test": ["Durbin-Watson", "Breusch-Pagan", "Jarque-Bera"],
        "statistic": [float(row[0]) for row in rows],
        "p_value": [row[1] for row in rows],
        "meaning": [undefined if math.isnan(row[0]) else row[2] for row in rows],
    }


def _sums(linear_predictor: LinearPredictor, sigma: float, frequency: bool, part: Part) -> _Sums:
    rows = part.rows
    errors, counts = _errors(linear_predictor, rows) / sigma, None
    if rows.weights is not None:
        weights = rows.weights.astype(float)
        errors, counts = (
            (errors, weights) if frequency else (errors * np.sqrt(weights), weights > 0)
        )
    squares = errors * errors
    spread = moments_of(rows._replace(y=squares, weights=counts))
    copies = np.ones(rows.size) if counts is None else counts.astype(float)
    powers = [copies.sum(), *(copies @ p for p in (errors, squares, squares * errors, squares**2))]
    used = errors if counts is None else errors[counts > 0]
    steps = np.diff(used)
    return _Sums(np.array(powers), steps @ steps, (*used[:1], *used[-1:]), spread)


def _merge_sums(a: _Sums, b: _Sums) -> _Sums:
    seam = (b.ends[0] - a.ends[1]) ** 2 if a.ends and b.ends else 0.0
    ends = a.ends + b.ends
    return _Sums(
        a.powers + b.powers,
        a.steps + seam + b.steps,
        ends[:1] + ends[-1:],
        merge(a.spread, b.spread),
    )


def _durbin_watson(sums: _Sums, errors: CovarianceEstimator) -> _Finding:
    statistic = sums.steps / sums.powers[2]
    meaning = "Near 2: no sign that neighbouring rows' errors are correlated."
    if abs(statistic - 2) > 4 / math.sqrt(sums.powers[0]):  # two of its standard errors
        side = "Below 2: neighbours err alike" if statistic < 2 else "Above 2: neighbours alternate"
        meaning = f"{side}. {errors.correlation_advice}"
    return statistic, math.nan, meaning


def _breusch_pagan(sums: _Sums, errors: CovarianceEstimator) -> _Finding:
    cholesky, total = factorise(sums.spread, intercept=True), centred(sums.spread, True)[-1, -1]
    if cholesky.rank == 1 or total <= 1e-24 * sums.powers[4] * sums.spread.scales[-1] ** 2:
        return math.nan, math.nan, ""
    explained = ((effects(cholesky)[1:] * sums.spread.scales[-1]) ** 2).sum()
    statistic = sums.powers[0] * explained / total
    p = chi2_p_value(statistic, cholesky.rank - 1)
    if p < _SIGNIFICANT:
        return (
            statistic,
            p,
            f"The errors' spread changes with the predictors. {errors.spread_advice}",
        )
    return statistic, p, "No sign that the errors' spread changes with the predictors."


def _jarque_bera(sums: _Sums) -> _Finding:
    _, mean, second, third, fourth = sums.powers / sums.powers[0]
    variance = second - mean**2
    skewness = (third - 3 * mean * second + 2 * mean**3) / variance**1.5
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
    statistic = sums.powers[0] / 6 * (skewness**2 + (kurtosis - 3) ** 2 / 4)
    p = chi2_p_value(statistic, 2)
    shape = f"skewness {skewness:.2f}, kurtosis {kurtosis:.2f}"
    if p < _SIGNIFICANT:
        return statistic, p, f"The errors aren't normal ({shape}). Distrust prediction intervals."
    return statistic, p, f"No sign that the errors aren't normal ({shape})."
