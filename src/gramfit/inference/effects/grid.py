"""The reference grid of marginal means, as emmeans lays it out, and the model's rows on it.

A factor takes each of its levels, and so does a column with two values. Any other column is held
at its mean. Each term is averaged over its own columns alone, so the whole grid is never formed.
"""

import math
from collections.abc import Mapping, Sequence
from datetime import date
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError, listing
from gramfit.core.tables import Batch, Table
from gramfit.core.times import days, instants, is_zoned
from gramfit.design.formula import FormulaDesign, Node
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import finite_values
from gramfit.design.formula.tree import columns_of, literal_text
from gramfit.inference.effects.columns import (
    Value,
    as_series,
    block,
    column_named,
    counts_of,
    crossed,
    in_zone_of,
    levels_of,
    made_up,
    summands,
)

NO_ROWS = "None of these rows is complete, has weight and meets the model's `where`."
_MOST_VALUES = 200_000  # of one column
_MOST_CELLS = 50_000_000
_PLACE = "a point of the reference grid (see `at`)"


class Seen(NamedTuple):
    """What the rows hold in one column."""

    rows: float
    total: float = 0.0
    least: float = 0.0
    most: float = 0.0
    values: frozenset[Value] = frozenset()  # cut off just beyond the number that is of use

    @property
    def mean(self) -> float:
        return self.total / self.rows


class Axis(NamedTuple):
    """A column by which the means are shown."""

    label: str
    column: str
    shown: pl.Series
    groups: np.ndarray | None = None  # for a factor such as cut(x), each value's place in `shown`


def survey(design: FormulaDesign, table: Table, frequency: bool) -> dict[str, Seen]:
    """One pass over the rows, for the columns that the terms use, and each offset by its code."""
    seen = table.reduce(partial(_survey, design, frequency), partial(_merge, design))
    if design.predict_columns and not seen:
        raise GramfitError(NO_ROWS)
    return seen


def _is_discrete(design: FormulaDesign, name: str) -> bool:
    """Whether the column holds labels, or has a part in factor() or cut()."""
    return design.kinds.get(name) in ("text", "logical") or any(
        v.learns_levels and name in v.node.columns() for v in design.predictor_variables
    )


def _limit(design: FormulaDesign, name: str) -> int:
    return _MOST_VALUES if _is_discrete(design, name) else 2


@np.errstate(all="ignore")
def _survey(design: FormulaDesign, frequency: bool, batch: Batch) -> dict[str, Seen]:
    columns, _ = design.rows_to_fit(design.read(batch))
    if not columns.size:
        return {}
    for variable in design.predictor_variables:  # it refuses a level that the model lacks
        if variable.level_kind:
            variable.codes(columns, design.constants)
    counts = counts_of(design, frequency, columns)
    rows = float(counts.sum())
    seen = {
        name: _seen(design, name, columns, counts if frequency else None, rows)
        for name in design.predict_columns
    }
    for call in design.offsets:
        total = float(counts @ finite_values(call, columns, design.constants))
        seen[call.code] = Seen(rows, total)
    return seen


def _seen(
    design: FormulaDesign, name: str, columns: BatchColumns, counts: np.ndarray | None, rows: float
) -> Seen:
    def distinct(values: pl.Series) -> frozenset[Value]:
        return frozenset(values.unique().head(_MOST_VALUES + 1).to_list())

    if levels_of(design, name):  # it takes the model's levels, whatever the rows hold
        return Seen(rows)
    if design.kinds[name] == "text":
        return Seen(rows, values=distinct(columns.series(name)))
    x = columns.array(name)
    total = float((x if counts is None else counts * x).sum(dtype=float))  # integers would wrap
    least, most = x.min(), x.max()
    if _is_discrete(design, name):
        values = distinct(pl.Series(x))
    else:  # a third value, if there is one, is enough
        third = x[((x != least) & (x != most)).argmax()]
        values = frozenset(value.item() for value in (least, most, third))
    return Seen(rows, total, float(least), float(most), values)


def _merge(design: FormulaDesign, first: dict[str, Seen], last: dict[str, Seen]) -> dict[str, Seen]:
    def merged(a: Seen, b: Seen, limit: int) -> Seen:
        values = a.values if len(a.values) > limit else a.values | b.values
        ends = min(a.least, b.least), max(a.most, b.most)
        return Seen(a.rows + b.rows, a.total + b.total, *ends, values)

    if not first or not last:
        return first or last
    return {name: merged(first[name], last[name], _limit(design, name)) for name in first}


def usual_values(design: FormulaDesign, name: str, seen: Seen) -> Sequence[Value]:
    """The values that a column takes on the grid, unless `at` gives others."""
    if levels := levels_of(design, name):
        return levels
    if len(seen.values) <= _limit(design, name):
        return sorted(seen.values)
    if _is_discrete(design, name):
        raise GramfitError(
            f"Column {name!r} makes a factor, and has more than {_MOST_VALUES:,} values to average "
            f"over. Choose some with at={{{name!r}: [...]}}."
        )
    return [seen.mean]


def chosen_values(design: FormulaDesign, table: Table, at: object) -> dict[str, Sequence[Value]]:
    """The values in `at`, checked."""
    if not isinstance(at, Mapping | None):
        raise GramfitError("at must be a dict from columns to values, such as {'age': [20, 40]}.")
    chosen: dict[str, Sequence[Value]] = {}
    for key, given in (at or {}).items():
        name = column_named(design, key, "Each key of at")
        values = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
        if not values:
            raise GramfitError(f"at gives no value for {name!r}.")
        chosen[name] = list(dict.fromkeys(_value(design, table, name, value) for value in values))
    return chosen


