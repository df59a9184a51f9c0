"""Whole processes on small data, where starting is nearly all of the time.

It builds the wheel and installs it afresh, since a checkout has to check its kernels' sources.
Every process has an empty, read-only home.
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import polars as pl
from harness import heading, ms, race

import gramfit as gf

PROJECT = Path(__file__).parent.parent
ARRAYS = "import numpy as np; X, y = np.random.rand(200, 3), np.random.rand(200); "
STATSMODELS = (
    "import pandas as pd, statsmodels.formula.api as smf; "
    "print(smf.ols('y ~ a + b + c', pd.read_csv('small.csv')).fit().summary())"
)
SCIKIT_LEARN = "from sklearn.linear_model import LinearRegression as L; print(L().fit(X, y).coef_)"
FEATURES = {
    "Least squares": "gf.fit(X, y).coef",
    "Weights": "gf.fit(X, y, y).coef",
    "Robust errors": "gf.fit(X, y, errors='HC3').std_error",
    "Lasso": "gf.fit(X, y, method=gf.Lasso(0.1)).coef",
    "Gradient descent": "gf.fit(X, y, method=gf.GradientDescent()).coef",
    "Groups": "gf.lm_by('y ~ a', 'small.csv', 'g')",
    "Windows": "gf.lm_rolling('y ~ a', 'small.csv', 20)",
}


def python(folder, *arguments):
    """A call that runs Python with the fresh install first on its path."""
    environment = {"PYTHONPATH": str(folder / "site"), "HOME": str(folder / "home")}
    options = {"cwd": folder, "env": environment, "check": True, "stdout": subprocess.DEVNULL}
    return partial(subprocess.run, [sys.executable, *arguments], **options)


def elapsed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def set_up(folder):
    pip = sys.executable, "-m", "pip", "install", "-q", "--no-deps"
    subprocess.run([*pip, "--target", folder / "site", PROJECT], check=True)
    (folder / "home").mkdir(mode=0o555)
    X, y, _ = gf.simulate(200, 3)
    frame = pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=y, g=pl.int_range(200) % 5)
    frame.write_csv(folder / "small.csv")


def measure(folder):
    print("\n## First runs\n\n| Feature | First run | Median of 3 more | Ratio |")
    print("|---|--:|--:|--:|")
    for feature, code in FEATURES.items():
        run = python(folder, "-c", f"{ARRAYS}import gramfit as gf; {code}")
        first, later = elapsed(run), sorted(elapsed(run) for _ in range(3))[1]
        print(f"| {feature} | {ms(first)} | {ms(later)} | {first / later:.2f} |", flush=True)

    heading("Starting")
    ours = python(folder, "-m", "gramfit", "fit", "y ~ a + b + c", "small.csv")
    peer = {"pandas and statsmodels": lambda: python(folder, "-c", STATSMODELS)}
    race("CSV of 200 rows, on the command line", ours, peer)
    ours = python(folder, "-c", f"{ARRAYS}import gramfit as gf; print(gf.fit(X, y).coef)")
    peer = {"scikit-learn": lambda: python(folder, "-c", ARRAYS + SCIKIT_LEARN)}
    race("A script that fits 200 x 3", ours, peer)


def main():
    with tempfile.TemporaryDirectory() as folder:
        set_up(Path(folder))
        measure(Path(folder))


if __name__ == "__main__":
    main()
