"""Times as periods, by the step that each group's own times show."""

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.design.formula.timing import period_numbers


def own_periods(
    times: pl.Series, places: np.ndarray, labels: np.ndarray, groups: int
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """`period_numbers` in each group, for rows that have these places among the distinct `times`.

    Also each group's number of times, and each refusal with a mask of its groups.
    """
    cells, cell_of_row = np.unique(labels * len(times) + places, return_inverse=True)
    owners, at = np.divmod(cells, len(times))
    counts = np.bincount(owners, minlength=groups)
    periods, is_settled = _by_shared_step(times, owners, at, groups)
    ends, refusals = np.cumsum(counts), dict[str, np.ndarray]()
    known: dict[bytes, np.ndarray | str] = {}  # many groups have the same times
    for group in np.flatnonzero(~is_settled & (counts > 1)).tolist():
        own = slice(ends[group] - counts[group], ends[group])
        if (key := at[own].tobytes()) not in known:
            known[key] = _periods_or_refusal(times.gather(at[own]))
        if isinstance(found := known[key], str):
            refusals.setdefault(found, np.zeros(groups, bool))[group] = True
        else:
            periods[own] = found
    for refusal, refused in refusals.items():
        if refused[counts > 1].all():
            raise GramfitError(refusal)
    return periods[cell_of_row], counts, refusals


def _by_shared_step(
    times: pl.Series, owners: np.ndarray, at: np.ndarray, groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Periods by the step of all the times, and the groups whose own step that plainly is."""
    is_settled = np.zeros(groups, bool)
    if isinstance(shared := _periods_or_refusal(times), str):
        return at.copy(), is_settled
    periods = shared[at]
    order = np.lexsort((periods, owners))
    is_one_step = (np.diff(periods[order]) == 1) & (np.diff(owners) == 0)
    is_settled[owners[1:][is_one_step]] = True
    are_plain_numbers = times.dtype.is_numeric() and (shared == times.to_numpy()).all()
    return periods, is_settled | are_plain_numbers


def _periods_or_refusal(times: pl.Series) -> np.ndarray | str:
    try:
        return period_numbers(times)
    except GramfitError as refusal:
        return str(refusal)
