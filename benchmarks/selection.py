"""Stepwise selection beside R's step, and exhaustive search beside leaps. Each time has the fit.

R is run by the Rscript in GRAMFIT_RSCRIPT, or else by the one on PATH. Its clock starts once it has
the data. It is stopped at the time limit, and the ratio is then a lower bound.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import heading, ms, seconds

import gramfit as gf

# Its arguments are the file, the counts of rows and columns, the search, and the criterion.
SCRIPT = """
words <- commandArgs(TRUE); n <- as.integer(words[2]); p <- as.integer(words[3])
d <- as.data.frame(matrix(readBin(words[1], "double", n * (p + 1)), n))
names(d) <- c(paste0("x", 1:p), "y")
k <- if (words[5] == "aic") 2 else log(n)
if (words[4] == "exhaustive") library(leaps)
choose <- if (words[4] == "exhaustive") function() {
  best <- summary(regsubsets(as.matrix(d[1:p]), d$y, nvmax = p))
  scores <- n * log(c(best$obj$nullrss, best$rss)) + k * (0:p)
  names(which(rbind(FALSE, best$which)[which.min(scores), -1]))
} else function() labels(terms(step(lm(y ~ ., d), direction = "both", k = k, trace = 0)))
cat("ready\\n"); flush(stdout())
times <- c()
while (sum(times) < 0.5) {
  start <- Sys.time(); kept <- choose()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
cat(min(times), kept, "\\n")
"""
# The correlation between any two columns, and how many of them matter.
KINDS = {"a third matter": (0.0, 1 / 3), "none matters": (0.0, 0), "correlated": (0.8, 1)}


def sample(rows, columns, correlation, share):
    random = np.random.default_rng(0)
    X = random.normal(size=(columns, rows)) * np.sqrt(1 - correlation)
    X += random.normal(size=rows) * np.sqrt(correlation)
    coef = random.normal(size=columns) * (np.arange(columns) < share * columns)
    y = 5 / np.sqrt(rows) * coef @ X + random.normal(size=rows)  # t values of about 5
    return {f"x{j + 1}": x for j, x in enumerate(X)} | {"y": y}


def in_r(data, search, criterion, limit):
    """Its seconds and the terms that it chose; no terms if it was stopped."""
    with tempfile.TemporaryDirectory() as folder:
        script, numbers = Path(folder) / "select.R", Path(folder) / "rows.bin"
        script.write_text(SCRIPT)
        np.array(list(data.values())).tofile(numbers)
        command = [os.environ.get("GRAMFIT_RSCRIPT", "Rscript"), script, numbers]
        command += [str(len(data["y"])), str(len(data) - 1), search, criterion]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as r:
            r.stdout.readline()
            start = time.perf_counter()
            try:
                r.wait(limit)
            except subprocess.TimeoutExpired:
                r.kill()
                return time.perf_counter() - start, None
            if r.returncode:
                raise OSError("Rscript failed")
            taken, *terms = r.stdout.read().split()
            return float(taken), set(terms)


def race(kind, rows, columns, search, criterion, limit):
    data = sample(rows, columns, *KINDS[kind])
    frame, peer = pl.DataFrame(data), "step" if search == "stepwise" else "leaps"

    def ours():
        return gf.lm("y ~ .", frame).select(criterion, search)

    own = seconds(ours, 0.3)
    try:
        # A warm call is the quickest, so even the smallest limit leaves room for several.
        other, terms = in_r(data, search, criterion, max(limit, 2))
    except OSError as error:
        print(f"Skipped {peer}: {error}", file=sys.stderr)
        return
    assert terms in (None, set(ours().names[1:])), "R chose other terms"
    bound = "at least " * (terms is None)
    case = f"{search}, {criterion.upper()}, {rows:,} x {columns}, {kind}"
    cells = [case, ms(own), peer, bound + ms(other), f"{bound}{other / own:.2f}x"]
    print("|", " | ".join(cells), "|", flush=True)


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="for stepwise; 0 skips it")
    parser.add_argument("--terms", type=int, default=50, help="for stepwise")
    parser.add_argument("--columns", type=int, default=30, help="for exhaustive; 0 skips it")
    parser.add_argument("--limit", type=float, default=45, help="R's seconds for each case")
    options = parser.parse_args(arguments)
    heading("Selection")
    if options.rows:
        race("a third matter", options.rows, options.terms, "stepwise", "aic", options.limit)
    for kind in KINDS if options.columns else ():
        for criterion in ("aic", "bic"):
            race(kind, 1000, options.columns, "exhaustive", criterion, options.limit)


if __name__ == "__main__":
    main(sys.argv[1:])
