"""Models side by side, each tested against the one before where that is valid."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gramfit.formula import Design, Node
from gramfit.moments import centred
from gramfit.result import Result
from gramfit.stats import goodness
from gramfit.stats.covariance import covariance
from gramfit.stats.wald import TOO_FEW_CLUSTERS, FTest, chi_square, f_test, omitting

_AGREEMENT = 1e-11


def comparison(results: Sequence[Result]) -> list[dict[str, Any]]:
    """A row for each model."""
    alike = all(_same_columns(results[0], [], other, []) for other in results[1:])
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
    shared = _namesakes(small.design.names, large.design.names)
    if not _same_columns(small, list(shared), large, list(shared.values())):
        return "No F test: columns of the same name hold different data."
    by_name = len(shared) == len(small.design.names)
    has_ones = large.design.intercept or not small.design.intercept
    if not df or not has_ones or not (by_name or _spans(large, small, shared)):
        return "No F test: neither model is seen to be the other with more terms."
    if large.sandwich is None and large.design.intercept != small.design.intercept or not by_name:
        if large.sandwich is not None:
            return "No F test: with robust errors, the larger model must repeat the other's terms."
        ratio = small.solution.residual_norm / large.solution.residual_norm
        return f_test(large, max((ratio - 1) * (ratio + 1), 0) * goodness.df_resid(large), df)
    if large.design.intercept != small.design.intercept:
        return "No F test: with robust errors, test the intercept with `test`."
    extra = sorted(set(range(large.moments.predictors)) - set(shared.values()))
    directions, effects = omitting(large, covariance(large), extra)
    statistic = chi_square(large, directions, effects / goodness.sigma(large))
    return (
        f"No F test: {TOO_FEW_CLUSTERS}." if math.isnan(statistic) else f_test(large, statistic, df)
    )


def _namesakes(these: Sequence[str], those: Sequence[str]) -> dict[int, int]:
    """Where each of these columns stands among those, if it does. `a:b` is also `b:a`."""
    exact = {name: j for j, name in enumerate(those)}
    unordered = {tuple(sorted(name.split(":"))): j for name, j in exact.items()}
    found = (exact.get(name, unordered.get(tuple(sorted(name.split(":"))))) for name in these)
    return {i: j for i, j in enumerate(found) if j is not None}


def _spans(large: Result, small: Result, shared: dict[int, int]) -> bool:
    """Whether each column that `large` lacks is a power of a variable that it has otherwise."""
    if not (isinstance(large.design, Design) and isinstance(small.design, Design)):
        return False
    # The names may mislead, if the two tables differ: more terms never fit worse.
    if small.solution.residual_norm < large.solution.residual_norm * (1 - _AGREEMENT):
        return False
    offered, wanted = set(_powers(large.design).values()), _powers(small.design)
    lacking = set(range(small.moments.predictors)) - set(shared)
    if not large.design.intercept or not lacking <= set(wanted):
        return False
    return all(
        (base, None) in offered
        or (degree and all((base, k + 1) in offered for k in range(min(degree, len(offered) + 1))))
        for base, degree in (wanted[j] for j in lacking)
    )


def _powers(design: Design) -> dict[int, tuple[Node, int | None]]:
    """Columns that are polynomials in one expression, with the degree; None for a factor."""
    found: dict[int, tuple[Node, int | None]] = {}
    codings = (coding for coding, width in zip(design.codings, design.widths, strict=True) if width)
    for coding, term in zip(codings, design.terms, strict=True):
        if len(coding.variables) > 1:
            continue
        variable = design.variables[coding.variables[0]]
        for at, column in enumerate(term.columns):
            if variable.level_kind:
                found[column] = variable.subject, None
            elif variable.node.calls("poly", "scale", "center"):
                found[column] = variable.node.args[0].bare(), at + 1
            else:
                found[column] = _power(variable.node)
    return found


def _power(node: Node) -> tuple[Node, int]:
    """The base and the exponent of I(x^k). Anything else is its own first power."""
    node = node.args[0].bare() if node.calls("I") else node
    if node.kind == "chain" and node.marks == ("^",):
        base, exponent = (arg.bare() for arg in node.args)
        is_number = exponent.kind == "literal" and not isinstance(exponent.value, str)
        if is_number and exponent.value >= 1 and exponent.value % 1 == 0:
            return base, int(exponent.value)
    return node, 1


def _same_columns(first: Result, these: list[int], second: Result, those: list[int]) -> bool:
    """Whether the counts agree, and the moments of these predictors and of the response.

    Means and spreads alone would confuse the dummies of a balanced design, or a shuffled column.
    """
    if goodness.observations(first) != goodness.observations(second):
        return False
    ours, theirs = _fingerprint(first, these), _fingerprint(second, those)
    means, spreads, _ = ours
    slack = _AGREEMENT * spreads + 1e-15 * abs(means)
    # Rounding in the response moves its correlations too.
    blur = slack[-1] / spreads[-1] if spreads[-1] else 0.0
    return bool(
        math.isclose(first.moments.weight, second.moments.weight, rel_tol=_AGREEMENT)
        and (abs(ours - theirs) <= [slack, slack, slack + blur * spreads]).all()
    )


def _fingerprint(result: Result, predictors: list[int]) -> np.ndarray:
    """Means, spreads, and spreads times the correlation with the response, which comes last."""
    moments = result.moments
    products = centred(moments, True) / moments.weight
    spreads = np.sqrt(abs(products.diagonal()))
    along = products[-1] / (spreads[-1] or math.inf)
    scales = moments.scales[1:]
    return np.array([moments.means[1:], spreads / scales, along / scales])[:, [*predictors, -1]]
