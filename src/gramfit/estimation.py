"""The passes over a source that end in a result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import TYPE_CHECKING

from gramfit.errors import GramfitError, warn
from gramfit.moments import Moments, merge, moments_of, require_unblurred
from gramfit.result import Columns, Options, Result
from gramfit.rows import MIN_WEIGHT, InvalidRows, Part, Rows, Source
from gramfit.solvers.exact import least_squares
from gramfit.solvers.factor import factorise
from gramfit.solvers.redundancy import NEARLY_REDUNDANT, nearly_redundant
from gramfit.solvers.solution import Reread, Solution, Tunable
from gramfit.sources.arrays import find_fault
from gramfit.stats.sandwich import sandwich

if TYPE_CHECKING:
    from gramfit.formula import Design, Dropped

Tally = tuple[Moments, "Dropped | None"]
Tallies = tuple[list[Moments], "Dropped | None"]  # of the folds, or of all the rows as one


def estimate(source: Source[Part], design: Design | Columns, options: Options) -> Result:
    """One pass for the moments; more only to refine, or for robust errors."""
    method, curve = options.method, None
    penalty = method if method is not None and isinstance(method, Tunable) else None
    if penalty and penalty.alpha != 0 and options.errors != "classical":
        raise GramfitError(
            "A penalised fit has no standard errors, robust or clustered ones included. "
            "Leave out `errors` and `cluster`, or the penalty."
        )
    if penalty and penalty.alpha is None:
        folds, dropped = source.reduce(partial(_tally, penalty.split, design), _merge)
        moments = reduce(merge, folds)
        require_rows(moments, dropped, options.weighted)
        tuned, curve = penalty.tune(folds, design.intercept)
        options = options._replace(method=tuned)
    else:
        moments, dropped = tally(source, design)
        require_rows(moments, dropped, options.weighted)
    solution = _solve(moments, design, options, partial(reread, source))
    if curve is not None:
        solution = solution._replace(curve=curve)
    result = Result(design, options, moments, solution, dropped)
    if options.errors != "classical":
        result = result._replace(sandwich=sandwich(source, result))
    return _announced(result)


def extend(earlier: Result, source: Source[Part]) -> Result:
    """The result with more rows. The earlier ones are gone, so nothing can be refined."""
    design, options = earlier.design, earlier.options
    more = source.reduce(partial(_tally, _whole, design), _merge)
    (moments,), dropped = _merge(([earlier.moments], earlier.dropped), more)
    solution = _solve(moments, design, options, None)._replace(curve=earlier.solution.curve)
    return _announced(earlier._replace(moments=moments, solution=solution, dropped=dropped))


def tally(source: Source[Part], design: Design | Columns) -> Tally:
    """The moments of a source's rows, and the count of those left out."""
    (moments,), dropped = source.reduce(partial(_tally, _whole, design), _merge)
    return moments, dropped


def reread(source: Source[Part], summarise: Callable[[Rows], Moments]) -> Moments:
    return source.reduce(partial(_of_rows, summarise), merge)


def require_rows(moments: Moments, dropped: Dropped | None, weighted: bool) -> None:
    if moments.rows == 0:
        if dropped is not None:
            raise dropped.no_rows_error()
        raise GramfitError(
            f"There are no rows{' of positive weight' * weighted} to fit. Give one at least."
        )
    if moments.weight < MIN_WEIGHT:
        raise GramfitError(f"The weights add up to less than {MIN_WEIGHT:g}. Scale them up.")


def with_doubts(solution: Solution, design: Design | Columns) -> Solution:
    """The solution, with a warning for each column that is nearly redundant."""
    if solution.factor is None or solution.factor.tolerance >= NEARLY_REDUNDANT:
        return solution
    doubts = nearly_redundant(solution.factor, design.names)
    return solution._replace(warnings=(*solution.warnings, *doubts))


def _whole(part: Part) -> list[Moments]:
    return [moments_of(part.rows)]


def _tally(split: Callable[[Part], list[Moments]], design: Design | Columns, part: Part) -> Tallies:
    try:
        return split(part), part.dropped
    except InvalidRows as invalid:
        raise find_fault(part, design.names, invalid.start) or invalid from None


def _merge(first: Tallies, second: Tallies) -> Tallies:
    dropped = first[1] and second[1] and first[1].merge(second[1])
    return list(map(merge, first[0], second[0])), dropped


def _of_rows(summarise: Callable[[Rows], Moments], part: Part) -> Moments:
    return summarise(part.rows)


def _solve(
    moments: Moments, design: Design | Columns, options: Options, again: Reread | None
) -> Solution:
    require_unblurred(moments, design.names)
    if options.method is None:
        solution = least_squares(factorise(moments, design.intercept), again)
    else:
        solution = options.method.solve(moments, design.intercept, again)
    return with_doubts(solution, design)


def _announced(result: Result) -> Result:
    for message in result.solution.warnings:
        warn(message)
    return result
