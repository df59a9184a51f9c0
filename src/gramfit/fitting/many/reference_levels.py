"""Fits that have no row at a factor's reference level.

As in a separate fit to their rows, the first level that they do have stands in for it, and its
columns are left out. `first_levels` has a row for each of the design's `compared_levels`,
and a column for each fit.
"""

from collections.abc import Sequence

import numpy as np

from gramfit.design.formula import FormulaDesign


def left_out_columns(design: FormulaDesign, first_levels: np.ndarray) -> np.ndarray:
    """A mask of fits by predictors. It has no rows if every fit has every reference level."""
    marks = np.zeros((first_levels.shape[1] if first_levels.any() else 0, len(design.names)), bool)
    for levels, first in zip(design.compared_levels.values(), first_levels, strict=True):
        if first.any():
            marks |= first[:, None] == levels
    return marks


def left_out_of(left_out: np.ndarray, fits: slice | np.ndarray) -> np.ndarray:
    """The mask of some of the fits."""
    return left_out[fits] if len(left_out) else left_out


def first_levels_in_windows(
    codes: Sequence[np.ndarray], order: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    """Each factor's least code among the rows order[start:stop]; 0 for an empty window."""
    first_levels = np.zeros((len(codes), len(starts)), np.int32)
    for first, factor in zip(first_levels, codes, strict=True):
        in_order, level, waiting = factor[order], 0, np.flatnonzero(starts < stops)
        while len(waiting):  # the windows with no row at any level tried so far
            before = np.append(0, np.cumsum(in_order == level))
            waiting = waiting[before[stops[waiting]] == before[starts[waiting]]]
            first[waiting] = level = level + 1
    return first_levels


def substitution_message(design: FormulaDesign, factor: int, level: int) -> str:
    """A sentence on one of the `compared_levels`, for fits whose first level is `level`."""
    variable = design.variables[list(design.compared_levels)[factor]]
    levels = variable.levels[0], variable.levels[level]
    reference, first = variable.level_labels(levels, design.constants)
    return f"{variable.node.label} lacks its reference level {reference!r}, so {first!r} stands in."
