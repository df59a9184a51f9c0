"""Fits that have no row at a factor's reference level.

As in a separate fit to their rows, the first level that they do have stands in for it.
"""

import numpy as np

from gramfit.design.formula import FormulaDesign


def left_out_columns(design: FormulaDesign, lowest: np.ndarray) -> np.ndarray:
    """For `solve_one`: the columns of the levels that stand in. `lowest` is factors x fits."""
    marks = np.zeros((lowest.shape[1] if lowest.any() else 0, len(design.names)), bool)
    for levels, first in zip(design.contrasts.values(), lowest, strict=True):
        if first.any():
            marks |= first[:, None] == levels
    return marks


def lowest_in_windows(codes: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The least of each codes[start:stop]; 0 for an empty one."""
    lowest, waiting = np.zeros(len(starts), np.int32), np.flatnonzero(starts < stops)
    level = 0
    while len(waiting):
        before = np.append(0, np.cumsum(codes == level))
        waiting = waiting[before[stops[waiting]] == before[starts[waiting]]]
        lowest[waiting] = level = level + 1
    return lowest


def substitution(design: FormulaDesign, factor: int, level: int) -> str:
    """A sentence on one of the design's `contrasts`, for fits whose first level is `level`."""
    variable = design.variables[list(design.contrasts)[factor]]
    levels = variable.levels[0], variable.levels[level]
    reference, first = variable.level_labels(levels, design.constants)
    return f"{variable.node.label} lacks its reference level {reference!r}, so {first!r} stands in."
