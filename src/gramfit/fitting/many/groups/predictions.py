"""Each of some rows predicted by its own group's fit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gramfit import kernels
from gramfit.core.errors import MissingColumn
from gramfit.core.labels import find, plain
from gramfit.core.tables import TEXT_TYPES, Batch, Table, as_frame
from gramfit.data.options import ReadOptions
from gramfit.design.formula import FormulaDesign
from gramfit.design.formula.columns import check_key
from gramfit.fitting.fitted_columns import open_for_design
from gramfit.fitting.many.dense_rows import DenseRows, written_out
from gramfit.fitting.many.groups.bases import group_bases
from gramfit.fitting.many.groups.own_designs import rows_of_each
from gramfit.fitting.many.groups.passes import Groups
from gramfit.fitting.many.groups.pieces import lows_only_in, slices_of
from gramfit.fitting.many.groups.solver import exact_coefficients, residuals_of

Estimable = Callable[[DenseRows, np.ndarray], np.ndarray]  # from rows and labels to a mask


def open_new_rows(
    design: FormulaDesign, keys: pl.Schema, rows: Any, options: ReadOptions, na_values: Any
) -> Table:
    """With the columns of the response too, if it has them."""
    text = [name for name, dtype in keys.items() if dtype in TEXT_TYPES]

    def opened(*more: str) -> Table:
        names = [*dict.fromkeys([*design.predict_columns, *keys, *more])]
        return open_for_design(design, rows, names, options, na_values, text, None, True)

    try:
        table = opened(*design.response_columns)
    except MissingColumn:  # if it is another column that is missing, this says so again
        table = opened()
    for name in keys:
        check_key(name, table.schema[name])
    return table


def table_of_predictions(rounds: Iterable[Groups], table: Table) -> pl.DataFrame:
    """`fit`, and `residual` if the table has the response."""
    found = None
    for groups in rounds:
        has_response = table.schema.keys() >= set(groups.design.response_columns)
        values = np.hstack([*_predictions(groups, table, has_response)])
        found = values if found is None else np.fmax(found, values)  # a row is in one round
    assert found is not None
    return as_frame(dict(zip(("fit", "residual"), found[: 1 + has_response], strict=False)))


def _predictions(groups: Groups, table: Table, has_response: bool) -> Iterator[np.ndarray]:
    """The fits and residuals of each batch's rows."""
    coef, estimable = exact_coefficients(groups.problems, groups.fits), _estimability(groups)
    is_fitted = np.append(groups.fits.is_solved, False)  # the last place is for the label -1
    is_exact = bool(groups.exact.any())

    def predicted(design: FormulaDesign, batch: Batch, labels: np.ndarray) -> np.ndarray:
        values = np.full((2, batch.frame.height), np.nan)
        rows, kept, _ = replace(design, unseen="missing", exact=is_exact).encode_new(batch)
        if not rows.size:
            return values
        at = slice(None) if kept is None else kept
        labels = labels[at]
        dense = lows_only_in(groups.exact, written_out(rows), labels)
        high, low = -residuals_of(dense, labels, coef)
        high[~(is_fitted[labels] & estimable(dense, labels))] = np.nan
        values[0, at] = rows.plus_offset(high) + 0.0
        if has_response:
            y = design.responses_in(batch, kept)
            values[1, at] = (y if rows.offset is None else y - rows.offset) - high - low
        return values

    known = [*map(plain, groups.keys)]
    for batch in slices_of(table, groups.design, 0):
        labels = find([batch.frame[name] for name in groups.keys.columns], known)
        if groups.own is None:
            yield predicted(groups.design, batch, labels)
            continue
        values = np.full((2, len(labels)), np.nan)
        for group, at, some in rows_of_each(batch, labels):
            if group in groups.own.designs:
                values[:, at] = predicted(groups.own.designs[group], some, labels[at])
        yield values


def _estimability(groups: Groups) -> Estimable:
    """A row must keep the linear dependences for which its group dropped columns.

    The tolerances are those of `linalg.collinearity.estimability_test`. No column is left out for
    a missing reference level, so that a row at that level breaks a dependence too.
    """
    fits, problems = groups.fits, groups.problems
    deficient = fits.is_solved & np.isnan(fits.estimates[0, 1:]).any(axis=0)
    if not deficient.any():
        return lambda _, labels: np.ones(len(labels), bool)
    bases = group_bases(problems._replace(left_out=problems.left_out[:0]), deficient)
    noise, rounding = (bases.pivots[:, at] for at in (kernels.COLUMN_NOISE, kernels.INPUT_ROUNDING))
    dropped = (bases.inverse_pivots == 0) & deficient[:, None]
    dropped[:, 0] = False  # the ones, in a fit without an intercept
    with np.errstate(divide="ignore", invalid="ignore"):
        allowed = kernels.SLACK * noise + rounding * np.sqrt(groups.rows / bases.shares)[:, None]
        allowed /= np.sqrt(fits.weight)[:, None]
    multipliers = abs(bases.multipliers[:, 0, :, : dropped.shape[1]])
    tolerances = np.maximum(np.einsum("gk,gkc->gc", allowed, multipliers), 1e-100)
    lengths = bases.padded(np.where(dropped, 1 / tolerances, 0.0))

    def estimable(dense: DenseRows, labels: np.ndarray) -> np.ndarray:
        return np.asarray((abs(bases.transformed(dense, labels, lengths)) <= 1).all(axis=1))

    return estimable
