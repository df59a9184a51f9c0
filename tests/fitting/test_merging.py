"""Merged fits against one fit of all the rows."""

import pickle
from datetime import UTC, datetime
from functools import reduce

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gramfit as gf

pytestmark = pytest.mark.filterwarnings("ignore:.*(nearly a combination|redundant|are weak)")

RANDOM = np.random.default_rng(0)
DATA = pl.DataFrame(
    {
        "x": RANDOM.normal(size=240) + 1e4,
        "z": RANDOM.normal(size=240),
        "y": RANDOM.normal(size=240),
        "w": RANDOM.integers(0, 4, 240),
        "g": RANDOM.choice(list("abcd"), 240),
        "h": RANDOM.choice(list("pqr"), 240),
        "k": RANDOM.choice([2, 10, 33], 240),
    }
).with_columns(z=pl.when(pl.int_range(240) % 17 > 0).then("z"))
G, H = pl.col("g"), pl.col("h")
# The first lacks both references, and the second has one level of g.
SHARDS = [
    DATA.filter(G > "b", H != "p"),
    DATA.filter(G == "b"),
    DATA.filter((G == "a") | ((G > "b") & (H == "p"))),
]


def assert_same(model, whole):
    assert (model.names, model.aliased) == (whole.names, whole.aliased)
    assert (model.n, model.n_dropped) == (whole.n, whole.n_dropped)
    for name in "coef", "std_error", "r_squared", "aic":
        assert_allclose(getattr(model, name), getattr(whole, name), 1e-12)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + z",
        "y ~ x * g + h",
        "y ~ g * h * z",
        "y ~ 0 + g + h + x",
        "y ~ g:h",
        "y ~ h + h:g + x:g",
        "y ~ factor(k) * g + offset(z)",
        "y ~ I(g == 'b') * h + poly(z, 2, raw = TRUE) * g",
        'y ~ factor(g, contrasts = "sum") * z + factor(h, contrasts = "sum")',
        'y ~ g * factor(h, ref = "q")',
        "y ~ cut(z, c(-9, 0, 1, 9)) + g",
    ],
)
def test_shards_with_other_levels(formula):
    models = [gf.lm(formula, shard) for shard in SHARDS]
    whole = gf.lm(formula, DATA)
    assert_same(gf.merge(*models), whole)
    loaded = pickle.loads(pickle.dumps([gf.merge(*models[:2]), models[2]]))
    assert_same(merged := gf.merge(*reversed(loaded)), whole)
    assert_allclose(merged.predict(DATA), whole.predict(DATA), 1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"weights": "w", "where": "k < 30"},
        {"weights": "w", "weight_kind": "frequency"},
        {"method": gf.Ridge(2.0)},
        {"method": gf.Lasso(0.01)},
    ],
)
def test_options_and_dropped_rows(options):
    merged = gf.merge(*(gf.lm("y ~ g * z + h", shard, **options) for shard in SHARDS))
    assert_same(merged, whole := gf.lm("y ~ g * z + h", DATA, **options))
    assert str(merged) == str(whole)


def test_an_empty_cell_is_aliased_as_in_one_fit():
    shards = [shard.filter((G != "c") | (H != "q")) for shard in SHARDS]
    merged = gf.merge(*(gf.lm("y ~ g * h * x", shard) for shard in shards))
    assert_same(merged, gf.lm("y ~ g * h * x", pl.concat(shards)))


@pytest.mark.parametrize("formula", ["y ~ g * x", 'y ~ factor(g, contrasts = "sum") + x'])
@pytest.mark.parametrize("levels", [("bca", "dbc"), ("a", "b", "c", "d"), ("bc", "a", "d")])
def test_a_declared_order_is_kept(formula, levels):
    """Even where each shard's own levels are alphabetical, and through a merge of merges."""
    data = DATA.cast({"g": pl.Enum(list("dbeca"))})
    shards = [data.filter(G.is_in(list(some))) for some in levels]
    models = [pickle.loads(pickle.dumps(gf.lm(formula, shard))) for shard in shards]
    assert_same(reduce(gf.merge, models), gf.lm(formula, pl.concat(shards)))


def test_arrays_even_with_fewer_rows_than_columns():
    X, y, w = RANDOM.normal(size=(30, 4)), RANDOM.normal(size=30), RANDOM.uniform(1, 2, 30)
    models = (gf.fit(X[at : at + 3], y[at : at + 3], w[at : at + 3]) for at in range(0, 30, 3))
    assert_same(gf.merge(*models), gf.fit(X, y, w))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ scale(x)", {}, "learned other constants"),
        ("y ~ x", {"errors": "HC1"}, "robust errors"),
        ("y ~ x | h", {}, "absorbed"),
        ("y ~ 1 | x ~ z", {}, "instruments"),
        ("y ~ lag(x)", {}, "reach across"),
        ("y ~ x + z", {"method": gf.Ridge()}, "cross-validated"),
        ("y ~ x:z + x:g", {}, "lacks a term"),
    ],
)
def test_models_that_need_their_rows(formula, options, message):
    models = [gf.lm(formula, shard, **options) for shard in SHARDS]
    with pytest.raises(gf.GramfitError, match=message):
        gf.merge(*models)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: gf.lm("y ~ x", DATA), "formulas differ"),
        (lambda: gf.lm("y ~ k", DATA, "w"), "only one has weights"),
        (lambda: gf.lm("y ~ k", DATA, where="x > 0"), "`where` differs"),
        (lambda: gf.lm("y ~ k", DATA, method=gf.Ridge(1)), "methods differ"),
        (lambda: gf.lm("y ~ k", DATA.with_columns(k="g")), "number in one and text"),
        (lambda: gf.fit(DATA["k"], DATA["y"]), "made by `fit`"),
        (lambda: "model.json", "fitted model"),
    ],
)
def test_models_that_differ(other, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.merge(gf.lm("y ~ k", DATA), other())


def test_other_columns_units_and_zones(tmp_path):
    with pytest.raises(gf.GramfitError, match="columns differ"):
        gf.merge(*(gf.fit(DATA[names], DATA["y"]) for names in (["x", "k"], ["k", "x"])))
    models = []
    for at, unit in enumerate(["", "$", "€", "%"]):
        (path := tmp_path / f"{at}.csv").write_text(
            f"x,y\n1,3{unit}\n2,5{unit}\n3,4{unit}\n", "utf8"
        )
        models.append(gf.lm("y ~ x", path))
    with pytest.raises(gf.GramfitError, match=r"Models 2 and 3 .* one unit"):
        gf.merge(*models[:3])
    with pytest.raises(gf.GramfitError, match="plain numbers in one and '%'"):
        gf.merge(models[0], models[3])
    times = ([datetime(2020, 1, day, tzinfo=zone) for day in (1, 2, 3)] for zone in (None, UTC))
    with pytest.raises(gf.GramfitError, match="time zone"):
        gf.merge(*(gf.lm("y ~ t", {"t": t, "y": [1, 3, 2]}) for t in times))
