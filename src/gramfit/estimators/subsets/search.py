"""Stepwise and exhaustive search. Each returns the chosen terms, in their order."""

import math

import numpy as np

from gramfit import kernels
from gramfit.core.errors import GramfitError
from gramfit.estimators.subsets.candidates import Candidates, Fit

MOST_TERMS, MOST_COLUMNS = 40, 1000  # of an exhaustive search
_TIE = 1e-13  # scores that are closer than this differ only by rounding
_WORK = 30_000_000  # between chances for Ctrl-C: some tenths of a second


def stepwise(candidates: Candidates, start: frozenset[int] | None = None) -> list[int]:
    """From all the terms, drop or add the one that lowers the score most, until none does.

    As in R's `step`, a term that adds nothing to the rank goes first, and of several the last.
    """
    terms = frozenset(range(len(candidates.columns)))
    kept, seen = terms if start is None else start, set[frozenset[int]]()
    while kept not in seen:  # only rounding could lead back
        seen.add(kept)
        others = [t for t in sorted(terms - kept) if candidates.needs[t] <= kept]
        own, fits = candidates.neighbours(sorted(kept), others)
        idle = [t for t in kept & fits.keys() if fits[t].rank == own.rank]
        better = {t: fit for t, fit in fits.items() if fit.rank != own.rank and _beats(fit, own)}
        if idle or better:
            kept ^= {max(idle) if idle else _first_best(better)}
    return sorted(kept)


def exhaustive(candidates: Candidates) -> list[int]:
    """The terms with the least score of all, by branch and bound."""
    count = len(candidates.columns)
    for size, most, what in (
        (count, MOST_TERMS, "terms"),
        (sum(map(len, candidates.columns)), MOST_COLUMNS, "columns"),
    ):
        if size > most:
            raise GramfitError(
                f"Exhaustive search takes {most:,} {what} at most, and this model has {size:,}. "
                'Use search="stepwise" (--search stepwise), or begin with fewer terms.'
            )
    order, chosen, least = _backward(candidates)
    factor, floors, starts = candidates.factored(order)
    needs = np.array([sum(1 << order.index(u) for u in candidates.needs[t]) for t in order], int)
    factors, path = np.empty((count + 1, *factor.shape)), np.zeros((count + 1, 4), np.int64)
    factors[0], path[0, 2] = factor, candidates.intercept
    at, least = 0, least - _TIE
    while at >= 0:
        at, least, bits = kernels.branch_and_bound(
            factors, floors, starts, needs, candidates.cost, path, at, least, _WORK
        )
        if bits >= 0:
            chosen = frozenset(t for place, t in enumerate(order) if bits >> place & 1)
    return stepwise(candidates, chosen)  # no step is better, but a term may be idle


def _backward(candidates: Candidates) -> tuple[list[int], frozenset[int], float]:
    """Drop the terms one by one. Returns them from last to first, and the best set on the way.

    The bound is tightest when the terms that matter most are decided first.
    """
    kept, gone = list(range(len(candidates.columns))), list[int]()
    chosen, least = frozenset(kept), math.inf
    while True:
        own, fits = candidates.neighbours(kept, ())
        if own.score < least + _TIE:
            chosen, least = frozenset(kept), own.score
        if not fits:
            return kept + gone[::-1], chosen, least
        gone.append(_first_best(dict(reversed(fits.items()))))
        kept.remove(gone[-1])


def _beats(fit: Fit, other: Fit) -> bool:
    return fit.score < other.score - _TIE


def _first_best(fits: dict[int, Fit]) -> int:
    best = min(fits.values())
    return next(t for t, fit in fits.items() if not _beats(best, fit))
