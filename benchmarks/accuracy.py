"""Correct digits in the worst coefficient, for each library's usual solver and for its best.

NIST's sets are scored against NIST's certified values, and the rest against exact fractions on the
same floats.
"""

import os
import sys
from pathlib import Path

import harness  # noqa: F401
import numpy as np
import peers

import gramfit as gf

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests"))
from oracle import conditioned, digits, exact_fit, nist  # noqa: E402

NIST = ["Norris", "Pontius", "Filip", "Longley", *(f"Wampler{k}" for k in range(1, 6))]


def made_problems():
    rng = np.random.default_rng(0)
    X, noise = rng.random((2000, 4)), rng.normal(size=2000)
    y = X @ [1, 2, 3, 4] + noise
    yield "Ordinary", X, y
    yield "A timestamp", X * [86400, 1, 1, 1] + [1.7e9, 0, 0, 0], y
    yield "Millions beside 0/1", np.column_stack([X[:, 0] * 1e7, X[:, 1] > 0.5]), y
    X = conditioned(rng, 2000, 6, 1e8)
    yield "Condition 1e8", X, X.sum(axis=1) + 1e-3 * noise


def from_arrays(X, y):
    return lambda: gf.fit(X, y).coef


def from_formula(X, y):
    """For an X of powers, which the formula then takes without rounding."""
    formula = f"y ~ poly(x, {X.shape[1]}, raw = TRUE)"
    return lambda: gf.lm(formula, {"x": X[:, 0], "y": y}).coef


def problems():
    """Each one's name, X, y and right coefficients, and gramfit's fit to it."""
    for name, X, y in made_problems():
        yield name, X, y, exact_fit(X, y).coef, from_arrays
    folder = Path(os.environ.get("GRAMFIT_DATA", ROOT.parent / "shared"))
    if not (folder / "nist").is_dir():
        print("Skipped NIST: set GRAMFIT_DATA.", file=sys.stderr)
        return
    for name in NIST:
        yield f"NIST {name}", *nist(folder, name)[:3], from_arrays
    yield "NIST Filip, gramfit by formula", *nist(folder, "Filip")[:3], from_formula


def score(prepare, X, y, right):
    """None if the solver fails."""
    try:
        found = np.array(prepare(X, y)(), dtype=float)
    except ImportError:
        raise
    except Exception:
        return None
    return max(digits(np.nan_to_num(found), right), 0) + 0


def cell(solvers, X, y, right):
    """The best solver's digits, and in brackets those of the first, where they are fewer."""
    try:
        scores = [score(prepare, X, y, right) for prepare in solvers]
    except ImportError:
        return "not installed"
    best = max((found for found in scores if found is not None), default=None)
    best, usual = ("fails" if found is None else f"{found:.1f}" for found in (best, scores[0]))
    return best if usual == best else f"{best} ({usual})"


def main():
    print(f"\n## Correct digits\n\n| Data | gramfit | {' | '.join(peers.SOLVERS)} |")
    print("|---|" + "--:|" * (1 + len(peers.SOLVERS)))
    for name, *problem, ours in problems():
        cells = (cell(solvers, *problem) for solvers in [[ours], *peers.SOLVERS.values()])
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
