"""Models side by side, each tested against the one before where that is valid."""

import math
from collections.abc import Sequence
from typing import Any

from gramfit.design.formula import FormulaDesign
from gramfit.estimators.constrained.inference import Restricted
from gramfit.inference import existence, goodness
from gramfit.inference.agreement import AGREEMENT, difference
from gramfit.inference.covariance_matrix import covariance
from gramfit.inference.distributions import f_p_value
from gramfit.inference.nesting import spans
from gramfit.inference.result import Result
from gramfit.inference.wald import FTest, chi_square, f_test, omitting
from gramfit.linalg.cholesky import factorise


def comparison(results: Sequence[Result]) -> list[dict[str, Any]]:
    """A row for each model."""
    alike = all(_same_columns(results[0], [], other, []) for other in results[1:])
    rows = []
    for before, result in zip([None, *results], results, strict=False):
        test: FTest | str = ""
        if not alike:
            test = (
                "F, AIC and BIC are withheld: the models differ in rows, weights or response, or "
                "in the offsets or absorbed effects that are taken out of it."
            )
        elif before is not None:
            test = _nested_test(before, result, results)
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


def _nested_test(first: Result, second: Result, results: Sequence[Result]) -> FTest | str:
    """The F test, or the reason for there being none.

    Robust errors are the larger model's. The classical variance is, as in R's anova, that of the
    largest of all the models, provided that it holds these two.
    """
    if first.design.endogenous or second.design.endogenous:
        return (
            "No F test: with instruments, sums of squares don't compare. Use `test` on the larger "
            "model."
        )
    if len({frozenset(map(frozenset, each.design.absorbed)) for each in (first, second)}) > 1:
        return "No F test: the models absorb different effects."
    small, large = sorted((first, second), key=goodness.df_resid, reverse=True)
    reason = small.solution.no_inference or goodness.absent(large).get("t_value")
    if reason := reason or _why_not_nested(small, large):
        return f"No F test: {reason}."
    df = round(goodness.df_resid(small) - goodness.df_resid(large))
    if not df:
        return "No F test: neither model has more coefficients than the other."
    shared = _namesakes(small.design.names, large.design.names)
    omits = len(shared) == len(small.design.names) and not isinstance(small.inference, Restricted)
    if omits and small.design.intercept == large.design.intercept:
        extra = sorted(set(range(large.moments.predictors)) - set(shared.values()))
        directions, effects = omitting(large, covariance(large), extra)
        statistic = chi_square(large, directions, effects / goodness.sigma(large))
    elif large.sandwich is None:
        ratio = small.solution.residual_norm / large.solution.residual_norm
        statistic = max((ratio - 1) * (ratio + 1), 0) * goodness.df_resid(large)
    else:
        return (
            "No F test: with robust errors, the larger model must repeat the other's terms and "
            "intercept, and neither may have restrictions. Or use `test`."
        )
    if large.sandwich is None:
        largest = _largest_around(large, results)
        f = statistic / df * (goodness.sigma(large) / goodness.sigma(largest)) ** 2
        df_resid = goodness.df_resid(largest)
        return FTest(f, df, df_resid, f_p_value(f, df, df_resid))
    if math.isnan(statistic):
        return f"No F test: {existence.reason(large)}."
    return f_test(large, statistic, df)


def _largest_around(model: Result, results: Sequence[Result]) -> Result:
    """The model with most coefficients among those that hold this one and have a variance."""
    larger = [other for other in results if goodness.df_resid(other) < goodness.df_resid(model)]
    for other in sorted(larger, key=goodness.df_resid):
        has_variance = "t_value" not in goodness.absent(other) and not other.design.endogenous
        if has_variance and not _why_not_nested(model, other):
            return other
    return model


def _why_not_nested(small: Result, large: Result) -> str:
    """A clause; empty if `large` is seen to span every column of `small`."""
    if isinstance(large.inference, Restricted):
        return "the larger model has restrictions. Use `test` on it"
    shared = _namesakes(small.design.names, large.design.names)
    if not _same_columns(small, list(shared), large, list(shared.values())):
        return "columns of the same name hold different data"
    cholesky = goodness.require_cholesky(large, "tests")
    has_ones = large.has_constant or factorise(large.moments, True).rank == cholesky.rank
    lacking = set(range(small.moments.predictors)) - set(shared)
    nested = has_ones or not small.design.intercept
    if nested and lacking:
        # The names may mislead, if the two tables differ: more terms never fit worse.
        nested = (
            isinstance(large.design, FormulaDesign)
            and isinstance(small.design, FormulaDesign)
            and small.solution.residual_norm >= large.solution.residual_norm * (1 - AGREEMENT)
            and spans(large.design, has_ones, small.design, lacking)
        )
    if nested:
        return ""
    return (
        "neither model is seen to be the other with more terms. If the data make it so, add the "
        "smaller model's terms to the larger"
    )


def _namesakes(these: Sequence[str], those: Sequence[str]) -> dict[int, int]:
    """Where each of these columns stands among those, if it does. `a:b` is also `b:a`."""
    exact = {name: j for j, name in enumerate(those)}
    unordered = {tuple(sorted(name.split(":"))): j for name, j in exact.items()}
    found = (exact.get(name, unordered.get(tuple(sorted(name.split(":"))))) for name in these)
    return {i: j for i, j in enumerate(found) if j is not None}


def _same_columns(first: Result, these: list[int], second: Result, those: list[int]) -> bool:
    """Whether the counts agree, and the moments of these predictors and of the response."""
    if goodness.observations(first) != goodness.observations(second):
        return False
    names = [*(first.design.names[j] for j in these), first.design.response]
    return not difference(first.moments, [*these, -1], second.moments, [*those, -1], names)
