"""Marginal means, and their pairwise contrasts."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import Table
from gramfit.design.formula import FormulaDesign
from gramfit.design.formula.tree import literal_text
from gramfit.inference import goodness
from gramfit.inference.covariance_matrix import Covariance
from gramfit.inference.distributions import t_multiplier
from gramfit.inference.effects import grid
from gramfit.inference.effects.columns import Value
from gramfit.inference.effects.combinations import Estimates, linear_estimates
from gramfit.inference.effects.studentized_range import range_p_values, range_quantile
from gramfit.inference.result import Result

Adjustment = Literal["tukey", "holm", "bonferroni", "none"]


class Question(NamedTuple):
    """A model, the rows that a question about it is asked on, and the level of the intervals."""

    result: Result
    covariance: Covariance
    design: FormulaDesign  # it reads `table`
    table: Table
    level: float


class Answer(NamedTuple):
    keys: list[tuple[str, pl.Series]]  # the columns that say what each row is
    estimates: Estimates


def means(question: Question, names: Sequence[str], at: object) -> Answer:
    """A row for each combination of the named columns, the first varying fastest."""
    return means_at(question, names, *surveyed(question, at))


def means_at(
    question: Question,
    names: Sequence[str],
    seen: Mapping[str, grid.Seen],
    chosen: Mapping[str, Sequence[Value]],
) -> Answer:
    result, covariance, _, _, level = question
    axes, rows = _rows(question, names, seen, chosen)
    keys = _keys(axes)
    return Answer(keys, linear_estimates(result, covariance, rows, row_labels(keys), level))


def contrasts(
    question: Question, names: Sequence[str], by: Sequence[str], at: object, adjust: Adjustment
) -> Answer:
    """Each mean less each later one. The pairs within one group of `by` are adjusted together."""
    result = question.result
    axes, rows = _rows(question, [*names, *by], *surveyed(question, at))
    compared, grouping = axes[: len(names)], axes[len(names) :]
    labels = [" ".join(cell) for cell in zip(*map(_level_labels, _keys(compared)), strict=True)]
    if len(labels) < 2:
        raise GramfitError(
            f"{names[0]!r} has a single value here, so there is nothing to compare. For a column "
            f"of numbers use `slopes`, or give values: at={{{names[0]!r}: [...]}}."
        )
    groups = rows.reshape(-1, len(labels), rows.shape[1])
    grid.require_room(len(groups) * math.comb(len(labels), 2), question.design.width, names)
    first, second = np.triu_indices(len(labels), 1)
    pairs = [f"{labels[i]} - {labels[j]}" for i, j in zip(first, second, strict=True)]
    group_of = np.arange(len(groups)).repeat(len(pairs))
    keys = [("contrast", pl.Series(pairs * len(groups)))]
    keys += [(name, values.gather(group_of)) for name, values in _keys(grouping)]
    differences = (groups[:, first] - groups[:, second]).reshape(len(group_of), -1)
    table = linear_estimates(
        result, question.covariance, differences, row_labels(keys), question.level
    )
    if len(pairs) > 1 and adjust != "none":
        for start in range(0, len(group_of), len(pairs)):
            family = {name: column[start : start + len(pairs)] for name, column in table.items()}
            _adjust(family, len(labels), adjust, question.level, goodness.df_tests(result))
    return Answer(keys, table)


def _adjust(family: Estimates, size: int, adjust: Adjustment, level: float, df: float) -> None:
    """Rewrite the p-values and intervals of all pairs of `size` means, estimable or not."""
    p = family["p_value"]
    if np.isnan(p).all():
        return
    if adjust == "tukey":
        multiplier = range_quantile(level, size, df) / math.sqrt(2)
        p[:] = range_p_values(math.sqrt(2) * abs(family["t_value"]), size, df)
    else:  # Holm's method has no intervals of its own
        multiplier, order = t_multiplier(1 - (1 - level) / len(p), df), p.argsort()
        factors = np.arange(len(p), 0, -1) if adjust == "holm" else len(p)
        p[order] = np.minimum(np.maximum.accumulate(p[order] * factors), 1.0)
    family["conf_low"][:] = family["estimate"] - multiplier * family["std_error"]
    family["conf_high"][:] = family["estimate"] + multiplier * family["std_error"]


def surveyed(
    question: Question, at: object
) -> tuple[dict[str, grid.Seen], dict[str, Sequence[Value]]]:
    """What the rows hold in each column, and the values that `at` chooses."""
    chosen = grid.chosen_values(question.design, question.table, at)
    return grid.survey(question.design, question.table, question.result.options.frequency), chosen


def _rows(
    question: Question,
    names: Sequence[str],
    seen: Mapping[str, grid.Seen],
    chosen: Mapping[str, Sequence[Value]],
) -> tuple[list[grid.Axis], np.ndarray]:
    design = question.design
    values = grid.grid_of(design, question.table, seen, chosen)
    axes = [grid.axis_of(design, values, name) for name in names]
    if len({axis.column for axis in axes}) < len(axes):
        raise GramfitError("A column can be named only once, among the factor and `by`.")
    # As in emmeans an offset is held at its own mean, unless the question moves it.
    moved = {*chosen, *(axis.column for axis in axes)}
    following = tuple(call for call in design.offsets if moved.intersection(call.columns()))
    rows = grid.marginal_rows(design, following, values, axes)
    rows[:, -1] += sum(seen[call.code].mean for call in design.offsets if call not in following)
    return axes, rows


def _keys(axes: Sequence[grid.Axis]) -> list[tuple[str, pl.Series]]:
    columns = grid.crossing([axis.shown for axis in reversed(axes)])[::-1]
    return [(axis.label, column) for axis, column in zip(axes, columns, strict=True)]


def value_label(value: Any, digits: int = 15) -> str:
    return f"{value:.{digits}g}" if isinstance(value, float) else literal_text(value)


def _level_labels(key: tuple[str, pl.Series]) -> list[str]:
    """As in emmeans, a number has its column's name before it, and arithmetic is in brackets."""
    name, values = key
    labels = [name * values.dtype.is_numeric() + value_label(value) for value in values]
    return [f"({label})" if set(label) & set("+-*/") else label for label in labels]


def row_labels(keys: Sequence[tuple[str, pl.Series]], digits: int = 15) -> list[str]:
    """For messages and legends."""
    columns = [[f"{name} = {value_label(v, digits)}" for v in values] for name, values in keys]
    return [", ".join(cells) for cells in zip(*columns, strict=True)]
