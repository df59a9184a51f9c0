"""Every group's meat, for each kind of robust errors.

`inference.covariance` has the formulas. Here their sums are kept apart by group.
"""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.fitting.many.groups.periods import own_periods
from gramfit.fitting.many.groups.scores import GroupScores
from gramfit.inference.covariance.base import SandwichEstimator
from gramfit.inference.covariance.cells import (
    Cells,
    Labels,
    cells_of,
    crossed,
    joined,
    numbered,
    sum_by_group,
    united,
)
from gramfit.inference.covariance.clustered import (
    Clustered,
    cluster_correction,
    semi_definite,
    signed_subsets,
)
from gramfit.inference.covariance.heteroskedastic import HC0
from gramfit.inference.covariance.newey_west import NeweyWest, copies_within
from gramfit.inference.covariance.panel_newey_west import PanelNeweyWest, bartlett_weights


class Meats(NamedTuple):
    """Each array has a place for each group."""

    meats: np.ndarray
    df: np.ndarray  # of t tests
    undefined: dict[str, np.ndarray]  # each reason for having no such errors, with a mask
    repaired: np.ndarray | bool = False


@singledispatch
def meats_of(estimator: SandwichEstimator[Any], scores: GroupScores, wanted: np.ndarray) -> Meats:
    """For the groups in the mask `wanted`, of which there is one at least."""
    raise GramfitError(f"Groups can't have {estimator.name} errors. Fit each by itself.")


@meats_of.register
def _heteroskedastic(estimator: HC0, scores: GroupScores, wanted: np.ndarray) -> Meats:
    total: Any = 0.0
    has_full_leverage = np.zeros_like(wanted)
    least = 1 - kernels.FULL_LEVERAGE
    for some in scores.read(wanted):
        factors = some.errors * (np.sqrt(some.weights) if scores.frequency else some.weights)
        if estimator.leverage_power:
            complements = scores.leverage_complements(some)
            has_full_leverage[some.labels[complements < least]] = True
            factors /= np.maximum(complements, least) ** estimator.leverage_power
        total += scores.products(some.labels, np.multiply(some.z, factors[:, None], out=some.z))
    correction = np.reshape(estimator.correction(scores.n, scores.df_resid), (-1, 1, 1))
    undefined = {f"{estimator.undefined_at('A row')}.": has_full_leverage}
    return Meats(total * correction, scores.df_resid, undefined)


@meats_of.register
def _clustered(estimator: Clustered, scores: GroupScores, wanted: np.ndarray) -> Meats:
    """The group is one more way of dividing the rows, which every term of the sum has."""
    pieces: list[Cells] = []
    for some in scores.read(wanted):
        keys = pl.Series(some.labels), *(some.part.keys[name] for name in estimator.columns)
        pieces.append(cells_of([*map(numbered, keys)], [some.scores()]))
        if sum(piece.size for piece in pieces) > 4 * pieces[0].size:
            pieces = [united(pieces, np.empty(0))]
    (own, *ways), totals = united(pieces, np.empty(0))
    group_of_cell, counts = own.keys.to_numpy()[own.places], []
    total: Any = 0.0
    for sign, some_ways in signed_subsets(ways):
        labels, sums = group_of_cell, totals
        if len(some_ways) < len(ways):
            clusters, count = crossed([own, *some_ways])
            labels, sums = np.empty(count, np.intp), sum_by_group([totals], clusters, count)
            labels[clusters] = group_of_cell
        total += scores.products(labels, sums, sign)
        if len(some_ways) == 1:
            counts.append(np.bincount(labels, minlength=len(wanted)))
    least, scarcest = np.min(counts, axis=0), np.argmin(counts, axis=0)
    undefined = {
        estimator.too_few(way): (least == 1) & (scarcest == way) for way in range(len(ways))
    }
    correction = np.where(least > 1, cluster_correction(least, scores.n, scores.df_resid), 0.0)
    total *= correction[:, None, None]
    meats, repaired = semi_definite(total) if len(ways) > 1 else (total, False)
    return Meats(meats, np.maximum(least - 1, 0), undefined, repaired)


