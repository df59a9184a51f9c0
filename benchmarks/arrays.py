"""The whole call `gf.fit(X, y).coef`, warm, beside the fastest inexact libraries."""

import sys
from functools import partial

import numpy as np
import peers
from harness import heading, process, race, seconds

import gramfit as gf

TARGETS = {
    (200, 3): 1,
    (1_000, 10): 1,
    (10_000, 10): 1,
    (100_000, 10): 2,
    (5_000_000, 10): 2,
    (1_000_000, 50): 2,
    (200_000, 200): 1.3,
    (20_000, 1_000): 1,
}
OTHERS = [(200, 90), (30_000, 30), (4_000_000, 1), (3_000_000, 3)]
OTHERS += [(1_000_000, 17), (200_000, 90), (50_000, 400)]


def coef(*arguments):
    return gf.fit(*arguments).coef


def against_peers(case, X, y, target=1):
    plain = np.ascontiguousarray(X, dtype=float)
    rivals = {name: partial(prepare, plain, y) for name, prepare in peers.FAST.items()}
    race(case, partial(coef, X, y), rivals, target)


def variants(rows, columns):
    X, y, _ = gf.simulate(rows, columns)
    weights = np.random.default_rng(0).random(rows)
    inputs = [(np.asfortranarray(X), y), (X.astype("f4"), y), (X, y, weights)]
    ratios = [seconds(partial(coef, *given)) / seconds(partial(coef, X, y)) for given in inputs]
    print(f"| {rows:,} x {columns:,} | {' | '.join(f'{r:.2f}' for r in ratios)} |", flush=True)


def memory():
    setup = (
        "import numpy as np, gramfit as gf; rng = np.random.default_rng(0);"
        "X, y = rng.random((5_000_000, 10)), rng.random(5_000_000); gf.fit(X[:99], y[:99]);"
    )
    before, after = (process(sys.executable, "-c", setup + end)() for end in ("", "gf.fit(X, y)"))
    print(f"\nExtra memory at 5,000,000 x 10: {after - before} MB.")


def main():
    heading("Arrays")
    for shape in [*TARGETS, *OTHERS]:
        against_peers("{:,} x {:,}".format(*shape), *gf.simulate(*shape)[:2], TARGETS.get(shape, 1))
    X, y, _ = gf.simulate(2_000_000, 17)
    against_peers("1,000,000 x 9, strided", X[::2, ::2], y[::2].copy())
    against_peers("2,000,000 x 17, int32", (X * 1000).astype("i4"), y)
    against_peers("2,000,000 x 17, no noise", X, X.sum(axis=1))
    print("\n| Time over that of C order | Fortran order | float32 | Weights |\n|---|--:|--:|--:|")
    for shape in TARGETS:
        variants(*shape)
    memory()


if __name__ == "__main__":
    main()
