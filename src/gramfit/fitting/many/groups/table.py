"""Fitted groups as a table."""

import numpy as np
import polars as pl

from gramfit.core.tables import Table, as_frame, frame_of
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.groups.notes import group_notes
from gramfit.fitting.many.groups.passes import Groups, fit_groups
from gramfit.fitting.many.keys import with_keys
from gramfit.inference.definitions import t_table


def table_of_groups(table: Table, design: FormulaDesign, frequency: bool) -> pl.DataFrame:
    rounds = fit_groups(table, design, frequency)
    tables = [_group_table(groups, design, frequency) for groups in rounds]
    return pl.concat(tables, how="vertical_relaxed")


@np.errstate(invalid="ignore", over="ignore")
def _group_table(groups: Groups, design: FormulaDesign, frequency: bool) -> pl.DataFrame:
    """A row for each group and term. A group that `where` or its weights emptied has none."""
    fits, shown = groups.fits, slice(1 - design.intercept, None)
    names = (INTERCEPT, *design.names)[shown]
    n = fits.observations(groups.rows, frequency)
    df = fits.df_resid(n)
    estimates, errors = fits.estimates[0, shown].T, fits.std_errors(df)[shown].T
    tests = t_table(estimates + 0.0, errors, df[:, None])
    by_group = {
        "n_dropped": groups.dropped,
        "n": n if (n % 1).any() or n.max(initial=0) > 2**62 else n.astype(np.int64),
        "r_squared": fits.r_squared(),
    }
    each = np.repeat(np.arange(len(n)), len(names))
    terms = pl.Series("term", names).gather(np.tile(np.arange(len(names)), len(n)))
    table = as_frame({name: values.ravel() for name, values in tests.items()})
    totals = as_frame(by_group).hstack([group_notes(groups, design, df)])[each]
    table = with_keys(groups.keys[each], frame_of([terms, *table, *totals]))
    present = groups.rows + groups.dropped > 0
    present[[*groups.faults]] = True
    return table if present.all() else table.filter(present[each])
