"""Models side by side, each tested against the one before where that is valid."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from gramfit.moments import centred
from gramfit.result import Result
from gramfit.stats import goodness
from gramfit.stats.covariance import covariance
from gramfit.stats.wald import TOO_FEW_CLUSTERS, FTest, chi_square, f_test, omitting

_AGREEMENT = 1e-11
# Spellings of a power of one variable: the variable, then the degree if there is one.
_POWERS = (r"poly\((.+?), .+\)\[(\d+)\]", r"I\((.+)\^(\d+)\)", r"(?:scale|center)\((.+)\)()")


def comparison(results: Sequence[Result]) -> list[dict[str, Any]]:
    """A row for each model."""
    alike = all(_same_columns(results[0], [-1], other, [-1]) for other in results[1:])
    rows = []
    for before, result in zip([None, *results], results, strict=False):
        test: FTest | str = ""
        if not alike:
            test = "F, AIC and BIC are withheld: the models differ in rows, weights or response."
        elif before is not None:
            test = _nested_test(before, result)
        found = test if isinstance(test, FTest) else None
        rows.append(
            {
                "model": result.design.text,
                "n": goodness.observations(result),
                "df_resid": goodness.df_resid(result),
                "r_squared": goodness.r_squared(result),
                "adj_r_squared": goodness.adj_r_squared(result),
                "sigma": goodness.sigma(result),
                "aic": goodness.aic(result) if alike else math.nan,
                "bic": goodness.bic(result) if alike else math.nan,
                "df": found.df if found else math.nan,
                "f_value": found.f_value if found else math.nan,
                "p_value": found.p_value if found else math.nan,
                "note": None if found else test or None,
            }
        )
    return rows


def _nested_test(first: Result, second: Result) -> FTest | str:
    """The F test, with the larger model's errors, or the reason for there being none."""
    small, large = sorted((first, second), key=goodness.df_resid, reverse=True)
    if reason := small.solution.no_inference or goodness.absent(large).get("t_value"):
        return f"No F test: {reason}."
    df = round(goodness.df_resid(small) - goodness.df_resid(large))
    position = {name: j for j, name in enumerate(large.design.names)}
    shared = {j: position[name] for j, name in enumerate(small.design.names) if name in position}
    if not _same_columns(small, list(shared), large, list(shared.values())):
        return "No F test: columns of the same name hold different data."
    by_name = len(shared) == len(small.design.names)
    has_ones = large.design.intercept or not small.design.intercept
    if not df or not has_ones or not (by_name or _spans(large, small)):
        return "No F test: neither model is seen to be the other with more terms."
    if large.sandwich is None and large.design.intercept != small.design.intercept or not by_name:
        if large.sandwich is not None:
            return "No F test: with robust errors, the larger model must repeat the other's terms."
        ratio = small.solution.residual_norm / large.solution.residual_norm
        return f_test(large, max((ratio - 1) * (ratio + 1), 0) * goodness.df_resid(large), df)
    if large.design.intercept != small.design.intercept:
        return "No F test: with robust errors, test the intercept with `test`."
    extra = sorted(set(position.values()) - set(shared.values()))
    directions, effects = omitting(large, covariance(large), extra)
    statistic = chi_square(large, directions, effects / goodness.sigma(large))
    return (
        f"No F test: {TOO_FEW_CLUSTERS}." if math.isnan(statistic) else f_test(large, statistic, df)
    )


def _spans(large: Result, small: Result) -> bool:
    """Whether each column that `large` lacks is a power of a variable that it has otherwise."""
    names, powers = set(large.design.names), set(map(_power, large.design.names))
    factors = {term.label for term in large.design.terms}
    return large.design.intercept and all(
        f"factor({base})" in factors or all((base, k + 1) in powers for k in range(degree))
        for base, degree in (_power(name) for name in small.design.names if name not in names)
    )


def _power(name: str) -> tuple[str, int]:
    for pattern in _POWERS:
        if found := re.fullmatch(pattern, name):
            return found[1], int(found[2] or 1)
    return name, 1


def _same_columns(first: Result, these: list[int], second: Result, those: list[int]) -> bool:
    """Whether the counts, and these columns' means and spreads, agree. The response is -1."""
    if goodness.observations(first) != goodness.observations(second):
        return False
    (weight, means, spreads), (other_weight, other_means, other_spreads) = (
        _fingerprint(first, these),
        _fingerprint(second, those),
    )
    slack = _AGREEMENT * spreads + 1e-15 * abs(means)
    return bool(
        math.isclose(weight, other_weight, rel_tol=_AGREEMENT)
        and (abs(means - other_means) <= slack).all()
        and (abs(spreads - other_spreads) <= slack).all()
    )


def _fingerprint(result: Result, columns: list[int]) -> tuple[float, np.ndarray, np.ndarray]:
    moments = result.moments
    spreads = np.sqrt(abs(centred(moments, True).diagonal()) / moments.weight) / moments.scales[1:]
    return moments.weight, moments.means[1:][columns], spreads[columns]
