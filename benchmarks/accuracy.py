"""Correct digits in the worst coefficient, against exact fractions on the same floats."""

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


def problems():
    rng = np.random.default_rng(0)
    X, noise = rng.random((2000, 4)), rng.normal(size=2000)
    y = X @ [1, 2, 3, 4] + noise
    yield "Ordinary", X, y
    yield "A timestamp", X * [86400, 1, 1, 1] + [1.7e9, 0, 0, 0], y
    yield "Millions beside 0/1", np.column_stack([X[:, 0] * 1e7, X[:, 1] > 0.5]), y
    X = conditioned(rng, 2000, 6, 1e8)
    yield "Condition 1e8", X, X.sum(axis=1) + 1e-3 * noise
    folder = Path(os.environ.get("GRAMFIT_DATA", ROOT.parent / "shared"))
    if not (folder / "nist").is_dir():
        print("Skipped NIST: set GRAMFIT_DATA.", file=sys.stderr)
        return
    for name in NIST:
        yield f"NIST {name}", *nist(folder, name)[:2]


def score(prepare, X, y, exact):
    try:
        found = np.array(prepare(X, y)(), dtype=float)
    except ImportError:
        return "not installed"
    except Exception:
        return "fails"
    return f"{max(digits(np.nan_to_num(found), exact), 0) + 0:.1f}"


def main():
    libraries = {"gramfit": lambda X, y: lambda: gf.fit(X, y).coef} | peers.ALL
    print(f"\n## Correct digits\n\n| Data | {' | '.join(libraries)} |")
    print("|---|" + "--:|" * len(libraries))
    for name, X, y in problems():
        exact = exact_fit(X, y).coef
        print(f"| {name} | {' | '.join(score(p, X, y, exact) for p in libraries.values())} |")


if __name__ == "__main__":
    main()
