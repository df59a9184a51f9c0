"""Tests of linear restrictions written as text, such as "rooms = 2 * baths", and of whole terms."""

from collections.abc import Iterable, Sequence
from math import isnan
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError, listing
from gramfit.design.formula import parse_expression
from gramfit.design.formula.tree import quoted_name
from gramfit.estimators.constrained.inference import Restricted
from gramfit.estimators.expressions import Tangent, linear_gap
from gramfit.inference import existence, goodness
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.effects.expressions import as_arrays, fitted_tangent
from gramfit.inference.hypotheses import are_estimable, in_free_coefficients, orthonormalised
from gramfit.inference.result import Result
from gramfit.inference.wald import FTest, chi_square, f_test, omitting

_IMPLIED = 1e-13  # of its terms: what rounding leaves of a restriction that others imply


def wald_test(
    result: Result, covariance: Covariance, restrictions: Sequence[str | Sequence[str]]
) -> FTest:
    """Test that all hold. One without `=` sets its expression, or all of a term, to zero."""
    goodness.require(result, "t_value", "tests")
    texts = flattened(restrictions)
    if not texts:
        raise GramfitError("Give one restriction or more, such as test('area = 0').")
    terms = [_term_columns(result, text) for text in texts]
    if all(terms) and not isinstance(result.inference, Restricted):
        directions, distances = omitting(result, covariance, sorted(set().union(*terms)))
        if not len(distances):
            raise GramfitError(
                f"There is nothing to test: the model's other terms determine {listing(texts)}. "
                "Take the redundant terms out of the model."
            )
    else:
        names = result.design.names
        spelled = [
            [quoted_name(names[j]) for j in columns] or text
            for text, columns in zip(texts, terms, strict=True)
        ]
        directions, distances = _departures(result, covariance, flattened(spelled))
    statistic = chi_square(result, directions, distances / goodness.sigma(result))
    if isnan(statistic):
        raise GramfitError(f"These restrictions can't be tested: {existence.reason(result)}.")
    return f_test(result, statistic, len(distances))


def flattened(given: Sequence[str | Sequence[str]]) -> list[str]:
    """Texts that were given one by one, or in lists."""
    lists = (item if isinstance(item, list | tuple | np.ndarray) else [item] for item in given)
    texts: list[Any] = [text for each in lists for text in each]
    for text in texts:
        if not isinstance(text, str):
            raise GramfitError(
                f"Write an expression in the coefficients as text, not {type(text).__name__}."
            )
    return texts


def _term_columns(result: Result, text: str) -> tuple[int, ...]:
    """Those of the term that the text names, if it names one and no coefficient.

    A column stands for a factor that is made of it: g for factor(g, contrasts = "sum").
    """

    def parts(labels: Iterable[str]) -> list[str]:
        return sorted("".join(label.replace("`", "").split()) for label in labels)

    bare, terms = text.strip().strip("`"), result.design.terms
    if bare in result.names:
        return ()
    variables = getattr(result.design, "predictor_variables", ())  # a design of arrays has none
    subjects = {variable.node.label: variable.subject.label for variable in variables}
    wanted = parts(text.split(":"))
    found = (
        [t for t in terms if t.label == text]
        or [t for t in terms if parts(t.label.split(":")) == wanted]
        or [t for t in terms if parts(subjects.get(v, v) for v in t.variables) == wanted]
    )
    if len(found) == 1:
        return found[0].columns
    labels = {variable.node.label for variable in variables if bare in variable.node.columns()}
    if using := [term.label for term in terms if labels & term.variables]:
        raise GramfitError(
            f"{bare!r} is a column, but no coefficient or term. Name the terms that use it, as in "
            f"test({', '.join(map(repr, using))})."
        )
    return ()


def _departures(
    result: Result, covariance: Covariance, texts: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The restrictions as `orthonormalised` gives them."""
    gaps = [_gap(result, text) for text in texts]
    multipliers, values = as_arrays(gaps, texts, len(result.names))
    cholesky, root, free = in_free_coefficients(result, covariance.root, multipliers)
    if isinstance(result.inference, Restricted):
        needed = _not_implied(free, values[0])
        free, values = free[needed], values[:, needed]
    lengths = abs(free).max(axis=1, keepdims=True, initial=0.0)
    if not lengths.all() or np.linalg.matrix_rank(free / lengths) < len(free):
        imposed = " and of those that the fit imposed" * isinstance(result.inference, Restricted)
        raise GramfitError(
            "Each restriction must involve a coefficient, and be independent of the "
            f"others{imposed}."
        )
    if not (known := are_estimable(result, multipliers)).all():
        text = texts[int(known.argmin())]
        raise GramfitError(
            f"{text[:80]!r} is not estimable: its value depends on which column was dropped "
            f"as aliased, here {listing(result.aliased)}. Test a combination that doesn't, or "
            "take the redundant terms out of the model."
        )
    return orthonormalised(cholesky, root, free, values)


def _not_implied(free: np.ndarray, gaps: np.ndarray) -> list[int]:
    """The restrictions that the earlier ones and the fit's own don't imply; all if none is left.

    Of a factor's effects that were made to sum to zero, the last is zero if the others are.
    """
    needed: list[int] = []
    both = np.column_stack([free, gaps])
    for row, whole in enumerate(both):
        earlier = both[needed]
        shares = np.linalg.lstsq(free[needed].T, free[row], rcond=None)[0]
        rounding = _IMPLIED * abs(shares).sum() * abs(earlier).sum(axis=0)
        if (abs(whole - shares @ earlier) > rounding).any():
            needed.append(row)
    return needed or list(range(len(free)))


def _gap(result: Result, text: str) -> Tangent:
    """The left side less the right."""
    node = parse_expression(text, result.names)
    if (gap := linear_gap(node, ("=", "=="))) is None:
        raise node.error(
            "A restriction is a linear equation in the coefficients, named as in `model.names`, "
            "such as rooms = 2 * baths; or it is a term. For other functions, use `estimate`."
        )
    return fitted_tangent(gap, result)
