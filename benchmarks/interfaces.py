"""A fit with standard errors through each kind of input, in shapes that nothing was tuned to."""

import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from harness import heading, race
from samples import statsmodels_formula, table

import gramfit as gf

SHAPES = [
    (200, 1),
    (200, 17),
    (200, 90),
    (2_000_000, 1),
    (1_000_000, 3),
    (500_000, 17),
    (100_000, 90),
    (20_000, 400),
]


def polars_ds(read):
    import polars_ds

    def call():
        frame = read().drop_nulls()
        report = polars_ds.lin_reg_report(*frame.columns[:-1], target="y", add_bias=True)
        return frame.select(report)

    return call


def cases(frame, formula, size, folder):
    pandas = frame.to_pandas()
    frame.write_csv(csv := folder / "data.csv")
    frame.write_parquet(parquet := folder / "data.parquet")
    inputs = {
        "Polars": (frame, lambda: frame),
        "pandas": (pandas, partial(pl.from_pandas, pandas)),
        "CSV": (csv, partial(pl.read_csv, csv)),
        "Parquet": (parquet, partial(pl.read_parquet, parquet)),
    }
    for name, (data, read) in inputs.items():
        rivals = {"polars-ds": partial(polars_ds, read)}
        if name == "pandas":
            rivals["statsmodels"] = partial(statsmodels_formula, formula, pandas)
        race(f"{name}, {size}", lambda data=data: gf.lm(formula, data).coefficients(), rivals)


def main():
    heading("Each kind of table")
    with tempfile.TemporaryDirectory() as folder:
        for rows, columns in SHAPES:
            cases(*table(rows, columns), f"{rows:,} x {columns}", Path(folder))
        cases(*table(1_000_000, 5, missing=0.4), "1,000,000 x 5, 40% incomplete", Path(folder))


if __name__ == "__main__":
    main()
