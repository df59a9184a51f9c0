"""What an estimator is given: the rows' moments when it asks for them, and passes over the rows."""

from collections.abc import Callable
from functools import cached_property, partial, reduce
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.faults import find_fault
from gramfit.core.rows import (
    MIN_WEIGHT,
    TOO_LIGHT,
    InMemory,
    InvalidRows,
    Mapped,
    Part,
    Rows,
    Source,
    Stream,
)
from gramfit.data.arrays import Arrays
from gramfit.design.arrays import ArrayDesign
from gramfit.design.base import Design
from gramfit.estimators.wide.choice import cells_of, held_parts
from gramfit.estimators.wide.unsummed import Unsummed, unsummed
from gramfit.linalg.epsilons import rounded_integer_column, rounded_integers_message
from gramfit.linalg.least_squares import Reread
from gramfit.linalg.moments import Moments, merge, moments_of, select_responses
from gramfit.linalg.quick import QuickFit, is_wide_enough, quick_fit

if TYPE_CHECKING:
    from gramfit.estimators.wide.sample import Sample

_MOST_HELD_CELLS = 1 << 24
_LEAST_BLOCK = 64  # responses

SubsetMoments = Callable[[Part], list[Moments]]
_Sums = tuple[list[Moments], Dropped | None]


class Aims(NamedTuple):
    """What the caller wants, where that bears on how wide rows are fitted."""

    updatable: bool = False  # rows will be added, so the result must have the moments
    minimum_norm: bool = False  # least squares is for the slopes of least norm


class Problem:
    """A regression of one response or more on a design's columns.

    `earlier` holds the moments of rows that count too, but can't be read again.
    """

    def __init__(
        self,
        source: Source[Part],
        design: Design,
        earlier: Moments | None = None,
        aims: Aims = Aims(),  # noqa: B008
    ) -> None:
        self.source, self.design, self.earlier, self.aims = source, design, earlier, aims
        self._of_responses: Moments | None = None
        self._held: list[Part] = []  # the parts of `sample`
        self.dropped: Dropped | None = None  # of the source's rows; known once they are summed
        self._moments: Moments | None = None

    @property
    def intercept(self) -> bool:
        return self.design.intercept

    @property
    def moments(self) -> Moments:
        """Of all the rows. They are summed at the first use."""
        if self._moments is None:
            self.split_moments(_whole)
        assert self._moments is not None
        return self._moments

    @property
    def kept_moments(self) -> Moments:
        """Those for the result: of the responses alone, if the rows were fitted without them."""
        return self._moments or self._of_responses or self.moments

    @property
    def unsummed(self) -> Unsummed | None:
        """What the result holds in place of the predictors' moments."""
        return None if self._moments else unsummed(self._held, self.design.width)

    @cached_property
    def sample(self) -> "Sample | None":
        """All the rows in memory, if they are wide. Only then is there a way round the moments."""
        if self.earlier is not None or self._moments is not None or self.aims.updatable:
            return None
        if (parts := held_parts(self.source, self.design.width)) is None:
            return None
        from gramfit.estimators.wide.sample import sample_of  # which imports SciPy

        self._held = parts
        self._of_responses, self.dropped = response_sums(parts)
        return sample_of(parts, self.design)

    @cached_property
    def batches(self) -> list[Rows]:
        """All the rows, if they are in memory and a further pass over them is cheap; or none.

        A table's are kept only for a quick fit, and unless they would dwarf the table.
        """
        if self.earlier is not None:
            return []
        if isinstance(self.source, Arrays):
            return [self.source.part.rows]
        width = self.design.width
        if not (isinstance(self.source, InMemory) and is_wide_enough(width)):
            return []
        is_larger = width > len(getattr(self.design, "fit_columns", ()))
        parts, cells = [], 0
        for part in self.source.batches():
            parts.append(part)
            cells += cells_of(part.rows)
            if is_larger and cells > _MOST_HELD_CELLS:
                return []
        self.source = Stream(partial(iter, parts))
        return [part.rows for part in parts]

    def fit_quickly(self) -> QuickFit | None:
        """Least squares by `quick_fit`, where that suits. It sets `moments`.

        An estimator that has asked for the moments has exact ones, and keeps them.
        """
        if self._moments is not None or self.aims.updatable or not self.batches:
            return None
        if quick := quick_fit(self.batches, self.intercept):
            self._moments = quick.moments
            self.dropped = self.source.reduce(attrgetter("dropped"), _merge_dropped)
        return quick

    def split_moments(self, split: SubsetMoments) -> list[Moments]:
        """One pass that sums each subset of the rows apart, such as folds. It sets `moments`."""
        subsets, self.dropped = self.source.reduce(partial(_sums, split, self.design), _merge)
        moments = reduce(merge, subsets if self.earlier is None else [self.earlier, *subsets])
        if moments.rows == 0:
            raise self.dropped.no_rows_error() if self.dropped else _no_rows()
        if moments.weight < MIN_WEIGHT:
            raise GramfitError(TOO_LIGHT)
        if (column := rounded_integer_column(moments.gram, moments.scaling)) is not None:
            raise GramfitError(rounded_integers_message(_names(self.design), column))
        self._moments = moments
        return subsets

    @property
    def reread(self) -> Reread | None:
        """A further pass over all the rows, unless some are gone."""
        return partial(_reread, self.source) if self.earlier is None else None

    def only(self, response: int) -> "Problem":
        """The problem for one of the responses, with no further pass."""
        one = Problem(some_responses(self.source, response), self.design, self.earlier, self.aims)
        if self._moments is None and (sample := self.sample):
            one.sample = sample._replace(y=sample.y[:, [response]])
        else:
            one._moments = select_responses(self.moments, [response])
        return one


