"""Which terms are chosen: against R's step and leaps, and against trying every subset."""

import json
import math
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.estimators.subsets import search

HERE = Path(__file__).parent
ROWS = pl.read_csv(HERE / "rows.csv", null_values="NA")
pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")


def plain(name):
    """A coefficient's name, whatever the order of its variables and the brackets of its levels."""
    return frozenset(name.replace("[", "").replace("]", "").split(":"))


@pytest.mark.parametrize("case", json.loads((HERE / "recorded.json").read_text()))
def test_recorded_answers(case):
    whole = gf.lm(case["formula"], ROWS, weights="w" if case["weighted"] else None)
    model = whole.select(case["criterion"], case["search"])
    names = list(map(plain, model.names))
    assert set(names) == set(map(plain, case["names"]))
    at = [names.index(plain(name)) for name in case["names"]]
    assert_allclose(model.coef[at], case["coef"], rtol=1e-8)
    assert_allclose(model.std_error[at], case["std_error"], rtol=1e-8)
    assert_allclose([model.aic, model.bic, model.n], [case["aic"], case["bic"], case["n"]], 1e-8)


def subsets(items):
    return [frozenset(c) for k in range(len(items) + 1) for c in combinations(items, k)]


def exact_scores(X, y, cost):
    """n log RSS + cost · rank of each set of columns with an intercept, from exact fractions."""
    Z = np.array([[Fraction(v) for v in row] for row in np.column_stack([y * 0 + 1, X, y])])
    scores = {}

    def visit(gram, j, kept, rank):
        if len(gram) == 1:
            scores[kept] = len(y) * math.log(gram[0, 0]) + cost * rank
            return
        rest, pivot = gram[1:, 1:], gram[0, 0]
        if j >= 0:
            visit(rest, j + 1, kept, rank)
        left = rest - np.outer(gram[0, 1:], gram[0, 1:] / pivot) if pivot else rest
        visit(left, j + 1, kept | {j} - {-1}, rank + bool(pivot))

    visit(Z.T @ Z, -1, frozenset(), 0)
    return scores


def awkward(seed):
    random = np.random.default_rng(seed)
    X = random.integers(-50, 50, (40, 7)) + 4.0 * random.integers(-50, 50, (40, 1))
    y = X @ random.choice([0, 0.01, -0.02], 7) + random.normal(size=40)
    if seed % 4 == 1:  # exact aliases, a constant and zeros
        X[:, 2], X[:, 3], X[:, 5], X[:, 6] = X[:, 0] - X[:, 1], 2 * X[:, 2], 7, 0
    elif seed % 4 == 2:  # the signal is in differences that float64's normal equations lose
        X[:, 1:4] = X[:, :1] + 2.0**-28 * X[:, 1:4] + 1e3
    elif seed % 4 == 3:
        X = np.linspace(3, 4, 40)[:, None] ** np.arange(1, 8)
        y = np.sin(4 * X[:, 0]) + 1e-4 * random.normal(size=40)
    return X[:, random.permutation(7)], y


@pytest.mark.parametrize("seed", range(16))
def test_against_exact_arithmetic(seed):
    X, y = awkward(seed)
    criterion, cost = ("aic", 2) if seed % 8 < 4 else ("bic", math.log(40))
    scores, whole = exact_scores(X, y, cost), gf.fit(X, y)

    def chosen(search):
        model = whole.select(criterion, search)
        assert not model.aliased
        return frozenset(int(name[1:]) - 1 for name in model.names[1:])

    assert scores[chosen("exhaustive")] == pytest.approx(min(scores.values()), abs=1e-8)
    kept = chosen("stepwise")
    assert scores[kept] <= min(scores[kept ^ {j}] for j in range(7)) + 1e-8


@pytest.mark.parametrize(
    ("start", "terms"),
    [
        ("1", ["x1", "h", "k", "x1:h", "x1:k", "h:k", "x1:h:k"]),
        ("1", ["x1", "x2", "total", "g", "x5", "total:g"]),
        ("0", ["g", "k", "h", "x1", "x5", "x1:h"]),
        ("0", ["g", 'factor(h, contrasts = "sum")', "x1", "x2", "k"]),
    ],
)
def test_against_a_fit_of_every_hierarchical_formula(start, terms):
    rows, parts = ROWS.drop_nulls(), {term: set(term.split(":")) for term in terms}

    def fit(some):
        return gf.lm(f"y ~ {' + '.join([start, *sorted(some, key=terms.index)])}", rows, "w")

    models = [
        fit(some)
        for some in subsets(terms)[start == "0" :]
        if all(u in some for t in some for u in terms if parts[u] < parts[t])
    ]
    for criterion in ("aic", "bic"):
        model = fit(terms).select(criterion, "exhaustive")
        least = min(getattr(each, criterion) for each in models)
        assert getattr(model, criterion) == pytest.approx(least, rel=1e-12)
        again = gf.lm(model.summary().title, rows, "w")
        assert model.names == again.names
        assert_allclose([model.coef, model.std_error], [again.coef, again.std_error], rtol=1e-11)
        assert_allclose(model.diagnostics(rows), again.diagnostics(rows), rtol=1e-8)


def test_a_term_stays_while_another_is_coded_against_it():
    model = gf.lm("y ~ x1:g + x1:h + x5", ROWS).select("bic")
    assert model.summary().title == "y ~ x1:g + x1:h"


def test_pauses_change_nothing(monkeypatch):
    random = np.random.default_rng(1)
    X = random.normal(size=(40, 24)) + 2 * random.normal(size=(40, 1))
    whole = gf.fit(X, X.sum(axis=1) + 9 * random.normal(size=40))
    best = whole.select("bic", "exhaustive")
    assert best.bic < whole.select("bic").bic - 0.01
    monkeypatch.setattr(search, "_WORK", 500)
    assert whole.select("bic", "exhaustive").names == best.names
