"""Formulas on frames, and whole processes on files."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from harness import heading, ms, process, race, seconds
from samples import pyfixest_formula, table

import gramfit as gf

GRAMFIT = Path(sys.executable).with_name("gramfit")
TRIES = 8  # pyfixest's time varies eightfold from call to call
SCRIPT = (
    "import sys, pandas, statsmodels.formula.api as smf;"
    "print(smf.ols(sys.argv[1], getattr(pandas, sys.argv[3])(sys.argv[2])).fit().summary())"
)


def errors(formula, data):
    return gf.lm(formula, data).std_error


def frames():
    heading("Formulas on a pandas frame, with standard errors")
    frame, formula = table(1_000_000, 5, 2000)
    frame = frame.to_pandas()
    absorbing = {
        "pyfixest, absorbing": partial(pyfixest_formula, formula.replace("+ g", "| g"), frame)
    }
    race("1,000,000 x 5, and 2,000 levels", partial(errors, formula, frame), absorbing, TRIES)


def whole_process(case, formula, path, reader):
    script = process(sys.executable, "-c", SCRIPT, formula, path, reader)
    race(
        case,
        process(GRAMFIT, "fit", formula, path),
        {"pandas + statsmodels": lambda: script},
        tries=2,
    )


def files(folder):
    heading("The command line, whole process")
    small, formula = table(200, 5, 4)
    large, _ = table(2_500_000, 5, 20)
    small.write_csv(folder / "small.csv")
    whole_process("CSV, 200 rows", formula, folder / "small.csv", "read_csv")
    large.write_csv(csv := folder / "large.csv")
    whole_process(f"CSV, {csv.stat().st_size / 1e6:.0f} MB", formula, csv, "read_csv")
    floats, of_floats = table(1_180_000, 12)
    floats.write_csv(path := folder / "floats.csv")
    whole_process(
        f"CSV of 13 floats, {path.stat().st_size / 1e6:.0f} MB", of_floats, path, "read_csv"
    )
    large[:300_000].write_csv(folder / "large.csv.gz", compression="gzip")
    whole_process("Gzipped CSV, 300,000 rows", formula, folder / "large.csv.gz", "read_csv")
    for frame in small, large:
        frame.write_parquet(folder / "data.parquet")
        whole_process(
            f"Parquet, {frame.height:,} rows", formula, folder / "data.parquet", "read_parquet"
        )
    for frame in small, large[:30_000]:
        frame.write_excel(folder / "data.xlsx")
        whole_process(f"xlsx, {frame.height:,} rows", formula, folder / "data.xlsx", "read_excel")

    print("\n| gramfit alone | Time | Peak memory |\n|---|--:|--:|")
    once("`--help`", process(GRAMFIT, "--help"), seconds)
    once("CSV, 300 MB", process(GRAMFIT, "fit", formula, csv))
    with open(huge := folder / "huge.csv", "wb") as file:
        for copy in range(4):
            large.write_csv(file, include_header=copy == 0)
    once(f"CSV, {huge.stat().st_size / 1e9:.1f} GB", process(GRAMFIT, "fit", formula, huge))
    table(1_000_000, 5, 2000)[0].write_parquet(folder / "levels.parquet")
    once("Parquet, 2,000 levels", process(GRAMFIT, "fit", formula, folder / "levels.parquet"))


def once(case, run, timer=None):
    start = time.perf_counter()
    memory = run()
    elapsed = timer(run) if timer else time.perf_counter() - start
    print(f"| {case} | {ms(elapsed)} | {memory} MB |", flush=True)


def main():
    frames()
    with tempfile.TemporaryDirectory() as folder:
        files(Path(folder))


if __name__ == "__main__":
    main()