@meats_of.register
def _newey_west(estimator: NeweyWest, scores: GroupScores, wanted: np.ndarray) -> Meats:
    """Each group's rows are consecutive periods. They are all held."""
    lags, undefined = _each_lags(lambda n: estimator.for_rows(n).lags, wanted, scores.n)
    pieces = [
        (some.labels, some.z * some.errors[:, None], some.weights) for some in scores.read(wanted)
    ]
    labels, values, weights = map(np.concatenate, zip(*pieces, strict=True))
    order, further = np.argsort(labels, kind="stable"), np.zeros(1)
    if scores.frequency:  # a row is repeated only as far as lags reach; the rest is `further`
        copies, factors = copies_within(weights, lags[labels] + 1)
        further = scores.products(labels, values, factors**2 / (lags[labels] + 1))
        order = np.repeat(order, copies[order])
    else:
        values *= weights[:, None]
    labels = labels[order]
    total = _lagged_products(scores, labels, values[order], labels, np.arange(len(order)), lags)
    return Meats(total + further, scores.df_resid, undefined)


@meats_of.register
def _panel_newey_west(estimator: PanelNeweyWest, scores: GroupScores, wanted: np.ndarray) -> Meats:
    estimator.refuse_copies(scores.frequency)
    pieces = [(some.labels, some.scores(), some.part.keys) for some in scores.read(wanted)]
    all_labels, all_values, all_keys = zip(*pieces, strict=True)
    labels, values = np.concatenate(all_labels), np.concatenate(all_values)
    own = Labels(scores.groups.keys.to_struct(), labels)
    ways = {name: joined([numbered(keys[name]) for keys in all_keys]) for name in estimator.keys}
    counts, spacings = np.zeros((2, len(wanted)), np.intp)
    periods, irregular = None, dict[str, np.ndarray]()
    if estimator.time:
        times, places = ways[estimator.time]
        times = times.alias(estimator.time)
        periods, counts, irregular = own_periods(times, places, labels, len(wanted))
    order, units, periods = estimator.in_order({"the group": own, **ways}, periods)
    if not estimator.time:  # the rows of the longest unit
        np.maximum.at(counts, labels[order], np.bincount(units)[units])
    labels = labels[order]
    np.gcd.at(spacings, labels[1:], np.diff(periods) * (np.diff(units) == 0))
    lags, undefined = _each_lags(estimator.lags_over, wanted, counts, np.maximum(spacings, 1))
    total = _lagged_products(scores, labels, values[order], units, periods, lags)
    return Meats(total, scores.df_resid, undefined | irregular)


def _each_lags(
    rule: Callable[..., Any], wanted: np.ndarray, *arguments: np.ndarray
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each group's lags, and the rule's refusals. Many groups share their arguments."""
    cases, case_of = np.unique(np.column_stack(arguments)[wanted], axis=0, return_inverse=True)
    which = np.full(len(wanted), -1)
    which[wanted] = case_of.ravel()
    lags = np.zeros(len(cases) + 1, np.intp)  # the last is for the groups that aren't wanted
    refusals: dict[str, np.ndarray] = {}
    for at, case in enumerate(cases.tolist()):
        try:
            lags[at] = rule(*(int(value) if value % 1 == 0 else value for value in case))
        except GramfitError as refusal:
            refusals[str(refusal)] = refusals.get(str(refusal), False) | (which == at)
    return lags[which], refusals


def _lagged_products(
    scores: GroupScores,
    labels: np.ndarray,
    values: np.ndarray,
    units: np.ndarray,
    periods: np.ndarray,
    lags: np.ndarray,
) -> np.ndarray:
    total = scores.products(labels, values)
    for rows, weights in bartlett_weights(units, periods, lags[labels]):
        products = scores.products(labels[rows:], values[rows:], weights, values[:-rows])
        total += products + products.swapaxes(1, 2)
    return total
