"""The models that a search chooses among, and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gramfit import kernels
from gramfit.linalg.cholesky import auxiliary_regressions, factorise
from gramfit.linalg.moments import Moments, select_predictors


class Factored(NamedTuple):
    """Some terms in some order, as `kernels.source.subsets` takes them."""

    factor: np.ndarray
    floors: np.ndarray
    starts: np.ndarray


class Fit(NamedTuple):
    score: float
    rank: int


@dataclass(frozen=True, eq=False)
class Candidates:
    """Every set of terms that has, with each of them, all that it `needs`.

    A model's score is log RSS + cost · rank. That is its criterion over n, but for a constant.
    """

    moments: Moments
    intercept: bool
    columns: Sequence[Sequence[int]]  # each term's predictors
    needs: Sequence[frozenset[int]]  # for each term, some earlier ones
    cost: float

    @cached_property
    def _symmetric(self) -> Moments:
        """With both triangles, so that columns can be taken in any order."""
        kernels.mirror(self.moments.gram, gram := np.empty(self.moments.gram.shape))
        return self.moments._replace(gram=gram)

    def factored(self, terms: Sequence[int]) -> Factored:
        moments = select_predictors(self._symmetric, [j for t in terms for j in self.columns[t]])
        cholesky, width = factorise(moments, self.intercept), moments.width
        factor, floors = cholesky.upper.gram[:, :width, :width].copy(), np.zeros(width)
        factor[:, np.flatnonzero(~cholesky.kept)] = 0.0
        if len(aliased := cholesky.aliased):  # the limit by which `factorise` dropped them
            sizes = abs(auxiliary_regressions(cholesky, aliased).multipliers).T
            rounding = np.linalg.norm(sizes * cholesky.rounding, axis=1)
            floors[aliased] = (rounding + kernels.SINGULAR_RCOND * (sizes @ cholesky.noise)) ** 2
        return Factored(factor, floors, np.cumsum([1, *(len(self.columns[t]) for t in terms)]))

    def neighbours(self, kept: Sequence[int], others: Sequence[int]) -> tuple[Fit, dict[int, Fit]]:
        """The fit of the `kept` terms; and that without each that may go, or with each of `others`.

        A model with no coefficient at all is no candidate.
        """
        terms = [*kept, *others]
        ranks, squares = np.empty(len(terms) + 1, np.int64), np.empty(len(terms) + 1)
        kernels.fit_neighbours(*self.factored(terms), len(kept), ranks, squares)
        *fits, own = map(Fit, (np.log(squares) + self.cost * ranks).tolist(), ranks.tolist())
        needed = frozenset[int]().union(*(self.needs[t] for t in kept))
        pairs = zip(terms, fits, strict=True)
        return own, {t: fit for t, fit in pairs if fit.rank and t not in needed}
