"""More columns than rows, dense and sparse, beside scikit-learn at the same accuracy.

    python benchmarks/wide.py [--dense ROWS COLUMNS] [--sparse ROWS COLUMNS] [--only WORD]
                              [--patience SECONDS] [--also skglm celer]

Each peer runs at the loosest tolerance that brings it within ACCURACY of us, and LassoCV at its
defaults too. A fit that outlasts the patience is stopped, and its row says "at least".
"""

import argparse
import importlib
import multiprocessing
import time
from functools import partial
from typing import NamedTuple

import numpy as np
from harness import heading, ms, seconds
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_extraction.text import TfidfTransformer

import gramfit as gf
import gramfit.sklearn

ACCURACY = {"coef_": 1e-12, "mse_path_": 1e-3}  # relative to the largest value
TOLERANCES = {"coef_": np.logspace(-10, -16, 7), "mse_path_": np.logspace(-5, -10, 6)}


class Timing(NamedTuple):
    seconds: float
    error: float = 0.0
    sweeps: int = 0
    was_stopped: bool = False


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


def once(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def timed(peer, X, y, ours, attribute, patience):
    """The peer's fit in a child process, which can be stopped. A quick one is repeated.

    The search for a tolerance passes over most inaccurate fits, so those get less time.
    """

    def fit():
        times, expected = [once(partial(peer.fit, X, y))], getattr(ours, attribute)
        error = abs(getattr(peer, attribute) - expected).max() / abs(expected).max()
        while sum(times) < (0.5 if error <= ACCURACY[attribute] else 0.1):
            times.append(once(partial(peer.fit, X, y)))
        sender.send(Timing(min(times), error, np.max(getattr(peer, "n_iter_", None) or 0)))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    (child := context.Process(target=fit)).start()
    sender.close()  # so that a child's failure is seen at once
    try:  # the extra second is for the child's start, and the repeats
        return (
            receiver.recv() if receiver.poll(patience + 1) else Timing(patience, was_stopped=True)
        )
    finally:
        child.kill()
        child.join()


def at_our_accuracy(make, time_of, attribute):
    """At the loosest tolerance that will do, or else at the tightest.

    Rounding can keep a peer from ever meeting its tolerance. So one with a limit on its sweeps gets
    more only while it needs them, and one that is nearly right keeps its time if more work is idle.
    """
    limit, wanted = getattr(make, "keywords", {}).get("max_iter"), ACCURACY[attribute]
    tolerances, last = TOLERANCES[attribute].tolist(), None
    while tolerances:
        found = time_of(make(tol=tolerances[0]))
        # The same error to the last digit only means that the same steps were taken.
        is_idle = last and (found.was_stopped or 0.9 * last.error < found.error != last.error)
        if is_idle and last.error < 100 * wanted:
            return last
        if found.error <= wanted:
            break
        if found.sweeps == limit and limit < 100_000:
            limit *= 2
            make = partial(make, max_iter=limit)
        else:
            del tolerances[0]
        last = found
    return found


def row(case, own, name, other, attribute="coef_"):
    bound = "at least " * other.was_stopped
    name += f", off by {other.error:.0e}" * bool(other.error > ACCURACY[attribute])
    ratio = f"{bound}{other.seconds / own:.2f}x"
    print(f"| {case} | {ms(own)} | {name} | {bound}{ms(other.seconds)} | {ratio} |", flush=True)


def single_fits(X, y, others):
    """Each case, with our estimator and the peers'."""
    for name in "Ridge", "LinearRegression":
        yield name, getattr(gramfit.sklearn, name)(), {"scikit-learn": getattr(linear_model, name)}
    for share in 10, 30:
        alpha = abs(X.T @ (y - y.mean())).max() / len(y) / share
        peers = {"scikit-learn": partial(linear_model.Lasso, alpha, max_iter=20)}
        for name, module in others.items():
            peers[name] = partial(module.Lasso, alpha)
            peers[name]().fit(X[:50], y[:50])  # skglm compiles here, and not in each child
        yield f"Lasso at 1/{share} of the largest alpha", gramfit.sklearn.Lasso(alpha), peers


def cross_validation(X, y, label, patience):
    """100 alphas on 5 folds. gf.Lasso deals its folds otherwise, and standardises."""
    own = once(partial((ours := gramfit.sklearn.LassoCV()).fit, X, y))
    time_of = partial(timed, X=X, y=y, ours=ours, attribute="mse_path_", patience=patience)
    usual, name = time_of(linear_model.LassoCV()), "scikit-learn at its defaults"
    row(f"LassoCV, {label}", own, name, usual, "mse_path_")
    if not usual.was_stopped:
        make = partial(linear_model.LassoCV, max_iter=100_000)
        close = at_our_accuracy(make, time_of, "mse_path_")
        row(f"LassoCV, {label}", own, "scikit-learn", close, "mse_path_")
    own = once(partial(gf.fit, X, y, method=gf.Lasso()))
    row(f"gf.Lasso(), {label}", own, name, usual._replace(error=0.0))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--dense", type=int, nargs=2, default=(200, 20_000))
    parser.add_argument("--sparse", type=int, nargs=2, default=(20_000, 100_000))
    parser.add_argument("--only", default="")
    parser.add_argument("--patience", type=float, default=10)
    parser.add_argument("--also", nargs="*", choices=["skglm", "celer"], default=[])
    given = parser.parse_args()
    others = {name: importlib.import_module(name) for name in given.also}
    heading("More columns than rows")
    for kind, make in ("dense", dense), ("sparse", documents):
        rows, columns = getattr(given, kind)
        if not rows:
            continue
        (X, y), label = make(rows, columns), f"{rows:,} x {columns:,} {kind}"
        for case, ours, peers in single_fits(X, y, others):
            if given.only in case:
                own = seconds(partial(ours.fit, X, y), 0.5)
                time_of = partial(
                    timed, X=X, y=y, ours=ours, attribute="coef_", patience=given.patience
                )
                for name, peer in peers.items():
                    row(f"{case}, {label}", own, name, at_our_accuracy(peer, time_of, "coef_"))
        if given.only in "LassoCV":
            cross_validation(X, y, label, given.patience)


if __name__ == "__main__":
    main()
