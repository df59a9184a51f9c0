"""Fitted groups as a table, with a note on each group that lacks something."""

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import listing
from gramfit.core.tables import Table, as_frame, frame_of
from gramfit.design.base import INTERCEPT
from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.grouped import Groups, fit_groups
from gramfit.fitting.many.keys import beside
from gramfit.fitting.many.references import left_out_columns, substitution
from gramfit.fitting.many.remarks import arbitrariness, near_redundancy, refusal, refusals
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
    explained = fits.figures[kernels.FIT_EXPLAINED_NORM]
    by_group = {
        "n_dropped": groups.dropped,
        "n": n if (n % 1).any() or n.max(initial=0) > 2**62 else n.astype(np.int64),
        "r_squared": (explained / np.hypot(explained, fits.figures[kernels.FIT_RESIDUAL_NORM]))
        ** 2,
    }
    each = np.repeat(np.arange(len(n)), len(names))
    terms = pl.Series("term", names).gather(np.tile(np.arange(len(names)), len(n)))
    table = as_frame({name: values.ravel() for name, values in tests.items()})
    totals = as_frame(by_group).hstack([_notes(groups, design, df)])[each]
    table = beside(groups.keys[each], frame_of([terms, *table, *totals]))
    present = groups.rows + groups.dropped > 0
    present[[*groups.faults]] = True
    return table if present.all() else table.filter(present[each])


def _notes(groups: Groups, design: FormulaDesign, df: np.ndarray) -> pl.Series:
    """Each distinct note is written once, however many groups share it."""
    figures, empty = groups.fits.figures, groups.rows == 0
    aliased = np.isnan(groups.fits.estimates[0, 1:]).T
    if len(left_out := left_out_columns(design, groups.lowest)):
        aliased = aliased & ~left_out
    fitted, exact = (
        ~empty & ~np.isnan(figures[kernels.FIT_NOISE]),
        (figures[kernels.FIT_RESIDUAL_NORM] == 0) & ~np.isnan(df),
    )
    states = {
        "There are no complete rows.": empty,
        "There are too few rows for standard errors.": fitted & np.isnan(df),
        "The response is constant.": fitted & exact & (figures[kernels.FIT_EXPLAINED_NORM] == 0),
        "The fit is perfect, so there are no tests.": fitted
        & exact
        & (figures[kernels.FIT_EXPLAINED_NORM] > 0),
    }
    marks = np.column_stack([*states.values(), aliased & fitted[:, None]])
    roles, causes = groups.fits.roles.T, refusals(groups.fits)
    if not (marks.any() or roles.any() or causes.any() or groups.lowest.any() or groups.faults):
        return pl.Series("note", dtype=pl.String).clear(len(df))
    patterns = np.column_stack([marks, groups.lowest.T, roles, causes]).astype(np.int16)
    noted = np.flatnonzero(patterns.any(axis=1))
    whole = np.ascontiguousarray(patterns[noted]).view(f"V{2 * patterns.shape[1]}").ravel()
    _, examples, kinds = np.unique(whole, return_index=True, return_inverse=True)

    def note(group: int) -> str:
        if causes[group]:
            return refusal(int(causes[group]), design.names)
        levels = enumerate(groups.lowest[:, group].tolist())
        sentences = [substitution(design, factor, level) for factor, level in levels if level]
        if lost := [design.names[j] for j in np.flatnonzero(marks[group, len(states) :])]:
            sentences.append(
                f"These rows can't estimate {listing(lost)}: constant, or aliased with others."
            )
        for role, words in (
            (kernels.ROLE_NOT_ESTIMABLE, arbitrariness),
            (kernels.ROLE_NEARLY_COLLINEAR, near_redundancy),
        ):
            if (roles[group] & role).any():
                sentences.append(words(roles[group], design.names))
        return " ".join(sentences + [text for text, state in states.items() if state[group]])

    texts = [None, *map(note, noted[examples].tolist()), *groups.faults.values()]
    which = np.zeros(len(df), np.intp)
    which[noted] = kinds + 1
    which[[*groups.faults]] = np.arange(len(examples) + 1, len(texts))
    return pl.Series("note", texts, pl.String).gather(which)
