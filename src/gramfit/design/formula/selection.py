"""Which rows of a batch are used."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.design.formula.columns import BatchColumns
from gramfit.design.formula.evaluation import evaluate, finite_values
from gramfit.design.formula.shifts import inputs_of
from gramfit.design.formula.tree import Node


def select_rows(
    columns: BatchColumns,
    needed: Iterable[str],
    where: Node | None = None,
    weights: Node | None = None,
) -> tuple[BatchColumns, Dropped]:
    """The rows that pass `where`, have weight and are complete in the needed columns."""
    keep, _, dropped, infinite = row_masks(columns, needed, where, weights)
    used = columns if keep is None or keep.all() else columns.take(np.flatnonzero(keep))
    for name in infinite:
        if len(rows := np.flatnonzero(np.isinf(used.array(name)))):
            raise GramfitError(
                f"Column {name!r} is infinite at {used.locate(rows[0])}. Correct the value, or "
                "make it missing."
            )
    if weights and used.size and (values := finite_values(weights, used, {})).min() < 0:
        row = int((values < 0).argmax())
        source = f"in column {weights.value!r}" if weights.kind == "name" else weights.label
        raise GramfitError(
            f"The weight {source} is {values[row]:g} at {used.locate(row)}. Weights can't be "
            "negative."
        )
    return used, dropped


class RowMasks(NamedTuple):
    keep: np.ndarray | None  # None for all
    missing: np.ndarray  # those that would be kept, but for a missing value
    dropped: Dropped
    infinite: tuple[str, ...]  # the needed columns that have an infinity in any row


def row_masks(
    columns: BatchColumns, needed: Iterable[str], where: Node | None, weights: Node | None
) -> RowMasks:
    gaps = {name: gap for name in needed if (gap := columns.missing(name)) is not None}
    infinite, weightless = tuple(columns.infinite), None
    if weights and not (values := evaluate(weights, columns, {})).all():
        weightless = values == 0
    if not gaps and not where and weightless is None:
        return RowMasks(None, np.zeros(columns.size, dtype=bool), Dropped(), infinite)
    keep = np.ones(columns.size, dtype=bool)
    if where:
        verdict = evaluate(where, columns, {})
        keep = verdict != 0
        gaps = _undecided(where, np.isnan(verdict), columns) | gaps
    passing = int(np.count_nonzero(keep))
    if weightless is not None:
        keep &= ~weightless
    with_weight = int(np.count_nonzero(keep))
    counts = {name: n for name, gap in gaps.items() if (n := int(np.count_nonzero(gap & keep)))}
    complete = keep.copy()
    for name in counts:
        complete &= ~gaps[name]
    missing = with_weight - int(np.count_nonzero(complete))
    dropped = Dropped(missing, counts, columns.size - passing, passing - with_weight)
    return RowMasks(complete, keep ^ complete, dropped, infinite)


def _undecided(where: Node, undecided: np.ndarray, columns: BatchColumns) -> dict[str, np.ndarray]:
    """The missing values that leave the condition undecided, by column."""
    gaps: dict[str, np.ndarray] = {}
    if undecided.any():
        unexplained = undecided.copy()
        for name in inputs_of(where):
            if (gap := columns.missing(name)) is not None:
                gaps[name] = gap & undecided
                unexplained &= ~gap
        if unexplained.any():
            place = columns.locate(int(unexplained.argmax()))
            raise GramfitError(f"The condition {where.label} is undefined at {place}.")
    return gaps
