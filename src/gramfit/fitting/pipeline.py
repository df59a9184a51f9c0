"""The one way from a source to results, for every estimator and any number of responses."""

from collections.abc import Sequence

from gramfit import kernels
from gramfit.core.errors import GramfitError, warn
from gramfit.core.rows import MAX_COLUMNS, Part, Source
from gramfit.design.base import Design
from gramfit.estimators.base import Estimator, Solution
from gramfit.estimators.instruments import two_stage
from gramfit.estimators.problem import Aims, Problem, response_blocks, some_responses
from gramfit.fitting.drift import with_drift
from gramfit.inference.instrument_tests import with_instrument_tests
from gramfit.inference.result import Options, Result
from gramfit.inference.sandwich import with_sandwich
from gramfit.linalg.collinearity import nearly_redundant


def estimate(
    source: Source[Part],
    design: Design,
    options: Options,
    estimators: Sequence[Estimator],
    earlier: Sequence[Result] = (),
    aims: Aims = Aims(),  # noqa: B008
) -> list[Result]:
    """Fit each response by its estimator. `earlier` are the results for rows that count too.

    There is a result for each of the `response_blocks`.
    """
    earlier = [result.with_moments() for result in earlier]
    for result in earlier:
        require_moments(result)
    blocks, results = response_blocks(len(estimators), design.width), []
    for at, block in enumerate(blocks):
        rows = source if len(blocks) == 1 else some_responses(source, block)
        before = earlier[at] if earlier else None
        results.append(_estimate_block(rows, design, options, estimators[block], aims, before))
    return results


def extend(earlier: Result, source: Source[Part]) -> Result:
    """The result with more rows. The earlier ones are gone, so nothing can be refined."""
    if earlier.options.robust:
        raise GramfitError(
            "A model with robust errors can't be updated: they depend on the earlier rows' "
            "residuals. Fit all the rows at once."
        )
    estimators = [solution.estimator for solution in earlier.solutions]
    return estimate(source, earlier.design, earlier.options, estimators, [earlier])[0]


def require_moments(earlier: Result) -> None:
    """Rows can be added only to the moments of the earlier ones."""
    if not earlier.has_moments:
        raise GramfitError(
            f"Rows can't be added to this fit: with {earlier.design.width:,} columns, it has "
            "neither the earlier rows nor their moments. Fit all the rows at once; or, with up to "
            f"{MAX_COLUMNS:,} columns, add rows before the model is saved or pickled."
        )


def announced(result: Result) -> Result:
    """The result, once its warnings are raised."""
    for message in result.solution.warnings:
        warn(message)
    return result


def _estimate_block(
    source: Source[Part],
    design: Design,
    options: Options,
    estimators: Sequence[Estimator],
    aims: Aims,
    earlier: Result | None,
) -> Result:
    first = estimators[0]
    if options.robust:
        first.require_inference()
    if design.absorbed:
        from gramfit.fitting.absorbing.stage import AbsorbedProblem  # which imports Polars

        absorbed = AbsorbedProblem(source, design, options, first)
        result, source = absorbed.with_effects(_solve(absorbed, options, [first])), absorbed.source
    else:
        problem = Problem(source, design, earlier and earlier.moments, aims)
        result = _solve(problem, options, estimators, earlier)
    return with_instrument_tests(with_sandwich(result, source), source)


def _solve(
    problem: Problem,
    options: Options,
    estimators: Sequence[Estimator],
    earlier: Result | None = None,
) -> Result:
    first, design = estimators[0], problem.design
    if design.endogenous:
        moments, solution = two_stage(problem, first)
        return Result(design, options, moments, _with_doubts([solution], design), problem.dropped)
    if estimators.count(first) == len(estimators):
        solutions = first.fit(problem)
    else:
        solutions = [each.fit(problem.only(at))[0] for at, each in enumerate(estimators)]
    dropped = problem.dropped
    if earlier is not None:
        dropped = earlier.dropped and dropped and earlier.dropped.merge(dropped)
        solutions = [
            new._replace(cross_validation=old.cross_validation)
            for new, old in zip(solutions, earlier.solutions, strict=True)
        ]
    result = result_of(problem, options, solutions)._replace(dropped=dropped)
    return result if earlier is None else with_drift(result, earlier)


def result_of(problem: Problem, options: Options, solutions: list[Solution]) -> Result:
    """A wide problem's moments are summed only if a solution has standard errors."""
    moments = problem.moments if any(each.inference for each in solutions) else problem.kept_moments
    doubted = _with_doubts(solutions, problem.design)
    return Result(problem.design, options, moments, doubted, unsummed=problem.unsummed)


def _with_doubts(solutions: list[Solution], design: Design) -> tuple[Solution, ...]:
    """With a warning for each column that is nearly redundant. All share their columns."""
    for solution in solutions:
        if solution.inference and solution.inference.cholesky.tolerance < kernels.NEARLY_COLLINEAR:
            doubts = nearly_redundant(solution.inference.cholesky, design.names)
            return tuple(
                each._replace(warnings=(*each.warnings, *doubts)) if each.inference else each
                for each in solutions
            )
    return tuple(solutions)
