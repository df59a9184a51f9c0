"""Fits by group and in rolling windows, from a Polars frame."""

from functools import partial

import numpy as np
import polars as pl
from harness import heading, ms, race, seconds
from samples import table

import gramfit as gf


def predictors(frame):
    return [name for name in frame.columns if name.startswith("x")]


def polars_ds_by(frame):
    import polars_ds

    fit = polars_ds.lin_reg(*predictors(frame), target="y", add_bias=True)
    return lambda: frame.group_by("key").agg(fit)


def polars_ols_by(frame):
    import polars_ols  # noqa: F401

    fit = pl.col("y").least_squares.ols(
        *predictors(frame), add_intercept=True, mode="coefficients", solve_method="chol"
    )
    return lambda: frame.group_by("key").agg(fit)


def polars_ds_rolling(frame, window):
    import polars_ds

    names = predictors(frame)
    fit = polars_ds.rolling_lin_reg(*names, target="y", window_size=window, add_bias=True)
    return lambda: frame.select(fit)


def polars_ols_rolling(frame, window):
    import polars_ols  # noqa: F401

    fit = pl.col("y").least_squares.rolling_ols(
        *predictors(frame), window_size=window, add_intercept=True, mode="coefficients"
    )
    return lambda: frame.select(fit)


def by_group(rows, columns, groups, text=False, in_order=False):
    frame, formula = table(rows, columns)
    keys = pl.Series(np.random.default_rng(0).permutation(rows) % groups)
    keys = keys.sort() if in_order else keys
    frame = frame.with_columns(key="store " + keys.cast(str) if text else keys)
    peers = {"polars-ds": polars_ds_by, "polars-ols": polars_ols_by}
    race(
        f"{rows:,} x {columns}, {groups:,} groups{', text keys' * text}{', sorted' * in_order}",
        partial(gf.lm_by, formula, frame, "key"),
        {name: partial(peer, frame) for name, peer in peers.items()},
        tries=2,
    )


def rolling(rows, columns, window):
    frame, formula = table(rows, columns)
    peers = {"polars-ds": polars_ds_rolling, "polars-ols": polars_ols_rolling}
    race(
        f"{rows:,} x {columns}, window {window:,}",
        partial(gf.lm_rolling, formula, frame, window),
        {name: partial(peer, frame, window) for name, peer in peers.items()},
        tries=2,
    )


def main():
    heading("Groups and windows")
    for shape in [(1_000_000, 5, 10_000), (1_000_000, 5, 50)]:
        by_group(*shape)
        by_group(*shape, in_order=True)
    by_group(1_000_000, 5, 10_000, text=True)
    for shape in [(500_000, 17, 1_000), (200_000, 1, 40_000), (30_000, 5, 20), (200, 3, 5)]:
        by_group(*shape)
    for shape in [(1_000_000, 5, 250), (50_000, 17, 500), (10_000, 50, 250), (10_000, 100, 500)]:
        rolling(*shape)
    rolling(200, 3, 30)

    frame, formula = table(1_000_000, 5)
    fits = {w: partial(gf.lm_rolling, formula, frame, w) for w in (25, 2_500, 250_000, "expanding")}
    times = [f"{window}: {ms(seconds(fit, 0.3))}" for window, fit in fits.items()]
    print(f"\n1,000,000 x 5 by the window's length. {'; '.join(times)}.")

    frame, formula = table(200, 3)
    frame = frame.with_columns(key=pl.int_range(200) % 4, day=pl.int_range(200).cast(pl.Date))
    options = {"by": "key", "on": "day", "halflife": "10d", "statistics": True}
    time = seconds(partial(gf.lm_rolling, formula, frame, 30, **options), 0.3)
    print(f"\n200 x 3 in windows with {', '.join(options)}: {ms(time)}.")


if __name__ == "__main__":
    main()
