"""The whole call `gf.fit(X, y).coef`, warm, beside the fastest inexact libraries.

Name some of the tables (shapes, frames, hard, avx2, variants, memory) to run only those.
"""

import os
import platform
import subprocess
import sys
from functools import partial
from unittest.mock import patch

import numpy as np
import peers
import polars as pl
from harness import heading, process, race, seconds

import gramfit as gf

SHAPES = [(200, 3), (1_000, 10), (10_000, 10), (100_000, 10), (5_000_000, 10), (1_000_000, 50)]
SHAPES += [(400_000, 100), (200_000, 200), (50_000, 400), (20_000, 1_000)]
OTHERS = [(200, 90), (30_000, 30), (4_000_000, 1), (3_000_000, 3), (1_000_000, 17), (200_000, 90)]
AVX2_SHAPES = [(1_000_000, 10), (500_000, 50), (100_000, 200), (20_000, 1_000)]
AVX2 = {"GRAMFIT_PROCESSOR": "avx2", "OPENBLAS_CORETYPE": "Haswell"}


def coef(*arguments):
    return gf.fit(*arguments).coef


def against_peers(case, X, y, ours=None):
    plain = np.ascontiguousarray(X, dtype=float)
    rivals = {name: partial(prepare, plain, y) for name, prepare in peers.FAST.items()}
    race(case, ours or partial(coef, X, y), rivals, tries=2)


def ratios(rows, columns):
    X, y, _ = gf.simulate(rows, columns)
    weights = np.random.default_rng(0).random(rows)
    inputs = [(np.asfortranarray(X), y), (X.astype("f4"), y), (X, y, weights)]
    plain = seconds(partial(coef, X, y), 0.3)
    found = [seconds(partial(coef, *given), 0.3) / plain for given in inputs]
    print(f"| {rows:,} x {columns:,} | {' | '.join(f'{r:.2f}' for r in found)} |", flush=True)


def memory():
    setup = (
        "import numpy as np, gramfit as gf; rng = np.random.default_rng(0);"
        "X, y = rng.random((5_000_000, 10)), rng.random(5_000_000); gf.fit(X[:99], y[:99]);"
    )
    before, after = (process(sys.executable, "-c", setup + end)() for end in ("", "gf.fit(X, y)"))
    print(f"\nExtra memory at 5,000,000 x 10: {after - before} MB.")


def shapes():
    heading("Arrays")
    for shape in [*SHAPES, *OTHERS]:
        against_peers("{:,} x {:,}".format(*shape), *gf.simulate(*shape)[:2])
    X, y, _ = gf.simulate(2_000_000, 17)
    against_peers("1,000,000 x 9, strided", X[::2, ::2], y[::2].copy())
    against_peers("2,000,000 x 17, int32", (X * 1000).astype("i4"), y)
    against_peers("2,000,000 x 17, no noise", X, X.sum(axis=1))
    for shape in (100_000, 10), (200_000, 200):
        X, _, _ = gf.simulate(*shape)
        against_peers("{:,} x {:,}, no noise".format(*shape), X, X.sum(axis=1))


def frames():
    heading("A wide frame, by `lm`")
    X, y, _ = gf.simulate(50_000, 400)
    frame = pl.DataFrame(X).with_columns(y=y)
    against_peers("50,000 x 400, Polars", X, y, lambda: gf.lm("y ~ .", frame).coef)


def hard():
    """What the attempt in float64 costs data that needs the exact pass after all."""
    print("\n| Time over the exact pass alone | Correlated | An aliased column |\n|---|--:|--:|")
    for rows, columns in (200_000, 200), (50_000, 400), (20_000, 1_000):
        X, y, _ = gf.simulate(rows, columns)
        found = []
        for given in X + 1e3 * X[:, :1], np.column_stack([X[:, 1:], X[:, 1] + X[:, 2]]):
            with patch("gramfit.estimators.problem.quick_fit", return_value=None):
                exact = seconds(partial(coef, given, y), 0.3)
            found.append(f"{seconds(partial(coef, given, y), 0.3) / exact:.2f}")
        print(f"| {rows:,} x {columns:,} | {' | '.join(found)} |", flush=True)


def normal_equation(X, y):
    return lambda: np.linalg.solve(X.T @ X, X.T @ y)


def avx2():
    """As on an ordinary laptop. Both libraries choose their kernels as they are imported."""
    if platform.machine() not in ("x86_64", "AMD64"):
        return
    if not AVX2.items() <= os.environ.items():
        subprocess.run([sys.executable, __file__, "avx2"], env=os.environ | AVX2, check=True)
        return
    heading("Arrays, with AVX2 only")
    for shape in AVX2_SHAPES:
        X, y, _ = gf.simulate(*shape)
        rivals = {"solve(X.T @ X, X.T @ y)": partial(normal_equation, X, y)}
        race("{:,} x {:,}".format(*shape), partial(coef, X, y), rivals)


def variants():
    print("\n| Time over that of C order | Fortran order | float32 | Weights |\n|---|--:|--:|--:|")
    for shape in SHAPES:
        ratios(*shape)


def main(chosen=()):
    for table in shapes, frames, hard, avx2, variants, memory:
        if not chosen or table.__name__ in chosen:
            table()


if __name__ == "__main__":
    main(sys.argv[1:])
