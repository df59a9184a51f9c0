"""Tables for the benchmarks."""

import numpy as np
import polars as pl

import gramfit as gf


def table(rows, numbers, levels=0, missing=0.0, seed=0):
    """Columns x1.., a text factor g if it has `levels`, and y; with the formula for them."""
    X, y, _ = gf.simulate(rows, numbers, seed=seed)
    rng = np.random.default_rng(seed)
    if missing:
        X[rng.random(rows) < missing, 0] = np.nan
    frame = pl.DataFrame(X, [f"x{j + 1}" for j in range(numbers)], orient="row").fill_nan(None)
    if levels:
        codes = rng.integers(0, levels, rows)
        frame = frame.with_columns(g=pl.Series([f"g{k}" for k in range(levels)]).gather(codes))
        y = y + codes / levels
    return frame.with_columns(y=y), f"y ~ {' + '.join(frame.columns)}"


def statsmodels_formula(formula, frame):
    import statsmodels.formula.api as smf

    return lambda: smf.ols(formula, frame).fit().bse


def pyfixest_formula(formula, frame):
    import pyfixest

    return lambda: pyfixest.feols(formula, frame, vcov="iid").se()