def _value(design: FormulaDesign, table: Table, name: str, given: Any) -> Value:
    kind, levels = design.kinds[name], levels_of(design, name)
    value = given.item() if isinstance(given, np.number | np.bool_) else given
    if kind == "date" and isinstance(value, str | date | np.datetime64):
        times = pl.Series([str(value) if isinstance(value, np.datetime64) else value])
        try:
            times = times.str.to_datetime() if times.dtype == pl.String else times
            if is_zoned(table.schema[name]) and not is_zoned(times.dtype):
                times = in_zone_of(table, name, times.cast(pl.Datetime("us")))
            value = float(days(times)[0])
        except pl.exceptions.PolarsError:
            raise GramfitError(f"In at, write {given!r} as a date such as 2024-01-31.") from None
    for level in levels:
        if value == level or literal_text(value) == literal_text(level):
            return level
    if levels:
        raise GramfitError(f"{name!r} has no level {given!r}. Its levels are {listing(levels)}.")
    if kind == "text" and isinstance(value, str):
        return value
    if kind != "text" and isinstance(value, int | float) and abs(value) < 1e308:
        return value
    wanted = "text" if kind == "text" else f"finite {kind} values"
    raise GramfitError(f"In at, {name!r} takes {wanted}, not {given!r:.80}.")


def grid_of(
    design: FormulaDesign,
    table: Table,
    seen: Mapping[str, Seen],
    chosen: Mapping[str, Sequence[Value]],
) -> dict[str, pl.Series]:
    """Each column's values."""
    names = design.predict_columns
    values = {name: chosen.get(name) or usual_values(design, name, seen[name]) for name in names}
    return {name: as_series(design, table, name, values[name]) for name in values}


@np.errstate(all="ignore")
def axis_of(design: FormulaDesign, grid: Mapping[str, pl.Series], text: str) -> Axis:
    """For a column, or for a factor that is made from one, such as cut(age, 3)."""
    for variable in design.predictor_variables:
        name, *others = variable.node.columns()
        is_derived = variable.learns_levels and variable.subject.kind != "name" and not others
        if is_derived and text == variable.node.label:
            codes = variable.codes(made_up(design, {name: grid[name]}, _PLACE), design.constants)
            present, groups = np.unique(codes, return_inverse=True)
            labels = variable.level_labels([variable.levels[k] for k in present], design.constants)
            return Axis(text, name, pl.Series(labels), groups)
    name = column_named(design, text, "Each of the factor and `by`")
    return Axis(name, name, instants(grid[name]))


def cells(shape: Sequence[int]) -> np.ndarray:
    """Each cell's place along each axis, where the first varies fastest."""
    return np.indices(shape[::-1]).reshape(len(shape), -1)[::-1]


def crossing(columns: Sequence[pl.Series]) -> Sequence[pl.Series]:
    """A row for each combination of the columns' values, where the last varies fastest."""
    if len(columns) <= 1:
        return columns
    places = cells([len(column) for column in reversed(columns)])[::-1]
    return [column.gather(at) for column, at in zip(columns, places, strict=True)]


@np.errstate(all="ignore")
def marginal_rows(
    design: FormulaDesign,
    offsets: Sequence[Node],
    grid: Mapping[str, pl.Series],
    axes: Sequence[Axis],
) -> np.ndarray:
    """[ones, predictors, offset] for each of the axes' `cells`, averaged over the other columns."""
    shape = [len(axis.shown) for axis in axes]
    require_room(math.prod(shape), design.width, [axis.label for axis in axes])
    places = dict(zip((axis.column for axis in axes), cells(shape), strict=True))
    rows = np.zeros((math.prod(shape), design.width + 2))
    rows[:, 0] = 1.0
    alone = {name: values for name, values in grid.items() if len(values) == 1}
    held = made_up(design, alone, _PLACE)  # shared by the terms whose columns have one value each
    for parts, span in summands(design, offsets):
        names = columns_of(*(variable.node for variable, _ in parts))
        sizes = [len(grid[name]) for name in names]
        require_room(math.prod(sizes), rows[:, span].shape[1], names)
        if alone.keys() >= set(names):
            rows[:, span] += crossed([block(design, part, held) for part in parts])
            continue
        combinations = dict(zip(names, crossing([grid[name] for name in names]), strict=True))
        columns = made_up(design, combinations, _PLACE)
        table = crossed([block(design, part, columns) for part in parts]).reshape(*sizes, -1)
        for k, name in enumerate(names):
            table = _averaged(table, k, next((a for a in axes if a.column == name), None))
        rows[:, span] += table[tuple(places.get(name, 0) for name in names)]
    return rows


def _averaged(table: np.ndarray, k: int, axis: Axis | None) -> np.ndarray:
    """Along dimension k: over all of it, or within each of the values that the axis shows."""
    if axis is None:
        return np.asarray(table.mean(axis=k, keepdims=True))
    if axis.groups is None:
        return table
    groups = (table.compress(axis.groups == group, axis=k) for group in range(len(axis.shown)))
    return np.stack([group.mean(axis=k) for group in groups], axis=k)


def require_room(count: int, width: int, names: Sequence[str]) -> None:
    if count * (width + 2) > _MOST_CELLS:
        raise GramfitError(
            f"{listing(names)} would make {count:,} combinations of {width:,} columns, which is "
            "too many. Choose some of the values with `at`."
        )
