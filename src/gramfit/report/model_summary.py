"""A result as the values that its report shows."""

import math
import re
from collections.abc import Iterator, Mapping

import numpy as np

from gramfit.core.errors import listing
from gramfit.design.base import Design
from gramfit.estimators.constrained.inference import FIXED, Restricted
from gramfit.inference import existence, goodness
from gramfit.inference.instrument_tests import FIRST_STAGE, instrument_table, instrument_tests
from gramfit.inference.result import Result
from gramfit.inference.wald import overall_f
from gramfit.linalg.collinearity import redundant
from gramfit.report.cells import Value
from gramfit.report.summary import LongTerm, Summary

_SELECTED = (
    "The same rows chose the terms and test them, so p-values after selection are optimistic, and "
    "intervals too narrow."
)
_MOST_LEVELS = 50  # that the text report lists


def summarise(result: Result, table: Mapping[str, Value], level: float) -> Summary:
    """`table` is that of the coefficients, with intervals at `level`."""
    inference, design, overall = result.inference, result.design, overall_f(result)
    absent, errors = goodness.absent(result), result.options.covariance
    if math.isnan(overall.f_value) and "f_value" not in absent:
        absent |= dict.fromkeys(("f_value", "f_p_value"), existence.reason(result))
    lacking = np.isnan(table["std_error"]) & ~np.isnan(table["estimate"])
    fixed = lacking & (isinstance(inference, Restricted) and inference.fixed[result.shown])
    for some in fixed, lacking & ~fixed:
        if some.any() and "std_error" not in absent:
            terms = listing(table["term"][j] for j in np.flatnonzero(some))
            absent[f"std_error for {terms}"] = FIXED if some is fixed else existence.reason(result)
    notes = [
        *design.notes,
        *result.notes,
        *_rows_left_out(result),
        *_chosen_alpha(result),
        *filter(None, [design.selection]),
    ]
    tests, absorbed = instrument_tests(result), result.absorbed
    if isinstance(inference, Restricted):
        notes += [
            f"The data and the restrictions don't settle {name!r}." for name in result.aliased
        ]
    elif inference:
        notes += redundant(inference.cholesky, design.names, absorbed is not None)
    return Summary(
        title=design.text,
        method=_method(result),
        coefficients=table,
        statistics={
            "n": goodness.observations(result),
            "n_dropped": result.n_dropped,
            **({"n_singletons": result.n_singletons} if absorbed else {}),
            "df_resid": goodness.df_resid(result),
            "sigma": goodness.sigma(result),
            "r_squared": goodness.r_squared(result),
            "adj_r_squared": goodness.adj_r_squared(result),
            **({"within_r_squared": goodness.within_r_squared(result)} if absorbed else {}),
            "f_value": overall.f_value,
            "f_p_value": overall.p_value,
            "log_likelihood": goodness.log_likelihood(result),
            "aic": goodness.aic(result),
            "bic": goodness.bic(result),
            **({} if result.alpha is None else {"alpha": result.alpha}),
        },
        aliased=result.aliased,
        centred=result.has_constant,
        errors=errors.label if result.sandwich else errors.name,
        level=level,
        f_df=(overall.df, overall.df_resid),
        absent=absent,
        notes=notes,
        caveats=[*errors.notes, *[_SELECTED] * bool(design.selection)],
        warnings=result.solution.warnings,
        response=design.response,
        variables={variable for term in design.terms for variable in term.variables},
        long_terms=list(_long_terms(design)),
        absorbed=absorbed.levels if absorbed else {},
        instrument_tests=instrument_table(tests) if tests else None,
        first_stages={
            test.test.removeprefix(FIRST_STAGE): test.statistic
            for test in tests
            if test.test.startswith(FIRST_STAGE)
        },
    )


def _long_terms(design: Design) -> Iterator[LongTerm]:
    variables = getattr(design, "variables", ())  # a design of arrays has no factors
    factors = {each.node.label: each for each in variables if len(each.levels) > _MOST_LEVELS}
    for term in design.terms:
        if long := [factors[label] for label in sorted(term.variables & factors.keys())]:
            written = re.sub(r"^factor\(([^(),]+)\)$", r"\1", long[0].node.code)
            yield LongTerm(
                term.label,
                levels=math.prod(len(factor.levels) for factor in long),
                names=[design.names[j] for j in term.columns],
                absorbed_as=written if len(term.variables) == 1 else None,
            )


def _method(result: Result) -> str:
    design, options, title = result.design, result.options, result.solution.title
    if options.weighted:
        column = "" if design.weights is None else f" from {design.weights}"
        title += f", with {'frequency' if options.frequency else 'precision'} weights{column}"
    return title


def _chosen_alpha(result: Result) -> list[str]:
    """What cross-validation found."""
    if result.solution.cross_validation is None:
        return []
    alphas, errors, std_errors, chosen, folds, rows = result.solution.cross_validation
    earlier = f" on the first {rows:,} rows" if rows < result.moments.rows else ""
    one_se, least = getattr(result.solution.estimator, "one_se", False), errors.argmin()
    rule = "the one-standard-error rule" if one_se else "the least error"
    note = (
        f"{folds}-fold cross-validation{earlier} chose alpha = {alphas[chosen]:.4g} among "
        f"{len(alphas)} values from {alphas[-1]:.3g} to {alphas[0]:.3g}, by {rule}. "
        f"Its held-out mean squared error is {errors[chosen]:.4g}, with standard error "
        f"{std_errors[chosen]:.2g}."
    )
    if one_se:
        note += (
            f" The least is {errors[least]:.4g}, with standard error {std_errors[least]:.2g}, "
            f"at alpha = {alphas[least]:.4g}."
        )
    if chosen == 0:
        note += " That is the largest alpha: the predictors don't help on held-out rows."
    elif chosen == len(alphas) - 1:
        note += " That is the smallest alpha: a stronger penalty doesn't help on held-out rows."
    return [note]


def _rows_left_out(result: Result) -> list[str]:
    design, dropped = result.design, result.dropped
    if dropped is None:
        return []
    by_column = ", ".join(f"{count:,} in {name}" for name, count in dropped.by_column.items())
    causes = {
        f"with missing values ({by_column})": dropped.missing,
        f"outside {design.where}": dropped.excluded,
        "of weight zero": dropped.weightless,
    }
    return [f"Left out {n:,} row{'s' * (n > 1)} {cause}." for cause, n in causes.items() if n]
