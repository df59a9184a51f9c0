"""Columns that earlier ones determine, or nearly: their partners, and rows that break the tie."""

from collections.abc import Sequence

import numpy as np

from gramfit.errors import listing
from gramfit.kernels.cholesky import LOST, NEARLY_REDUNDANT
from gramfit.solvers.factor import Factor, inverse_root, relations
from gramfit.solvers.line import Line, line_through

_MOST_NAMED = 5
_SLACK = 1e-7  # of the columns' spread: how far a new row may stray from a relation


def nearly_redundant(factor: Factor, names: Sequence[str]) -> list[str]:
    """A warning for each kept predictor that the earlier ones all but determine."""
    inflation = factor.spread**2 * factor.inverse_pivots
    columns = np.flatnonzero(inflation > 1 / NEARLY_REDUNDANT)
    messages = [
        f"{names[column - 1]!r} is nearly a combination of {listing(partners)} "
        f"(1 - R² = {1 / inflation[column]:.1g}). It is kept and the fit is exact, but small "
        "changes in the data would move these coefficients a long way."
        for column, partners in _partners(factor, columns, names)
    ]
    return messages + _others(columns, names, "nearly redundant")


def redundant(factor: Factor, names: Sequence[str]) -> list[str]:
    """A note for each dropped predictor, saying what determines it."""
    constant = "constant" if factor.intercept else "zero"
    messages = [
        f"{names[column - 1]!r} is "
        + (f"a combination of {listing(partners)}." if partners else f"{constant} in every row.")
        for column, partners in _partners(factor, factor.aliased, names)
    ]
    return messages + _others(factor.aliased, names, "aliased")


def estimable(factor: Factor, combinations: np.ndarray) -> np.ndarray:
    """Whether the data settle each linear combination, whichever columns had been dropped.

    `combinations` has a row for each, and a column for each of [ones, predictors]. One is
    estimable if it is orthogonal to the relation of every dropped column, to within what the
    columns' rounding leaves uncertain in that relation.
    """
    if not len(factor.aliased):
        return np.ones(len(combinations), bool)
    scaled = combinations * factor.upper.scales[: factor.upper.predictors + 1]
    scaled /= np.maximum(abs(scaled).max(axis=1, keepdims=True), np.finfo(float).tiny)
    nulls, _, origin = relations(factor, factor.aliased)
    rounding = (factor.rounding + LOST * factor.noise) @ abs(nulls)
    nulls[0] = origin
    root, root[0] = inverse_root(factor)
    # A relation is a regression on the kept columns before it, so it errs as their estimates do.
    variances = np.cumsum(np.insert((scaled @ root) ** 2, 0, 0.0, axis=1), axis=1)
    doubt = np.sqrt(variances[:, np.cumsum(factor.kept)[factor.aliased]]) * rounding
    return (abs(scaled @ nulls) <= doubt + LOST * (abs(scaled) @ abs(nulls))).all(axis=1)


def departure(factor: Factor) -> Line:
    """A function within ±1 on rows that keep the relations for which columns were dropped.

    On other rows, the fitted data don't settle what the prediction is.
    """
    upper, count = factor.upper, factor.upper.predictors + 1
    multipliers = relations(factor, factor.aliased).multipliers
    allowed = _SLACK * factor.noise / np.sqrt(upper.weight)
    allowed += factor.row_rounding
    tolerances = np.maximum(allowed @ abs(multipliers), 1e-100)
    # One mixture stands for all the relations, in uneven shares so that breaches don't cancel.
    shares = np.random.default_rng(0).uniform(1, 2, len(tolerances))
    mixture = multipliers @ (shares / shares.sum() / tolerances)
    return line_through(upper.shifts[:count], mixture * upper.scales[:count])


def _partners(
    factor: Factor, columns: np.ndarray, names: Sequence[str]
) -> list[tuple[int, list[str]]]:
    """For the first few columns, the earlier predictors that matter in explaining each."""
    columns = columns[:_MOST_NAMED]
    shares = abs(relations(factor, columns).multipliers) * factor.spread[:, None]
    found = []
    for column, share in zip(columns.tolist(), shares.T, strict=True):
        least = max(1e-4 * share[column], factor.rounding[column], 1e-13 * factor.noise[column])
        found.append((column, [names[k] for k in np.flatnonzero(share[1:column] > least).tolist()]))
    return found


def _others(columns: np.ndarray, names: Sequence[str], state: str) -> list[str]:
    rest = [names[column - 1] for column in columns[_MOST_NAMED:]]
    return [f"Also {state}: {listing(rest)}."] if rest else []
