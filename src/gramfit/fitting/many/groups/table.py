"""Fitted groups as a table."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import polars as pl

from gramfit.core.tables import as_frame, frame_of
from gramfit.design.base import INTERCEPT
from gramfit.fitting.many.groups.errors import robust_errors
from gramfit.fitting.many.groups.notes import group_notes
from gramfit.fitting.many.groups.passes import Groups
from gramfit.fitting.many.keys import with_keys
from gramfit.inference.covariance.base import SandwichEstimator
from gramfit.inference.definitions import t_table
from gramfit.inference.result import Options


def table_of_groups(rounds: Iterable[Groups], options: Options) -> pl.DataFrame:
    first, *rest = map(partial(_group_table, options), rounds)
    return pl.concat([first, *rest], how="vertical_relaxed") if rest else first


@np.errstate(invalid="ignore", over="ignore")
def _group_table(options: Options, groups: Groups) -> pl.DataFrame:
    """A row for each group and term. A group that `where` or its weights emptied has none."""
    fits, shown = groups.fits, slice(1 - groups.design.intercept, None)
    names = (INTERCEPT, *groups.design.names)[shown]
    n = fits.observations(groups.rows, options.frequency)
    df = fits.df_resid(n)
    if isinstance(options.covariance, SandwichEstimator):
        errors, df_tests, remarks = robust_errors(groups, options.covariance, options.frequency)
    else:
        errors, df_tests, remarks = fits.std_errors(df), df, {}
    estimates = np.add(fits.estimates[0, shown].T, 0.0, order="C")  # without -0.0
    tests = t_table(estimates, np.ascontiguousarray(errors[shown].T), df_tests[:, None])
    by_group = {
        "n_dropped": groups.dropped,
        "n": n if (n % 1).any() or n.max(initial=0) > 2**62 else n.astype(np.int64),
        "r_squared": fits.r_squared(),
    }
    # NumPy repeats numbers for less than Polars gathers them, which would wake its threads.
    columns = {name: values.ravel() for name, values in tests.items()}
    columns |= {name: values.repeat(len(names)) for name, values in by_group.items()}
    each = np.arange(len(n), dtype=np.uint32).repeat(len(names))  # each row's group
    places = pl.Series(each)
    terms = pl.Series("term", names)[np.tile(np.arange(len(names), dtype=np.uint32), len(n))]
    notes = group_notes(groups, df, remarks)[places]
    keys = frame_of([key[places] for key in groups.keys])
    table = with_keys(keys, frame_of([terms, *as_frame(columns), notes]))
    present = groups.rows + groups.dropped > 0
    present[[*groups.faults]] = True
    return table if present.all() else table.filter(present[each])
