"""The levels that each window has. They alone decide its columns, as in a separate fit."""

from collections.abc import Sequence

import numpy as np

from gramfit.design.formula import FormulaDesign
from gramfit.fitting.many.dense_rows import DenseRows
from gramfit.fitting.many.reference_levels import left_out_columns
from gramfit.fitting.many.windows.bounds import Bounds


def first_levels_in(bounds: Bounds, codes: Sequence[np.ndarray]) -> np.ndarray:
    """Each factor's least code in each window; 0 in an empty one."""
    first_levels = np.zeros((len(codes), len(bounds.starts)), np.int32)
    for first, factor in zip(first_levels, codes, strict=True):
        level, waiting = 0, np.flatnonzero(bounds.lengths)
        while len(waiting):  # the windows with no row at any level tried so far
            waiting = waiting[~bounds.some(waiting).have(factor == level)]
            level += 1
            first[waiting] = level
    return first_levels


def level_columns(design: FormulaDesign) -> np.ndarray:
    """A mask of the predictors that are there only because the data has some level."""
    terms = [any(v.learns_levels for v, _ in design.parts(term)) for term in design.coded_terms]
    return np.array(terms, bool).repeat(design.widths)


def too_few_rows(design: FormulaDesign, dense: DenseRows, bounds: Bounds) -> np.ndarray:
    """The places of the windows that have fewer rows than coefficients.

    A level's column counts only in the windows that use it, so a later level changes no row.
    """
    lengths, of_levels = bounds.lengths, level_columns(design)
    short = np.flatnonzero((lengths > 0) & (lengths < design.intercept + design.width))
    if not (len(short) and of_levels.any()):
        return short
    some = bounds.some(short)
    left_out = left_out_columns(design, first_levels_in(some, dense.codes))
    coefficients = np.full(len(short), design.intercept + np.count_nonzero(~of_levels))
    for j in np.flatnonzero(of_levels):
        is_used = some.have(dense.columns[j] != 0)
        coefficients += is_used & ~left_out[:, j] if len(left_out) else is_used
    return np.asarray(short[lengths[short] < coefficients])
