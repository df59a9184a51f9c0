"""The average effect of a column on the prediction, through all the terms that use it.

The prediction is linear in the coefficients, so its average slope is that of the model's columns
times the coefficients. One pass sums the columns' derivatives, or for a factor their values with
every row set to each level.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.numbering import factorize
from gramfit.core.tables import Batch
from gramfit.design.formula import FormulaDesign
from gramfit.design.formula.columns import BatchColumns
from gramfit.inference.effects import grid
from gramfit.inference.effects.columns import (
    Operand,
    as_series,
    block,
    counts_of,
    levels_of,
    made_up,
    summands,
)
from gramfit.inference.effects.combinations import linear_estimates
from gramfit.inference.effects.derivatives import derivative_block
from gramfit.inference.effects.means import Answer, Question, row_labels, value_label

# For each group's values of `by`, the sums of [ones, predictors, offset]: a row for each level.
Sums = dict[tuple[Any, ...], np.ndarray]

_CHUNK_CELLS = 1 << 21


def slopes(question: Question, name: str, by: Sequence[str]) -> Answer:
    result, covariance, design, table, level = question
    frequency, levels, labels = result.options.frequency, None, [name]
    values: Sequence[Any] = levels_of(design, name)
    if not values and design.kinds[name] in ("text", "logical"):
        values = grid.usual_values(design, name, grid.survey(design, table, frequency)[name])
    if len(values) == 1:
        raise GramfitError(f"{name!r} has a single level, so there is nothing to compare.")
    if values:
        levels = as_series(design, table, name, values)
        labels = [f"{name}[{value_label(value)}]" for value in levels[1:]]
    sums = table.reduce(partial(_of_batch, design, frequency, name, levels, by), _merge)
    if not sums:
        raise GramfitError(grid.NO_ROWS)
    groups = sorted(sums, key=_in_order(design, by))
    averages = np.array([sums[group] / sums[group][:, :1] for group in groups])
    rows = averages if levels is None else averages[:, 1:] - averages[:, :1]
    rows[:, :, 0] = 0.0
    keys = [("term", pl.Series(labels * len(groups)))]
    keys += [(c, pl.Series([g[k] for g in groups for _ in labels])) for k, c in enumerate(by)]
    rows = rows.reshape(-1, design.width + 2)
    return Answer(keys, linear_estimates(result, covariance, rows, row_labels(keys), level))


def _in_order(design: FormulaDesign, by: Sequence[str]) -> Callable[[tuple[Any, ...]], Any]:
    """The model's order of levels, or else ascending. The first of `by` varies fastest."""
    ranks = [{level: k for k, level in enumerate(levels_of(design, name))} for name in by]
    return lambda group: [(r.get(v, len(r)), v) for r, v in zip(ranks, group, strict=True)][::-1]


def _merge(first: Sums, second: Sums) -> Sums:
    return first | {group: first.get(group, 0.0) + sums for group, sums in second.items()}


@np.errstate(all="ignore")
def _of_batch(
    design: FormulaDesign,
    frequency: bool,
    name: str,
    levels: pl.Series | None,
    by: Sequence[str],
    batch: Batch,
) -> Sums:
    total: Sums = {}
    widest = max((1, *design.widths))
    for chunk in batch.slices(max(_CHUNK_CELLS // widest, 1)):
        columns, _ = design.rows_to_fit(design.read(chunk))
        if not columns.size:
            continue
        groups, adder = _groups(columns, by, counts_of(design, frequency, columns))
        sums = np.zeros((len(groups), 1 if levels is None else len(levels), design.width + 2))
        sums[:, :, 0] = adder.sum(axis=1)[:, None]
        for parts, span in summands(design, design.offsets):
            for row, blocks in _products(design, parts, name, levels, columns):
                sums[:, row, span] += _summed(blocks, adder)
        total = _merge(total, dict(zip(groups, sums, strict=True)))
    return total


def _groups(
    columns: BatchColumns, by: Sequence[str], counts: np.ndarray
) -> tuple[list[tuple[Any, ...]], Any]:
    """The groups that are present, and the matrix that adds up each one's rows."""
    if not by:
        return [()], counts[None]
    from scipy.sparse import csr_array

    codes, first = np.zeros(columns.size, np.int64), np.zeros(1, np.int64)
    for name in by:
        found, places = factorize(columns.series(name))
        _, first, codes = np.unique(
            codes * len(found) + places, return_index=True, return_inverse=True
        )
    groups = list(zip(*(columns.series(name).gather(first) for name in by), strict=True))
    return groups, csr_array((counts, (codes, np.arange(columns.size))))


def _products(
    design: FormulaDesign,
    parts: Sequence[Operand],
    name: str,
    levels: pl.Series | None,
    columns: BatchColumns,
) -> Iterator[tuple[int, list[np.ndarray]]]:
    """The products of blocks that a term adds to each row of the sums."""
    moving = [k for k, (variable, _) in enumerate(parts) if name in variable.node.columns()]
    if not moving:
        return
    blocks = [block(design, part, columns) for part in parts]
    if levels is None:  # the product rule
        for k in moving:
            slope = derivative_block(parts[k][0], name, columns, design.constants)
            yield 0, [*blocks[:k], slope, *blocks[k + 1 :]]
        return
    for row in range(len(levels)):
        for k in moving:
            others = {c: columns.series(c) for c in parts[k][0].node.columns() if c != name}
            fixed = levels.new_from_index(row, columns.size if others else 1)
            place = f"a row with {name!r} set to {levels[row]!r}"
            blocks[k] = block(design, parts[k], made_up(design, others | {name: fixed}, place))
        yield row, blocks


def _summed(blocks: Sequence[np.ndarray], adder: Any) -> np.ndarray:
    """Each group's sums of `crossed(blocks)`. A block of one row is constant, and is taken last."""
    count, size = adder.shape
    # Each block's columns get an axis. The first block's is the last, so it varies fastest.
    axes = range(1, len(blocks) + 1)
    spread = [
        np.expand_dims(b, [a for a in axes if a != axes[-1 - k]]) for k, b in enumerate(blocks)
    ]
    ones = np.ones((size, *[1] * len(blocks)))
    varying = reduce(np.multiply, (b for b in spread if len(b) > 1), ones)
    sums = (adder @ varying.reshape(size, -1)).reshape(count, *varying.shape[1:])
    sums = reduce(np.multiply, (b for b in spread if len(b) == 1), sums)
    return np.asarray(sums).reshape(count, -1)
