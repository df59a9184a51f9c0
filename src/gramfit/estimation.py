"""The passes over a source that end in a result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from gramfit.errors import GramfitError, warn
from gramfit.moments import Moments, merge, moments_of
from gramfit.result import Columns, Options, Result
from gramfit.rows import MAX_WEIGHT, InvalidRows, Part, Rows, Source
from gramfit.solvers.exact import least_squares
from gramfit.solvers.factor import factorise
from gramfit.solvers.redundancy import NEARLY_REDUNDANT, nearly_redundant
from gramfit.solvers.solution import Reread, Solution
from gramfit.sources.arrays import find_fault
from gramfit.stats.sandwich import sandwich

if TYPE_CHECKING:
    from gramfit.formula import Design, Dropped

Tally = tuple[Moments, "Dropped | None"]


def estimate(source: Source[Part], design: Design | Columns, options: Options) -> Result:
    """One pass for the moments; more only to refine, or for robust errors."""
    moments, dropped = tally(source, design)
    require_rows(moments, dropped, options.weighted)
    solution = _solve(moments, design, options, partial(reread, source))
    result = Result(design, options, moments, solution, dropped)
    if options.errors != "classical":
        result = result._replace(sandwich=sandwich(source, result))
    return _announced(result)


def extend(earlier: Result, source: Source[Part]) -> Result:
    """The result with more rows. The earlier ones are gone, so nothing can be refined."""
    design, options = earlier.design, earlier.options
    moments, dropped = _merge((earlier.moments, earlier.dropped), tally(source, design))
    solution = _solve(moments, design, options, None)
    return _announced(earlier._replace(moments=moments, solution=solution, dropped=dropped))


def tally(source: Source[Part], design: Design | Columns) -> Tally:
    """The moments of a source's rows, and the count of those left out."""
    return source.reduce(partial(_tally, design), _merge)


def reread(source: Source[Part], summarise: Callable[[Rows], Moments]) -> Moments:
    return source.reduce(partial(_of_rows, summarise), merge)


def require_rows(moments: Moments, dropped: Dropped | None, weighted: bool) -> None:
    if moments.rows == 0:
        if dropped is not None:
            raise dropped.no_rows_error()
        raise GramfitError(
            f"There are no rows{' of positive weight' * weighted} to fit. Give one at least."
        )
    if moments.weight < 1 / MAX_WEIGHT:
        raise GramfitError(f"The weights add up to less than {1 / MAX_WEIGHT:g}. Scale them up.")


def _tally(design: Design | Columns, part: Part) -> Tally:
    try:
        return moments_of(part.rows), part.dropped
    except InvalidRows as invalid:
        raise find_fault(part, design.names, invalid.start) or invalid from None


def _merge(first: Tally, second: Tally) -> Tally:
    dropped = first[1] and second[1] and first[1].merge(second[1])
    return merge(first[0], second[0]), dropped


def _of_rows(summarise: Callable[[Rows], Moments], part: Part) -> Moments:
    return summarise(part.rows)


def _solve(
    moments: Moments, design: Design | Columns, options: Options, again: Reread | None
) -> Solution:
    if options.method is None:
        solution = least_squares(factorise(moments, design.intercept), again)
    else:
        solution = options.method.solve(moments, design.intercept, again)
    if solution.factor is not None and solution.factor.tolerance < NEARLY_REDUNDANT:
        doubts = nearly_redundant(solution.factor, design.names)
        solution = solution._replace(warnings=(*solution.warnings, *doubts))
    return solution


def _announced(result: Result) -> Result:
    for message in result.solution.warnings:
        warn(message)
    return result
