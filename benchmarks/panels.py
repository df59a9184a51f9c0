"""Absorbed effects beside fixest, pyfixest and hdfe-stream; and the memory for a large file.

fixest is run by the Rscript in GRAMFIT_RSCRIPT, or else by the one on PATH. Each peer has a process
of its own, is given the frame that it likes best, and is stopped at the time limit.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from harness import ms, process, seconds

import gramfit as gf

YEARS, ROWS_PER_FIRM = 10, 230
FACTORS = "worker", "firm", "year"
PEERS = "fixest", "pyfixest-map", "pyfixest-lsmr", "hdfe-stream"

FIXEST = """
arguments <- commandArgs(TRUE)
suppressMessages(library(fixest))
setFixest_nthreads(0)
con <- file(arguments[1], "rb")
rows <- as.numeric(arguments[3])
numbers <- replicate(4, readBin(con, "double", rows), simplify = FALSE)
keys <- replicate(3, readBin(con, "integer", rows), simplify = FALSE)
if (arguments[4] == "text") keys <- lapply(keys, function(key) paste0("k", key))
panel <- setNames(data.frame(numbers, keys), c("y", "x1", "x2", "x3", "worker", "firm", "year"))
fit <- function() se(feols(as.formula(arguments[2]), panel, vcov = "iid", notes = FALSE))
for (i in 1:3) {
  cat("took", system.time(fit())[["elapsed"]], "\\n")
  flush(stdout())
}
"""


def firms(kind, rows, random):
    """Each row's firm: any; the next in a ring; or mostly last year's, or else one close by."""
    count = round(rows / ROWS_PER_FIRM)
    if kind == "simple":
        return random.integers(count, size=rows)
    if kind == "difficult":
        return np.arange(rows) % count
    shape = rows // YEARS, YEARS
    moves = random.integers(-20, 21, shape)
    leaps = random.random(shape) < 0.02
    moves[leaps] = random.integers(count, size=leaps.sum())
    moves[random.random(shape) >= 0.1] = 0
    moves[:, 0] = random.integers(count, size=len(moves))
    return moves.cumsum(axis=1).ravel() % count


def panel(kind, rows):
    random = np.random.default_rng(0)
    worker, year = np.divmod(np.arange(rows), YEARS)
    keys = dict(zip(FACTORS, (worker, firms(kind, rows, random), year), strict=True))
    predictors = {f"x{j}": random.standard_normal(rows) for j in (1, 2, 3)}
    y = random.standard_normal(rows)
    for j, x in enumerate(predictors.values(), 1):
        y += x / j
    for key in keys.values():
        y += random.standard_normal(key.max() + 1)[key]
    return pl.DataFrame({"y": y, **predictors, **keys})


def formula(factors):
    return "y ~ x1 + x2 + x3 | " + " + ".join(FACTORS[:factors])


def run_peer(name, path, model):
    """In the peer's process: print the time of each of three calls."""
    if name == "hdfe-stream":
        from hdfe_stream import feols_stream

        fit = partial(feols_stream, model, path, workdir=str(Path(path).with_name("work")))
    else:
        import pandas as pd
        import pyfixest

        solver = pyfixest.MapDemeaner() if name == "pyfixest-map" else pyfixest.LsmrDemeaner()
        lean = {"copy_data": False, "store_data": False, "lean": True}
        fit = partial(pyfixest.feols, model, pd.read_parquet(path), demeaner=solver, **lean)
    for _ in range(3):
        start = time.perf_counter()
        fit(vcov="iid")
        print("took", time.perf_counter() - start, flush=True)


