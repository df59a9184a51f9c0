"""Columns that earlier ones determine, or nearly: their partners, and what is estimable."""

from collections.abc import Sequence

import numpy as np

from gramfit import kernels
from gramfit.core.errors import listing
from gramfit.linalg.cholesky import Cholesky, auxiliary_regressions, inverse_root
from gramfit.linalg.linear_predictor import LinearPredictor, predictor_through

_MOST_NAMED = 5


def nearly_redundant(cholesky: Cholesky, names: Sequence[str]) -> list[str]:
    """A warning for each kept predictor that the earlier ones all but determine."""
    inflation = cholesky.spread**2 * cholesky.inverse_pivots
    columns = np.flatnonzero(inflation > 1 / kernels.NEARLY_COLLINEAR)
    messages = [
        f"{names[column - 1]!r} is nearly a combination of {listing(partners)} "
        f"(1 - R² = {1 / inflation[column]:.1g}). It is kept and the fit is exact, but small "
        "changes in the data would move these coefficients a long way."
        for column, partners in _partners(cholesky, columns, names)
    ]
    return messages + _others(columns, names, "nearly redundant")


def redundant(cholesky: Cholesky, names: Sequence[str], absorbed: bool = False) -> list[str]:
    """A note for each dropped predictor, saying what determines it."""
    alone = "constant in every row" if cholesky.intercept else "zero in every row"
    if absorbed:
        alone = "a combination of the absorbed effects"
    effects = ", given the absorbed effects" * absorbed
    messages = [
        f"{names[column - 1]!r} is "
        + (f"a combination of {listing(partners)}{effects}." if partners else f"{alone}.")
        for column, partners in _partners(cholesky, cholesky.aliased, names)
    ]
    return messages + _others(cholesky.aliased, names, "aliased")


def estimable(cholesky: Cholesky, combinations: np.ndarray) -> np.ndarray:
    """Whether the data settle each linear combination, whichever columns had been dropped.

    `combinations` has a row for each, and a column for each of [ones, predictors]. One is
    estimable if it is orthogonal to the null space of X, which the auxiliary regressions of the
    dropped columns span, to within what the columns' rounding leaves uncertain in those.
    """
    if not len(cholesky.aliased):
        return np.ones(len(combinations), bool)
    scaled = combinations * cholesky.upper.scales[: cholesky.upper.predictors + 1]
    scaled /= np.maximum(abs(scaled).max(axis=1, keepdims=True), np.finfo(float).tiny)
    nulls, _, origin = auxiliary_regressions(cholesky, cholesky.aliased)
    rounding = (cholesky.rounding + kernels.SINGULAR_RCOND * cholesky.noise) @ abs(nulls)
    nulls[0] = origin
    root, root[0] = inverse_root(cholesky)
    # Each null vector is a regression on earlier kept columns, so it errs as their estimates do.
    variances = np.cumsum(np.insert((scaled @ root) ** 2, 0, 0.0, axis=1), axis=1)
    uncertainty = np.sqrt(variances[:, np.cumsum(cholesky.kept)[cholesky.aliased]]) * rounding
    return (
        abs(scaled @ nulls) <= uncertainty + kernels.SINGULAR_RCOND * (abs(scaled) @ abs(nulls))
    ).all(axis=1)


def estimability_test(cholesky: Cholesky) -> LinearPredictor:
    """A function within ±1 on rows that keep the linear dependences for which columns were dropped.

    On other rows, the fitted data don't settle what the prediction is.
    """
    upper, count = cholesky.upper, cholesky.upper.predictors + 1
    multipliers = auxiliary_regressions(cholesky, cholesky.aliased).multipliers
    allowed = kernels.SLACK * cholesky.noise / np.sqrt(upper.weight)
    allowed += cholesky.row_rounding
    tolerances = np.maximum(allowed @ abs(multipliers), 1e-100)
    # One mixture stands for all of them, in uneven shares so that violations don't cancel.
    shares = np.random.default_rng(0).uniform(1, 2, len(tolerances))
    mixture = multipliers @ (shares / shares.sum() / tolerances)
    return predictor_through(upper.shifts[:count], mixture * upper.scales[:count])


def _partners(
    cholesky: Cholesky, columns: np.ndarray, names: Sequence[str]
) -> list[tuple[int, list[str]]]:
    """For the first few columns, the earlier predictors that matter in explaining each."""
    columns = columns[:_MOST_NAMED]
    shares = abs(auxiliary_regressions(cholesky, columns).multipliers) * cholesky.spread[:, None]
    found = []
    for column, share in zip(columns.tolist(), shares.T, strict=True):
        least = max(1e-4 * share[column], cholesky.rounding[column], 1e-13 * cholesky.noise[column])
        found.append((column, [names[k] for k in np.flatnonzero(share[1:column] > least).tolist()]))
    return found


def _others(columns: np.ndarray, names: Sequence[str], state: str) -> list[str]:
    rest = [names[column - 1] for column in columns[_MOST_NAMED:]]
    return [f"Also {state}: {listing(rest)}."] if rest else []
