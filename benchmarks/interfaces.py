"""A fit with standard errors through each kind of input, and of each kind of formula."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, ms, race, seconds
from samples import pyfixest_formula, statsmodels_formula, table

import gramfit as gf

SHAPES = [(200, 3), (10_000, 5), (500_000, 17), (10_000, 300)]
TRIES = 5  # pyfixest's time varies eightfold from call to call
SMALL = {
    "y ~ x1 + x2 + x3": {},
    "y ~ x1 + x2 + g": {},
    "y ~ x1 * g + factor(time)": {},
    "y ~ poly(x1, 3) + x2": {},
    "y ~ ns(x1, 4) + x2": {},
    "y ~ x1 + x2": {"weights": "abs(x3)"},
    "y ~ x1 + x3": {"errors": "HC3"},
    "y ~ x2 + x3": {"cluster": "g"},
    "y ~ x1": {"where": "x3 > 0"},
    "y ~ x1 + lag(x2)": {},
    "y ~ x1 + lag(x3)": {"time": "time", "unit": "unit"},
    "y ~ x1 + x2 | g": {},
    "y ~ x1 + x2 | unit + time": {},
    "y ~ x1 + x2 | unit + time + g": {},
    "y ~ x1 | price ~ x2 + x3": {},
}


def coefficients(formula, data, **options):
    return gf.lm(formula, data, **options).coefficients()


def polars_ds(read):
    import polars_ds

    def call():
        frame = read().drop_nulls()
        report = polars_ds.lin_reg_report(*frame.columns[:-1], target="y", add_bias=True)
        return frame.select(report)

    return call


def kinds_of_table(frame, formula, size, folder):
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
        race(f"{name}, {size}", partial(coefficients, formula, data), rivals)


def kinds_of_term():
    heading("Each kind of term, on a pandas frame")
    frame, formula = table(1_000_000, 5, 20)
    text = frame.to_pandas()
    categories = text.astype({"g": "category"})
    factors = {
        "text": (formula, text),
        "categories": (formula, categories),
        "integers": (formula.replace("+ g", "+ C(g)"), text.assign(g=categories["g"].cat.codes)),
    }
    for name, case in factors.items():
        rivals = {"pyfixest": partial(pyfixest_formula, *case)}
        race(f"1,000,000 x 5, and 20 levels as {name}", partial(coefficients, *case), rivals, TRIES)
    for formula in "y ~ x1 * g + x2", "y ~ bs(x1, df=6) + x2", "y ~ poly(x1, 3) + x2:x3":
        case = formula, text[:100_000]
        peer = pyfixest_formula if "poly" in formula else statsmodels_formula
        rivals = {peer.__name__.removesuffix("_formula"): partial(peer, *case)}
        race(f"100,000 rows, {formula}", partial(coefficients, *case), rivals)


def small_fits():
    print("\n## 200 rows\n\n| Call | Polars | pandas |\n|---|--:|--:|")
    frame = table(200, 3, 5)[0].with_columns(
        time=np.arange(200) % 20, unit=np.arange(200) // 20, price=pl.col("x2") + pl.col("y").sin()
    )
    for formula, options in SMALL.items():
        calls = (partial(coefficients, formula, d, **options) for d in (frame, frame.to_pandas()))
        case = ", ".join([formula.replace("|", r"\|"), *(f"{k}={v!r}" for k, v in options.items())])
        print(f"| `{case}` |", *(f"{ms(seconds(call, 0.1))} |" for call in calls), flush=True)


def main():
    heading("Each kind of table")
    with tempfile.TemporaryDirectory() as folder:
        for rows, columns in SHAPES:
            kinds_of_table(*table(rows, columns), f"{rows:,} x {columns}", Path(folder))
        incomplete = table(1_000_000, 5, missing=0.4)
        kinds_of_table(*incomplete, "1,000,000 x 5, 40% incomplete", Path(folder))
    kinds_of_term()
    small_fits()


if __name__ == "__main__":
    main()
