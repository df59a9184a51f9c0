"""Whether two sets of rows are the same, as far as their moments show. Order doesn't count."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part, Source
from gramfit.estimators.problem import without_predictors
from gramfit.estimators.wide.unsummed import MOST_SAVED
from gramfit.inference import goodness
from gramfit.inference.result import Result
from gramfit.linalg.moments import Moments, centred, merge, moments_of

T = TypeVar("T")

AGREEMENT = 1e-11  # of a column's spread
_PRINTED = 5e-15  # of a value: the rounding in a file written with 15 digits


class FittedRows(NamedTuple):
    """A source whose every pass ends in an error, unless it held the rows that were fitted."""

    source: Source[Part]
    result: Result

    def batches(self) -> Iterator[Part]:
        total = None
        for part in self.source.batches():
            moments = _moments(self.result.has_moments, part)
            total = moments if total is None else merge(total, moments)
            yield part
        assert total is not None
        self._require_same(total)

    def reduce(self, summarise: Callable[[Part], T], merge: Callable[[T, T], T]) -> T:
        both = partial(_both, summarise, self.result.has_moments)
        value, moments = self.source.reduce(both, partial(_merge_both, merge))
        self._require_same(moments)
        return value

    def _require_same(self, given: Moments) -> None:
        result, design = self.result, self.result.design
        if _are_identical(result.moments, given):  # as they are for the same rows, read alike
            return
        predictors = design.names if result.has_moments else ()
        names = [*map(repr, predictors), f"the response {design.response!r}"]
        columns = range(len(names))
        ours, theirs = map(goodness.observations, (result, result._replace(moments=given)))
        if not math.isclose(ours, theirs, rel_tol=AGREEMENT):
            found = f"it was fitted to {ours:,} rows, and these are {theirs:,}"
        elif not (found := difference(result.moments, columns, given, columns, names)):
            return
        raise GramfitError(
            f"These are not the rows that the model was fitted to: {found}. `check`, "
            "`diagnostics` and `plot` need all of those rows, unchanged, in any order. "
            "For other rows, use `score` or `predict`, or fit a model to them."
        )


def fitted_rows(source: Source[Part], result: Result) -> FittedRows:
    return FittedRows(source, result.with_moments(MOST_SAVED))


def _are_identical(first: Moments, second: Moments) -> bool:
    arrays = (first.gram, second.gram), (first.scaling, second.scaling)
    return first.rows == second.rows and all(np.array_equal(*pair) for pair in arrays)


def _moments(of_predictors: bool, part: Part) -> Moments:
    return moments_of((part if of_predictors else without_predictors(part)).rows)


def _both(summarise: Callable[[Part], T], of_predictors: bool, part: Part) -> tuple[T, Moments]:
    return summarise(part), _moments(of_predictors, part)


def _merge_both(
    merge_values: Callable[[T, T], T], first: tuple[T, Moments], second: tuple[T, Moments]
) -> tuple[T, Moments]:
    return merge_values(first[0], second[0]), merge(first[1], second[1])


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
        for j in np.flatnonzero(abs(a - b) > slack)[:1]:
            return f"the {what} of {names[j]} is {b[j]:.15g}, not {a[j]:.15g}"
    relative = np.divide(
        slack, ours.spreads, out=np.full(len(slack), np.inf), where=ours.spreads > 0
    )
    for i, j in np.argwhere(
        abs(ours.correlations - theirs.correlations) > relative + relative[:, None]
    ):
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
