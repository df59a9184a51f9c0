"""Whether two sets of rows are the same, as far as their moments show. Order doesn't count."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Rows, Source
from gramfit.estimators.problem import without_predictors
from gramfit.estimators.wide.unsummed import MOST_SAVED
from gramfit.inference import goodness
from gramfit.inference.result import Result
from gramfit.linalg.linear_predictor import LinearPredictor, fitted
from gramfit.linalg.moments import Moments, centred, merge, moments_of, recentred

T = TypeVar("T")

AGREEMENT = 1e-11  # of a column's spread
_PRINTED = 5e-15  # of a value: the rounding in a file written with 15 digits


class FittedRows(NamedTuple):
    """A source whose every pass ends in an error, unless it held the rows that were fitted.

    This is Freivalds' check: a random sum u of the standardised columns has the Σ w u and Σ w u²
    that the moments predict, unless some moment differs. That takes O(n p). Only rows that fail it
    are read again for all their moments, which allow for rounding, and show what differs.
    """

    source: Source[Part]
    result: Result
    probe: LinearPredictor  # u, from a row's predictors and response
    expected: np.ndarray  # the number of rows that have weight, Σ w, Σ w u and Σ w u²

    def batches(self) -> Iterator[Part]:
        sums = np.zeros(4)
        for part in self.source.batches():
            sums += _probe_sums(self.probe, self.result.has_moments, part)
            yield part
        self._require_same(sums)

    def reduce(self, summarise: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        both = partial(_both, summarise, partial(_probe_sums, self.probe, self.result.has_moments))
        value, sums = self.source.reduce(both, partial(_merge_both, merge))
        self._require_same(sums)
        return value

    def _require_same(self, sums: np.ndarray) -> None:
        result, design = self.result, self.result.design
        tolerance = AGREEMENT / 2 * result.moments.weight
        if sums[0] == self.expected[0] and (abs(sums - self.expected) <= tolerance).all():
            return
        given = self.source.reduce(partial(_moments, result.has_moments), merge)
        predictors = design.names if result.has_moments else ()
        names = [*map(repr, predictors), f"the response {design.response!r}"]
        columns = range(len(names))
        ours, theirs = map(goodness.observations, (result, result._replace(moments=given)))
        if math.isclose(ours, theirs, rel_tol=AGREEMENT):
            found = difference(result.moments, columns, given, columns, names)
        else:
            found = f"it was fitted to {ours:,} rows, and these are {theirs:,}"
        if found:
            raise GramfitError(
                f"These are not the rows that the model was fitted to: {found}. `check`, "
                "`diagnostics` and `plot` need all of those rows, unchanged, in any order. "
                "For other rows, use `score` or `predict`, or fit a model to them."
            )


@np.errstate(all="ignore")  # a probe that overflows fails, and leaves the answer to the moments
def fitted_rows(source: Source[Part], result: Result) -> FittedRows:
    result = result.with_moments(MOST_SAVED)
    width, weight, centre = result.moments.width, result.moments.weight, result.moments.means
    centre[0] = 0.0  # the ones
    moments = recentred(result.moments, centre)
    upper = np.triu(moments.gram[0, :width, :width])
    spreads = np.sqrt(upper.diagonal() / weight)
    spreads[spreads == 0] = 1e-300  # so that any change in a constant column shows
    upper, multipliers = upper / spreads / spreads[:, None], _random_multipliers(width)
    squares = 2 * multipliers @ upper @ multipliers - upper.diagonal() @ multipliers**2
    coef = np.zeros((2, width + 1))
    coef[0, 1:-1] = (multipliers * moments.scales / spreads)[1:]
    expected = np.array([moments.rows, weight, upper[0] @ multipliers, squares])
    return FittedRows(source, result, LinearPredictor(centre, coef), expected)


def with_response_as_predictor(rows: Rows) -> Rows:
    assert rows.y is not None
    dense_at = None if rows.dense_at is None else np.append(rows.dense_at, rows.width)
    return rows._replace(width=rows.width + 1, dense=(*rows.dense, rows.y), dense_at=dense_at)


@lru_cache(maxsize=8)
def _random_multipliers(width: int) -> np.ndarray:
    """0 for the ones. The rest are from 1 to 2 in size, so that no column's change is slighted."""
    values = np.random.default_rng(0).uniform(-1, 1, width - 1)
    return np.append(0.0, values + np.sign(values))


@np.errstate(all="ignore")
def _probe_sums(probe: LinearPredictor, of_predictors: bool, part: Part) -> np.ndarray:
    rows = (part if of_predictors else without_predictors(part)).rows
    u = fitted(probe, with_response_as_predictor(rows))
    if rows.weights is None:
        return np.array([rows.size, rows.size, u.sum(), (u * u).sum()])
    counted = rows.weights != 0
    w, u = rows.weights[counted].astype(float), u[counted]
    return np.array([len(w), w.sum(), (w * u).sum(), (w * u * u).sum()])


def _moments(of_predictors: bool, part: Part) -> Moments:
    return moments_of((part if of_predictors else without_predictors(part)).rows)


def _both(
    summarise: Callable[[Part], T], probe_sums: Callable[[Part], np.ndarray], part: Part
) -> tuple[T, np.ndarray]:
    return summarise(part), probe_sums(part)


def _merge_both(
    merge_values: Callable[[T, T], T], first: tuple[T, np.ndarray], second: tuple[T, np.ndarray]
) -> tuple[T, np.ndarray]:
    return merge_values(first[0], second[0]), first[1] + second[1]


def difference(
    first: Moments,
    these: Sequence[int],
    second: Moments,
    those: Sequence[int],
    names: Sequence[str],
) -> str:
    """A clause on how some columns of [predictors, response] differ; empty if they agree.

    Means and spreads alone would confuse the dummies of a balanced design, or a shuffled column.
    """
    if not math.isclose(first.weight, second.weight, rel_tol=AGREEMENT):
        return f"the weights add up to {second.weight:.12g}, not {first.weight:.12g}"
    ours, theirs = _profile(first, these), _profile(second, those)
    # A column that was stored once in float32 and once in float64 differs by the former's rounding.
    rounding = _PRINTED + abs(ours.epsilons - theirs.epsilons)
    slack = AGREEMENT * ours.spreads + rounding * np.hypot(ours.means, ours.spreads)
    for what, a, b in ("mean", ours.means, theirs.means), ("spread", ours.spreads, theirs.spreads):
        if (differs := abs(a - b) > slack).any():
            j = differs.argmax()
            return f"the {what} of {names[j]} is {b[j]:.15g}, not {a[j]:.15g}"
    relative = np.divide(
        slack, ours.spreads, out=np.full(len(slack), np.inf), where=ours.spreads > 0
    )
    differs = abs(ours.correlations - theirs.correlations) > relative + relative[:, None]
    if differs.any():
        i, j = np.argwhere(differs)[0]
        return f"the values of {names[i]} and {names[j]} are paired differently"
    return ""


class _Profile(NamedTuple):
    means: np.ndarray
    spreads: np.ndarray
    correlations: np.ndarray
    epsilons: np.ndarray


def _profile(moments: Moments, columns: Sequence[int]) -> _Profile:
    at = np.array(columns, np.intp)
    products = centred(moments, True)[at[:, None], at] / moments.weight
    spreads = np.sqrt(abs(products.diagonal()))
    divisors = np.where(spreads > 0, spreads, np.inf)
    return _Profile(
        moments.means[1:][at],
        spreads / moments.scales[1:][at],
        products / divisors / divisors[:, None],
        moments.scaling[kernels.EPSILON, 1 : moments.width][at],
    )