def response_sums(parts: list[Part]) -> tuple[Moments, Dropped | None]:
    """The moments of the responses alone, and the rows that were dropped."""
    source = Mapped(Stream(partial(iter, parts)), without_predictors)
    problem = Problem(source, ArrayDesign(0, True, None))
    return problem.moments, problem.dropped


def response_blocks(responses: int, width: int) -> list[slice]:
    """Moments grow with the square of their width, so many responses are taken in blocks.

    With blocks about as wide as the predictors, time and memory go with the number of responses.
    """
    size = max(_LEAST_BLOCK, width)
    return [slice(start, start + size) for start in range(0, responses, size)]


def some_responses(source: Source[Part], which: int | slice) -> Source[Part]:
    """The same rows, with only some columns of y."""
    return Mapped(source, partial(_with_columns_of_y, which))


def _with_columns_of_y(which: int | slice, part: Part) -> Part:
    assert part.rows.y is not None
    return part._replace(rows=part.rows._replace(y=part.rows.y[:, which]))


def without_predictors(part: Part) -> Part:
    return part._replace(rows=part.rows._replace(width=0, dense=(), sparse=None, dense_at=None))


def _names(design: Design) -> tuple[str, ...]:
    """Of the columns in the rows to fit."""
    return (*design.names, *design.instruments)


def _whole(part: Part) -> list[Moments]:
    return [moments_of(part.rows)]


def _sums(split: SubsetMoments, design: Design, part: Part) -> _Sums:
    try:
        return split(part), part.dropped
    except InvalidRows as invalid:
        raise find_fault(part, _names(design), invalid.start) or invalid from None


def _merge(first: _Sums, second: _Sums) -> _Sums:
    return list(map(merge, first[0], second[0])), _merge_dropped(first[1], second[1])


def _merge_dropped(first: Dropped | None, second: Dropped | None) -> Dropped | None:
    return first and second and first.merge(second)


def _no_rows() -> GramfitError:
    return GramfitError(
        "There are no rows of positive weight to fit. Give one at least: a weight of zero leaves "
        "its row out."
    )


def _reread(source: Source[Part], summarise: Callable[[Rows], Moments]) -> Moments:
    return source.reduce(partial(_of_rows, summarise), merge)


def _of_rows(summarise: Callable[[Rows], Moments], part: Part) -> Moments:
    return summarise(part.rows)