def peer_seconds(command, limit):
    """Its quickest call; infinity if none ended in time, and NaN if it failed."""
    try:
        done = subprocess.run([*map(str, command)], capture_output=True, timeout=limit, check=False)
        printed, otherwise, reason = done.stdout, math.nan, done.stderr.decode()
    except subprocess.TimeoutExpired as late:
        printed, otherwise, reason = late.stdout or b"", math.inf, ""
    except OSError as error:
        printed, otherwise, reason = b"", math.nan, str(error)
    times = [float(line[4:]) for line in printed.splitlines() if line.startswith(b"took ")]
    if not times and reason:
        print(f"Skipped a peer: {reason.strip().splitlines()[-1][:100]}", file=sys.stderr)
    return min(times, default=otherwise)


def compare(kind, rows, factors, layout, peers, limit, folder):
    frame, model = panel(kind, rows), formula(factors)
    if layout == "shuffled":
        frame = frame.sample(fraction=1, shuffle=True, seed=0)
    with (folder / "panel.bin").open("wb") as file:  # R reads this with no package
        for column in frame.with_columns(pl.col(FACTORS).cast(pl.Int32)):
            column.to_numpy().tofile(file)
    if layout == "text":
        frame = frame.with_columns(("k" + pl.col(name).cast(str)).alias(name) for name in FACTORS)
    frame.write_parquet(folder / "panel.parquet")
    (folder / "fixest.R").write_text(FIXEST)
    own, times = seconds(lambda: gf.lm(model, frame).std_error), {}
    for name in peers:
        command = [sys.executable, __file__, "--as-peer", name, folder / "panel.parquet", model]
        if name == "fixest":
            rscript = os.environ.get("GRAMFIT_RSCRIPT", "Rscript")
            command = [rscript, folder / "fixest.R", folder / "panel.bin", model, rows, layout]
        times[name] = peer_seconds(command, limit)
    cells = [
        "skipped" if math.isnan(t) else "stopped" if math.isinf(t) else ms(t)
        for t in times.values()
    ]
    ratio = min(filter(math.isfinite, times.values()), default=math.nan) / own
    case = f"{kind}, {rows:,} rows, {factors} factor{'s' * (factors > 1)}, {layout}"
    print("|", " | ".join([case, ms(own), *cells, f"{ratio:.2f}x"]), "|", flush=True)


def memory(kind, rows, folder):
    panel(kind, rows).write_parquet(path := folder / "large.parquet")
    code = "import gramfit, sys; gramfit.lm(*sys.argv[1:]).std_error"
    start = time.perf_counter()
    peak = process(sys.executable, "-c", code, formula(3), path)()
    elapsed = time.perf_counter() - start
    print(f"{kind}, {rows:,} rows from Parquet: {peak:,} MB at most, {elapsed:.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, choices, default in [
        ("kinds", ["simple", "movers", "difficult"], ["simple", "movers", "difficult"]),
        ("layouts", ["sorted", "shuffled", "text"], ["sorted"]),
        ("peers", PEERS, ["fixest", "pyfixest-lsmr"]),
    ]:
        parser.add_argument(f"--{name}", nargs="*", choices=choices, default=default)
    parser.add_argument("--rows", nargs="+", type=int, default=[2_000_000])
    parser.add_argument("--factors", nargs="+", type=int, choices=[1, 2, 3], default=[3])
    parser.add_argument("--limit", type=float, default=15, help="seconds for a peer's process")
    parser.add_argument("--memory", nargs="?", type=int, const=50_000_000, metavar="ROWS")
    parser.add_argument("--as-peer", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.as_peer:
        run_peer(*given.as_peer)
        return
    with tempfile.TemporaryDirectory() as folder:
        if given.memory:
            for kind in given.kinds:
                memory(kind, given.memory, Path(folder))
            return
        columns = ["Case", "gramfit", *given.peers, "Ratio"]
        print("\n## Absorbed effects\n\n|", " | ".join(columns), "|")
        print("|---|" + "--:|" * (len(columns) - 1))
        for case in product(given.kinds, given.rows, given.factors, given.layouts):
            compare(*case, given.peers, given.limit, Path(folder))


if __name__ == "__main__":
    main()
