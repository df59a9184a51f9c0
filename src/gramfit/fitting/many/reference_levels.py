"""Fits that have no row at a factor's reference level.

As in a separate fit to their rows, the first level that they do have stands in for it, and its
columns are left out. `first_levels` has a row for each of the design's `compared_levels`,
and a column for each fit.
"""

import numpy as np

from gramfit.design.formula import FormulaDesign


def left_out_columns(design: FormulaDesign, first_levels: np.ndarray) -> np.ndarray:
    """A mask of fits by predictors. It has no rows if every fit has every reference level."""
    marks = np.zeros((first_levels.shape[1] if first_levels.any() else 0, len(design.names)), bool)
    for levels, first in zip(design.compared_levels.values(), first_levels, strict=True):
        if first.any():
            marks |= first[:, None] == levels
    return marks


def substitution_message(design: FormulaDesign, factor: int, level: int) -> str:
    """A sentence on one of the `compared_levels`, for fits whose first level is `level`."""
    variable = design.variables[list(design.compared_levels)[factor]]
    levels = variable.levels[0], variable.levels[level]
    reference, first = variable.level_labels(levels, design.constants)
    return f"{variable.node.label} lacks its reference level {reference!r}, so {first!r} stands in."
