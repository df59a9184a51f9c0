"""More columns than rows, dense and sparse, beside scikit-learn at the same accuracy.

    python benchmarks/wide.py [--dense ROWS COLUMNS] [--sparse ROWS COLUMNS] [--only WORD]

Each peer runs at the loosest tolerance that brings its slopes within ACCURACY of ours. skglm and
celer get rows of their own if they are installed. Cross-validation takes the peers minutes at
these sizes, so it runs only with `--only LassoCV`, once a side.
"""

import argparse
import importlib.util
import math
import time
from functools import partial

import numpy as np
from harness import heading, ms, race
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import PredefinedSplit

import gramfit as gf
import gramfit.sklearn
from gramfit.estimators.penalised.folds import folds_of

ACCURACY = 1e-12  # relative to the largest slope
TOLERANCES = [10.0**-power for power in range(8, 17)]


def dense(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X[:, :20] @ rng.normal(size=20) + rng.normal(size=rows)


def documents(rows, columns, words=100):
    """Words drawn by Zipf's law, of which a thousand matter."""
    rng = np.random.default_rng(0)
    at = np.repeat(np.arange(rows), words), (columns ** rng.random(rows * words)).astype(int) - 1
    X = TfidfTransformer().fit_transform(
        sparse.csr_matrix((np.ones(rows * words), at), (rows, columns))
    )
    signal = X[:, :1000] @ rng.normal(size=min(columns, 1000))
    return X, signal + signal.std() * rng.normal(size=rows)


def at_our_accuracy(make, X, y, coef):
    """The peer's fit at the loosest tolerance that will do, or else at the tightest."""

    def is_accurate(peer):
        return abs(peer.fit(X, y).coef_ - coef).max() <= ACCURACY * abs(coef).max()

    for tol in TOLERANCES:
        peer = make(tol=tol)
        if is_accurate(peer):
            break
    # Rounding can keep a duality gap from ever closing. Such a peer is stopped once it is right.
    while getattr(peer, "max_iter", None) and np.array_equal(
        getattr(peer, "n_iter_", 0), peer.max_iter
    ):
        sooner = make(tol=tol, max_iter=peer.max_iter * 2 // 3)
        if not is_accurate(sooner):
            break
        peer = sooner
    return partial(peer.fit, X, y)


def lassos(alpha, sweeps):
    yield "scikit-learn", partial(linear_model.Lasso, alpha, max_iter=sweeps)
    for name in "skglm", "celer":
        if importlib.util.find_spec(name):
            yield name, partial(importlib.import_module(name).Lasso, alpha)


def single_fits(X, y, label, only):
    largest = abs(X.T @ (y - y.mean())).max() / len(y)
    cases = [
        ("Ridge", gramfit.sklearn.Ridge(), "scikit-learn", linear_model.Ridge),
        (
            "LinearRegression",
            gramfit.sklearn.LinearRegression(),
            "scikit-learn",
            linear_model.LinearRegression,
        ),
    ]
    for share in 10, 30:
        case, ours = (
            f"Lasso at 1/{share} of the largest alpha",
            gramfit.sklearn.Lasso(largest / share),
        )
        for name, make in lassos(ours.alpha, 100 if sparse.issparse(X) else 20_000):
            cases.append((case, ours, name, make))
    for case, ours, name, make in cases:
        if only in case:
            peer = partial(at_our_accuracy, make, X, y, ours.fit(X, y).coef_)
            race(f"{case}, {label}", partial(ours.fit, X, y), {name: peer}, tries=1)


def cross_validation(X, y, label):
    """The same 100 alphas and 5 folds. At this tolerance its errors are about as good."""
    folds = PredefinedSplit(folds_of(np.arange(len(y)), 5, 0))
    peer = linear_model.LassoCV(cv=folds, tol=1e-7, max_iter=100_000)
    times = []
    for fit in partial(gf.fit, method=gf.Lasso(standardize=False)), peer.fit:
        start = time.perf_counter()
        model = fit(X, y)
        times.append((time.perf_counter() - start, getattr(model, "alpha_", None) or model.alpha))
    (own, alpha), (other, theirs) = times
    label += ", with another alpha" * (not math.isclose(alpha, theirs, rel_tol=1e-6))
    times_shown = f"{ms(own)} | scikit-learn | {ms(other)} | {other / own:.2f}x"
    print(f"| LassoCV, {label} | {times_shown} |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--dense", type=int, nargs=2, default=(200, 20_000))
    parser.add_argument("--sparse", type=int, nargs=2, default=(20_000, 100_000))
    parser.add_argument("--only", default="")
    given = parser.parse_args()
    heading("More columns than rows")
    for kind, make, (rows, columns) in (
        ("dense", dense, given.dense),
        ("sparse", documents, given.sparse),
    ):
        if not rows:
            continue
        data = *make(rows, columns), f"{rows:,} x {columns:,} {kind}"
        if given.only == "LassoCV":
            cross_validation(*data)
        else:
            single_fits(*data, given.only)


if __name__ == "__main__":
    main()
