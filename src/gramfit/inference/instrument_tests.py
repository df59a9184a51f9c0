"""Tests of instruments. Each is a Wald test of the last columns of an auxiliary regression.

With the names of `estimators.instruments`:

    first stage   x on [W, Z]            whether the instruments explain x
    Wu-Hausman    y on [W, X, X̂]         whether least squares would differ
    Sargan        e on [W, X̂, Z]         whether spare instruments agree with the others

Hansen's J is the last with the robust covariance of the model's own scores, uncorrected. That
equals the minimum of the two-step GMM criterion.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import InMemory, Part, Source, Stream
from gramfit.estimators.instruments import Derived, Instrumented, InstrumentTest, roles
from gramfit.inference import goodness
from gramfit.inference.distributions import chi2_p_value
from gramfit.inference.result import Result
from gramfit.inference.sandwich import with_sandwich
from gramfit.inference.wald import chi_square, f_test
from gramfit.linalg.cholesky import effects, factorise
from gramfit.linalg.combinations import Combinations, columns
from gramfit.linalg.least_squares import least_squares

FIRST_STAGE = "First stage: "  # and the regressor, in the name of its test
_WEAK = 10  # Staiger and Stock's rule of thumb for a first stage's F
_NO_ROWS: Source[Part] = Stream(lambda: iter(()))  # classical errors read none


def with_instrument_tests(result: Result, source: Source[Part]) -> Result:
    """The result with a warning of weak instruments, and with its tests if they need the rows."""
    inference = result.solutions[0].inference
    if not isinstance(inference, Instrumented):
        return result
    if result.options.robust and isinstance(source, InMemory):  # each test is a pass over them
        parts = list(source.batches())
        source = Stream(lambda: iter(parts))
    first = _first_stages(result, source, inference)
    warnings = (
        f"The instruments are weak for {name!r}: its first stage has F = {test.statistic:.3g}, "
        f"below {_WEAK}. The estimates may be biased, and their intervals too narrow."
        for name, test in first.items()
        if test.statistic < _WEAK
    )
    if result.options.robust:
        tests = *first.values(), *_specification_tests(result, source, inference)
        inference = replace(inference, tests=tests)
    solution = result.solution._replace(
        inference=inference, warnings=(*result.solution.warnings, *warnings)
    )
    return result._replace(solutions=(solution,))


def instrument_tests(result: Result) -> tuple[InstrumentTest, ...]:
    """Empty if the fit has no instruments. With classical errors, they come from the moments."""
    if not isinstance(model := result.inference, Instrumented):
        return ()
    if model.tests or result.options.robust:
        return model.tests
    first = _first_stages(result, _NO_ROWS, model)
    return *first.values(), *_specification_tests(result, _NO_ROWS, model)


def instrument_table(tests: Sequence[InstrumentTest]) -> dict[str, list[Any]]:
    if not tests:
        raise GramfitError(
            "This model has no instruments. Name them in the formula, as in y ~ x | price ~ tax."
        )
    return {name: [getattr(test, name) for test in tests] for name in InstrumentTest._fields}


def _first_stages(
    result: Result, source: Source[Part], model: Instrumented
) -> dict[str, InstrumentTest]:
    """By the name of the endogenous column."""
    own, (exogenous, endogenous, instruments) = columns(model.columns.of), roles(result.design)
    tests = {}
    for at in endogenous[model.cholesky.kept[endogenous]]:
        name, stage = result.design.names[at - 1], own.take([*exogenous, *instruments, at])
        tests[name] = _f_test(FIRST_STAGE + name, result, source, stage, len(exogenous))
    return tests


def _specification_tests(
    result: Result, source: Source[Part], model: Instrumented
) -> list[InstrumentTest]:
    own, (_, endogenous, instruments) = columns(model.columns.of), roles(result.design)
    second, count = model.columns, 1 + result.design.width
    augmented = own.take(np.arange(count)).beside(second.take(endogenous), own.take([-1]))
    spare = second.take(np.arange(count)).beside(own.take(instruments), second.take([-1]))
    hausman = _f_test("Wu-Hausman", result, source, augmented, count)
    return [hausman, *_overidentification(result, source, spare, model)]


def _f_test(
    name: str, result: Result, source: Source[Part], regression: Combinations, first: int
) -> InstrumentTest:
    """That the columns from `first` on have no effect."""
    fit = with_sandwich(_auxiliary(result, regression), source)
    test = f_test(fit, *_wald(fit, first))
    return InstrumentTest(name, *test)


def _overidentification(
    result: Result, source: Source[Part], regression: Combinations, model: Instrumented
) -> list[InstrumentTest]:
    """Sargan's n R², or Hansen's J; neither if there is no instrument to spare."""
    fit, first = _auxiliary(result, regression), 1 + result.design.width
    assert isinstance(fit.inference, Derived)
    if not fit.inference.cholesky.kept[first:].any():
        return []
    solution = result.solution._replace(
        inference=replace(fit.inference, residual=model.residual, parameters=model.parameters)
    )
    fit = with_sandwich(fit._replace(solutions=(solution,)), source, corrected=False)
    statistic, df = _wald(fit, first)
    if not result.options.robust:  # its variance is RSS / n
        statistic *= goodness.observations(fit) / (goodness.df_resid(fit) or math.nan)
    statistic = statistic if result.solution.residual_norm > 0 else math.nan
    name = "Hansen" if result.options.robust else "Sargan"
    return [InstrumentTest(name, statistic, df, math.nan, chi2_p_value(statistic, df))]


def _auxiliary(result: Result, regression: Combinations) -> Result:
    """The regression of the last column on the others, with the model's absorbed effects."""
    model, moments = result.inference, regression.moments()
    assert model is not None
    cholesky = factorise(moments, result.design.intercept)
    fit, norm, _ = least_squares(cholesky, None)
    inference = Derived(
        cholesky,
        model.parameters - model.cholesky.rank + cholesky.rank,
        model.nested,
        columns=regression,
        residual=regression.residual(fit).function(),
    )
    solution = result.solution._replace(residual_norm=norm, inference=inference)
    return result._replace(moments=moments, solutions=(solution,), sandwich=None)


def _wald(fit: Result, first: int) -> tuple[float, int]:
    """The statistic for the columns from `first` on, and how many of them count."""
    cholesky = goodness.require_cholesky(fit, "tests")
    found = effects(cholesky)[first:][cholesky.kept[first:]]
    df, sigma = len(found), goodness.sigma(fit)
    if not goodness.df_resid(fit) or (fit.sandwich and fit.sandwich.undefined):
        return math.nan, df
    if not sigma > 0:  # the fit is perfect: by these columns, or without them
        needed = math.hypot(*found) > 1e-13 * goodness.total_norm(fit)
        return math.inf if needed else math.nan, df
    return chi_square(fit, np.eye(cholesky.rank)[:, cholesky.rank - df :], found / sigma), df
