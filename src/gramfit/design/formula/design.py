"""A formula with all that it learned from data: the function from a batch to its numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.holding import once
from gramfit.core.rows import Rows
from gramfit.core.tables import Batch, Table
from gramfit.core.times import is_time, is_zoned
from gramfit.design.formula.checks import check_expressions
from gramfit.design.formula.columns import BatchColumns, UnseenLevel, usable_kind
from gramfit.design.formula.encoding import predictors
from gramfit.design.formula.evaluation import evaluate, finite_values, require_finite
from gramfit.design.formula.notes import notes_on
from gramfit.design.formula.outline import Outline
from gramfit.design.formula.selection import RowMasks, row_masks, select_rows
from gramfit.design.formula.shifts import inputs_of
from gramfit.design.formula.tree import columns_of


class Encoded(NamedTuple):
    rows: Rows
    kept: np.ndarray | None  # the positions of these rows in the batch; None for all of it
    dropped: Dropped


class ChosenRows(NamedTuple):
    whole: BatchColumns  # all the rows of the batch
    used: BatchColumns
    dropped: Dropped


@dataclass(frozen=True)
class FormulaDesign(Outline):
    """A `Design`. learning.py makes one from a table, and saved.py from a saved model."""

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return notes_on(self)

    @np.errstate(all="ignore")
    def encode(self, batch: Batch) -> Encoded:
        """The rows to fit, from a batch that has the `fit_columns`."""
        return self._encode(self.choose_rows(batch))

    @np.errstate(all="ignore")
    def encode_with_levels(self, batch: Batch) -> tuple[Encoded, tuple[np.ndarray, ...]]:
        """`encode`, and the rows' levels in each factor of `compared_levels`."""
        chosen = self.choose_rows(batch)
        codes = (self.variables[i].codes(chosen.used, self.constants) for i in self.compared_levels)
        return self._encode(chosen), tuple(codes)

    @np.errstate(all="ignore")
    def encode_new(self, batch: Batch) -> Encoded:
        """The complete rows to predict for, from a batch that has the `predict_columns`."""
        names = self.predict_columns
        columns, dropped = select_rows(self._read(batch, names), names)
        variables, terms = self.predictor_variables, self.coded_terms
        for factor in variables if self.unseen == "missing" else ():
            if factor.level_kind and columns.size:
                columns = columns.filter(factor.is_known(columns, self.constants))
        try:
            rows = predictors(variables, terms, self.widths, self.constants, columns, self.exact)
        except UnseenLevel as error:
            advice = "To predict NaN for such rows, pass unseen='missing' (--unseen missing)."
            raise UnseenLevel(f"{error} {advice}") from None
        return Encoded(rows._replace(offset=self._offset(columns)), columns.kept, dropped)

    @np.errstate(all="ignore")
    def weights_in(self, batch: Batch) -> np.ndarray:
        """For all the rows of a batch that has the `weight_columns`; NaN where missing."""
        assert self.weights_node
        return evaluate(self.weights_node, self._read(batch, self.weight_columns), {})

    @np.errstate(all="ignore")
    def responses_in(self, batch: Batch, kept: np.ndarray | None) -> np.ndarray:
        """For the rows at these positions, or for all; NaN where missing."""
        columns = self._read(batch, self.response_columns)
        if kept is not None:
            columns = columns.filter(pl.Series(np.bincount(kept, minlength=columns.size) > 0))
        known, _ = select_rows(columns, self.response_columns)
        values = np.full(batch.frame.height, np.nan)
        at = slice(None) if known.kept is None else known.kept
        values[at] = finite_values(self.response_node, known, self.constants)
        return values if kept is None else values[kept]

    def _offset(self, columns: BatchColumns) -> np.ndarray | None:
        values = [finite_values(call, columns, self.constants) for call in self.offsets]
        return reduce(np.add, values) if values else None

    def _encode(self, chosen: ChosenRows) -> Encoded:
        _, columns, dropped = chosen
        columns.each(columns.array, self._number_inputs)  # all at once, so that threads share it
        y = finite_values(self.response_node, columns, self.constants)
        if (offset := self._offset(columns)) is not None:
            y = require_finite(y - offset, "The response less the offset", columns)
        weights = finite_values(self.weights_node, columns, {}) if self.weights_node else None
        terms = self.coded_terms + self.instrument_terms
        widths = self.widths + self.instrument_widths
        rows = predictors(self.variables, terms, widths, self.constants, columns, self.exact)
        return Encoded(rows._replace(y=y, weights=weights, offset=offset), columns.kept, dropped)

    def read(self, batch: Batch) -> BatchColumns:
        return self._read(batch, self.fit_columns)

    def _read(self, batch: Batch, names: tuple[str, ...]) -> BatchColumns:
        columns = BatchColumns.read(batch, names, self.kinds, self._code_columns)
        for name, zoned in self._zones.items():
            if name in names:
                _check_zone(batch.frame[name], zoned)
        return columns

    @cached_property
    def _zones(self) -> dict[str, bool]:
        return {name: r.zoned for name, r in self.readings.items() if r.zoned is not None}

    def rows_to_fit(self, columns: BatchColumns) -> tuple[BatchColumns, Dropped]:
        return select_rows(columns, self.complete_columns, self.where_node, self.weights_node)

    def choose_rows(self, batch: Batch) -> ChosenRows:
        """The `rows_to_fit` of a batch. If it is held, they are chosen once for all passes."""

        def choose() -> ChosenRows:
            whole = self.read(batch)
            return ChosenRows(whole, *self.rows_to_fit(whole))

        return once(batch, (self.complete_columns, self.where_node, self.weights), choose)

    def incomplete(self, batch: Batch) -> np.ndarray:
        """Which rows `rows_to_fit` counts as missing."""
        missing = self._masks(batch).missing
        return np.zeros(batch.frame.height, dtype=bool) if missing is None else missing.to_numpy()

    def fitted(self, batch: Batch) -> np.ndarray:
        """Which rows `rows_to_fit` keeps."""
        keep = self._masks(batch).keep
        return np.ones(batch.frame.height, dtype=bool) if keep is None else keep.to_numpy()

    @np.errstate(all="ignore")
    def _masks(self, batch: Batch) -> RowMasks:
        return row_masks(
            self.read(batch), self.complete_columns, self.where_node, self.weights_node
        )

    @cached_property
    def _number_inputs(self) -> list[str]:
        return [name for name in self.complete_columns if self.kinds.get(name) == "number"]

    @cached_property
    def _code_columns(self) -> frozenset[str]:
        """The columns whose values only ever name levels."""
        subjects = (v.subject for v in self.variables if v.is_explicit)
        codes = frozenset(node.value for node in subjects if node.kind == "name")
        if not codes:
            return codes
        computed = (v.subject for v in self.variables if v.subject.kind != "name")
        return codes.difference(columns_of(*self.measured, *computed, self.weights_node))

    def with_kinds_of(self, table: Table) -> FormulaDesign:
        """The design, ready for a condition on columns that the fit didn't use."""
        tested = (*columns_of(self.where_node), *inputs_of(self.where_node))
        added = {
            name: usable_kind(name, table.schema[name]) for name in tested if name not in self.kinds
        }
        design = replace(self, kinds={**self.kinds, **added})
        check_expressions(design)
        return design


def _check_zone(times: pl.Series, zoned: bool) -> None:
    """A time without a zone is no instant, so it can't be set against one that has a zone."""
    if is_time(times.dtype) and is_zoned(times.dtype) != zoned and times.null_count() < len(times):
        then, now = ("a", "none") if zoned else ("no", "one")
        advice = "Give them their zone or offset" if zoned else "Take the zone or offset off"
        raise GramfitError(
            f"The times in column {times.name!r} had {then} time zone when the model was fitted, "
            f"but here they have {now}. {advice}."
        )
