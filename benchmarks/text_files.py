"""Text files as people write them, beside Polars' read and polars-ds' fit with standard errors.

Usage: python benchmarks/text_files.py [ROWS]
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl
from harness import heading, ms, race, seconds
from samples import table

import gramfit as gf

DAY = (15_000 + pl.int_range(pl.len()) * 7919 % 4000).cast(pl.Date)
TIME = (1_500_000_000_000 + pl.int_range(pl.len()) * 7_919_000).cast(pl.Datetime("ms"))
COMMAS = {"separator": ";", "decimal_comma": True}
DATES = {"try_parse_dates": True}


def labels(*levels):
    return pl.lit(pl.Series(levels)).gather(pl.int_range(pl.len()) % len(levels))


# The columns to add or replace, and the options for writing and for the peer's reading.
KINDS = {
    "All digits": ([], {}, {}),
    "Two decimals": ([pl.all().round(2)], {}, {}),
    "Whole numbers": ([(pl.all() * 100).cast(pl.Int64)], {}, {}),
    "Gaps in the last column": ([pl.when(pl.col("x1") < 1).then("y")], {}, {}),
    "Windows line ends": ([], {"line_terminator": "\r\n"}, {}),
    "Decimal commas": ([], COMMAS, COMMAS),
    "Labels": ([labels("north", "south", "east").alias("g")], {}, {}),
    "Quoted text": ([labels("Smith, J.", "Zürich", '5"').alias("g")], {}, {}),
    "Dates, day first": ([DAY.alias("day")], {"date_format": "%d/%m/%Y"}, DATES),
    "Times": ([TIME.alias("time")], {}, DATES),
}


def polars_ds(path, options):
    from polars_ds import lin_reg_report

    def call():
        frame = pl.read_csv(path, **options).drop_nulls()
        if "g" in frame:
            frame = frame.to_dummies("g", drop_first=True)
        columns = [pl.col(name).cast(pl.Float64) for name in frame.columns if name != "y"]
        return frame.select(lin_reg_report(*columns, target="y", add_bias=True))

    return call


def main(rows=200_000):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        print("| `gf.lm` on a CSV of 200 rows | Time |\n|---|--:|")
        for name, levels in ("Three numbers", 0), ("Three numbers and a factor", 4):
            frame, formula = table(200, 3, levels)
            frame.write_csv(path)
            print(f"| {name} | {ms(seconds(partial(gf.lm, formula, path)))} |")
        for size in rows // 20, rows * 5:
            heading(f"CSV of {size:,} rows and 7 numbers")
            frame, _ = table(size, 6)
            for name, (columns, writing, reading) in KINDS.items():
                frame.with_columns(columns).write_csv(path, **writing)
                peer = {"polars-ds": partial(polars_ds, path, reading)}
                race(name, lambda: gf.lm("y ~ .", path).coefficients(), peer)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
