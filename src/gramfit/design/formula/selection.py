"""Which rows of a batch are used."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import evaluate, finite_values
from gramfit.design.formula.shifts import inputs_of
from gramfit.design.formula.tree import Node


def select_rows(
    columns: BatchColumns,
    needed: Sequence[str],
    where: Node | None = None,
    weights: Node | None = None,
) -> tuple[BatchColumns, Dropped]:
    """The rows that pass `where`, have weight and are complete in the needed columns."""
    masks = row_masks(columns, needed, where, weights)
    used = columns if masks.keep is None else columns.filter(masks.keep)
    for name in masks.doubtful:
        if (is_infinite := np.isinf(used.array(name))).any():
            raise GramfitError(
                f"Column {name!r} is infinite at {used.locate(int(is_infinite.argmax()))}. Correct "
                "the value, or make it missing."
            )
    if weights and used.size and (values := finite_values(weights, used, {})).min() < 0:
        row = int((values < 0).argmax())
        source = f"in column {weights.value!r}" if weights.kind == "name" else weights.label
        raise GramfitError(
            f"The weight {source} is {values[row]:g} at {used.locate(row)}. Weights can't be "
            "negative."
        )
    return used, masks.dropped


class RowMasks(NamedTuple):
    keep: pl.Series | None  # None for all
    missing: pl.Series | None  # those that would be kept, but for a missing value
    dropped: Dropped
    doubtful: list[str]  # the needed columns of numbers that may have an infinity


def row_masks(
    columns: BatchColumns, needed: Sequence[str], where: Node | None, weights: Node | None
) -> RowMasks:
    """A row fails `where`, or else has weight zero, or else is missing, or else is kept."""
    finite = {name for name, holds in columns.each(columns.is_finite, needed).items() if holds}
    doubtful = [name for name in needed if name not in finite and name in columns.kinds]
    gaps = columns.missing(needed, finite)
    wanted, excluded, weightless = None, 0, 0
    if where:
        verdict = evaluate(where, columns, {})
        wanted = verdict != 0
        excluded = columns.size - int(np.count_nonzero(wanted))
        gaps = _undecided(where, np.isnan(verdict), columns) | gaps
    if weights and not (values := evaluate(weights, columns, {})).all():
        wanted = values != 0 if wanted is None else wanted & (values != 0)
        weightless = columns.size - excluded - int(np.count_nonzero(wanted))
    keep = None if wanted is None else pl.Series(wanted)
    if not gaps:
        return RowMasks(keep, None, Dropped(0, {}, excluded, weightless), doubtful)
    if keep is not None:
        gaps = {name: gap & keep for name, gap in gaps.items()}
    missing = reduce(operator.or_, gaps.values())
    counts = {name: n for name, gap in gaps.items() if (n := int(gap.sum()))}
    dropped = Dropped(int(missing.sum()), counts, excluded, weightless)
    return RowMasks(~missing if keep is None else keep ^ missing, missing, dropped, doubtful)


def _undecided(where: Node, undecided: np.ndarray, columns: BatchColumns) -> dict[str, pl.Series]:
    """The missing values that leave the condition undecided, by column."""
    if not undecided.any():
        return {}
    rows = pl.Series(undecided)
    causes = {name: gap & rows for name, gap in columns.missing(inputs_of(where)).items()}
    unexplained = reduce(operator.and_, map(operator.invert, causes.values()), rows)
    if unexplained.any():
        place = columns.locate(unexplained.arg_true()[0])
        raise GramfitError(f"The condition {where.label} is undefined at {place}.")
    return causes
