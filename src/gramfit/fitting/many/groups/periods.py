"""Times as periods, by the step that each group's own times show."""

import numpy as np
import polars as pl

from gramfit.core.times import is_time
from gramfit.design.formula.steps import Intervals, find_steps, irregular_times
from gramfit.design.formula.timing import as_times
from gramfit.fitting.many.keys import rows_by_time


def own_periods(
    times: pl.Series, places: np.ndarray, labels: np.ndarray, groups: int
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """`period_numbers` in each group, for rows that have these places among the distinct `times`.

    Also each group's number of times, and the reason why some have no step, with a mask of those.
    """
    times = as_times(times, None)
    ascending = rows_by_time(times)
    ranks = ascending.argsort()[places]
    # A cell is one time in one group. Cells are in order of both.
    cells, cell_of_row = np.unique(labels * len(times) + ranks, return_inverse=True)
    owners, cell_ranks = np.divmod(cells, len(times))
    times, counts = times.gather(ascending[cell_ranks]), np.bincount(owners, minlength=groups)
    if not is_time(times.dtype):
        return times.to_numpy()[cell_of_row], counts, {}
    earlier = np.flatnonzero(np.diff(owners) == 0)
    if not len(earlier):
        return cell_of_row, counts, {}
    stepped, starts = np.unique(owners[earlier], return_index=True)
    intervals = Intervals(earlier, earlier + 1, starts)
    steps, is_one_step = find_steps(times, intervals)
    is_irregular = np.zeros(groups, bool)
    is_irregular[stepped] = ~intervals.each(np.logical_or, is_one_step)
    if is_irregular[stepped].all():
        raise irregular_times(times.name)
    # A group with a single time may go by any step.
    steps = steps.take(np.minimum(stepped.searchsorted(owners), len(stepped) - 1))
    periods = steps.periods(times) // steps.sizes
    return periods[cell_of_row], counts, {str(irregular_times(times.name)): is_irregular}
