"""Each group's robust errors equal those of a separate fit, and are withheld where those are."""

import warnings
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from oracle import exact_fit

import gramfit as gf
from gramfit.data import table as tables
from gramfit.fitting.many import keys
from gramfit.fitting.many.groups import passes

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")

KINDS = [
    *({"errors": name} for name in ("HC0", "HC1", "HC2", "HC3", "HAC")),
    {"errors": "HAC", "lags": 7},
    {"cluster": "firm"},
    {"cluster": ["firm", "year"]},
    {"cluster": ["firm", "year", "f"]},
]
BY_TIME = [
    {"errors": "HAC", "time": "day"},
    {"errors": "HAC", "unit": "firm"},
    {"errors": "HAC", "time": "day", "unit": "firm", "lags": 40},
]
WEIGHTS = [{}, {"weights": "w"}, {"weights": "count", "weight_kind": "frequency"}]


def sample(rows=500, seed=0):
    rng = np.random.default_rng(seed)
    x, t = rng.normal(size=rows), 1.7e9 + rng.integers(0, 10_000, rows)
    store = rng.choice(["b", "a", "c"], rows, p=[0.6, 0.3, 0.1])
    return pl.DataFrame(
        {
            "store": store,
            "firm": pl.Series(rng.integers(0, 12, rows)).scatter([3, 50], None),
            "year": rng.choice(list("ABCDEFGH"), rows),
            "day": rng.permutation(rows) * np.where(store == "a", 5, 1),
            "t": t,
            "x": np.where(rng.random(rows) < 0.05, np.nan, x),
            "near": x + 1e-7 * rng.normal(size=rows),
            "f": rng.choice(["p", "q", "r"], rows),
            "w": rng.integers(0, 5, rows) * rng.uniform(0.5, 2, rows),
            "count": rng.integers(0, 12, rows),
            "y": 2 * x + 1e-3 * t + rng.normal(size=rows) * (1 + abs(x)),
        }
    )


def assert_as_separate_fits(formula, data, source=None, **options):
    found = gf.lm_by(formula, data if source is None else source, "store", **options)
    for (store,), rows in data.partition_by("store", as_dict=True).items():
        with warnings.catch_warnings(action="ignore"):
            model = gf.lm(formula, rows, **options)
        own = found.filter(pl.col("term").is_in(model.names), store=store)
        expected = model.coefficients()
        for name in ("estimate", "std_error", "t_value", "p_value", "conf_low"):
            tolerance = 1e-9 if name in ("p_value", "conf_low") else 1e-12  # a tail, a difference
            np.testing.assert_allclose(own[name].to_numpy(), expected[name].to_numpy(), tolerance)
        assert (own["n"][0], own["n_dropped"][0]) == (model.n, model.n_dropped)
    return found


@pytest.mark.parametrize("kind", KINDS + BY_TIME, ids=str)
@pytest.mark.parametrize("weights", WEIGHTS, ids=str)
def test_every_kind_equals_separate_fits(kind, weights):
    if kind in BY_TIME and "weight_kind" in weights:
        with pytest.raises(gf.GramfitError, match="can't take frequency weights"):
            gf.lm_by("y ~ x", sample(), "store", **kind, **weights)
    else:
        assert_as_separate_fits("y ~ x + t + f", sample(), **kind, **weights)


@pytest.mark.parametrize("kind", [KINDS[3], KINDS[4], KINDS[7]], ids=str)
@pytest.mark.parametrize(
    "formula",
    ["y ~ 1", "y ~ 0 + x + t", "y ~ x + near", "y ~ x + I(2 * x) + t + year", "y ~ poly(t, 2)"],
)
def test_awkward_columns(formula, kind):
    assert_as_separate_fits(formula, sample(seed=1), **kind)


@pytest.mark.parametrize("kind", [KINDS[2], KINDS[4], KINDS[7], BY_TIME[2]], ids=str)
def test_files_in_many_batches_and_rounds(kind, tmp_path, monkeypatch):
    data = sample(seed=2)
    data.write_parquet(path := tmp_path / "rows.parquet")
    monkeypatch.setattr(tables, "BATCH_ROWS", 64)
    monkeypatch.setattr(passes, "MOMENTS_BYTES", 3000)
    assert_as_separate_fits("y ~ x + f", data, path, weights="w", where="x > -1.5", **kind)


@pytest.mark.parametrize("options", [{}, KINDS[3], {**KINDS[6], "weights": "w"}], ids=str)
@pytest.mark.parametrize("others", ["x", "f:I(when^2)", "scale(x)"])
def test_a_cubic_in_the_year_has_its_rounding_added_back(others, options):
    data = sample().with_columns(when=2000 + (pl.col("t") - 1.7e9) / 499)
    data = data.with_columns(when=pl.col("when") - 2010 * (pl.col("store") == "c"))  # harmless
    assert_as_separate_fits(f"y ~ when + I(when^2) + I(when^3) + {others}", data, **options)


def exact_hc3(x, y, weights):
    """For columns of whole numbers or floats, with no intercept."""
    fit = exact_fit(x, y, weights, intercept=False)
    x, y, w = (np.vectorize(Fraction, [object])(each) for each in (x, y, weights))
    influence = x @ np.array(fit[4]) * w[:, None]
    errors = (y - x @ np.array(fit[3])) / (1 - (influence * x).sum(axis=1))
    return np.sqrt(((influence * errors[:, None]).astype(float) ** 2).sum(axis=0))


@pytest.mark.parametrize("case", ["leverage near 1", "nearly singular"])
def test_hard_groups_have_the_robust_errors_of_exact_fractions(case):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(20, 3)), rng.normal(size=20), np.ones(20)
    if case == "leverage near 1":
        weights[:3] = 1e9
    else:
        x[:, 2] = x[:, 0] - x[:, 1] + 1e-12 * x[:, 2]
    data = pl.DataFrame(x).with_columns(y=y, w=weights, g=pl.lit(1))
    found = gf.lm_by("y ~ 0 + .", data, "g", weights="w", errors="HC3")
    np.testing.assert_allclose(found["std_error"], exact_hc3(x, y, weights), 1e-13)


def test_each_group_has_its_own_step_of_time():
    data = sample().with_columns(i=pl.int_range(pl.len()).reverse().over("store"))
    unit = pl.col("store").replace({"a": "mo", "b": "d", "c": "w"})
    data = data.with_columns(on=pl.date(2001, 1, 1).dt.offset_by(pl.col("i").cast(str) + unit))
    assert_as_separate_fits("y ~ t", data, errors="HAC", time="on")
    assert_as_separate_fits("y ~ lag(t) + lag(y, 2)", data, time="on")
    fitted = gf.lm_by("y ~ lag(t)", data, "store", time="on", predict=data.filter(pl.col("i") < 2))
    for store in "abc":
        rows, last = data.filter(store=store), data.filter(pl.col("i") < 2)["store"] == store
        expected = gf.lm("y ~ lag(t)", rows, time="on").predict(rows.tail(2))
        np.testing.assert_allclose(fitted["fit"].filter(last), expected, 1e-12)
    uneven = pl.when(store="c").then(pl.col("i") * 5 + pl.col("i") % 2 * 2).otherwise("i")
    data = data.with_columns(on=(uneven + 12_000).cast(pl.Date))
    found = gf.lm_by("y ~ t", data, "store", errors="HAC", time="on")
    assert found["std_error"].is_null().to_list() == [False] * 4 + [True] * 2
    assert "no regular step" in found["note"][-1]
    with pytest.raises(gf.GramfitError, match="no regular step"):
        gf.lm_by("y ~ t", data.filter(store="c"), "store", errors="HAC", time="on")


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_dask_frame(partitions, monkeypatch):
    dask, data = pytest.importorskip("dask.dataframe"), sample(200)
    monkeypatch.setattr(keys, "_LEAST_NUMBERED", 1)
    frame = dask.from_pandas(data.to_pandas(), npartitions=partitions)
    assert_as_separate_fits("y ~ x + t", data, frame, cluster="year")
    found, expected = (gf.lm_by("y ~ x", each, "store", predict=each) for each in (frame, data))
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), 1e-12)


def test_a_group_without_the_reference_level():
    data = sample().filter((pl.col("store") != "a") | (pl.col("f") != "p"))
    found = gf.lm_by("y ~ x + f", data, "store", errors="HC3").filter(store="a")
    expected = gf.lm("y ~ x + f", data.filter(store="a"), errors="HC3").std_error
    np.testing.assert_allclose(found["std_error"].drop_nulls(), expected, 1e-12)


@pytest.mark.parametrize(
    ("formula", "options", "note"),
    [
        ("y ~ x + alone", {"errors": "HC3"}, "leverage 1"),
        ("y ~ 0 + factor(alone)", {"errors": "HC1"}, "rests on a single row"),
        ("y ~ x + factor(firm)", {"cluster": "firm"}, "rests on a single cluster"),
        ("y ~ x + f", {"cluster": ["f", "year"]}, "repaired"),
    ],
)
def test_what_a_single_fit_withholds_is_withheld(formula, options, note):
    data = sample().drop_nans().with_columns(alone=(pl.int_range(pl.len()) == 7).cast(int))
    data = data.filter(pl.col("store") != "c")
    found = assert_as_separate_fits(formula, data, **options)
    assert found["std_error"].has_nulls() and found["note"].str.contains(note).any()


def test_a_degenerate_group_does_not_stop_the_rest():
    data = pl.DataFrame(
        {
            "g": [*"aaaaa", *"bbb", *"cc", *"ddd", "e"],
            "c": [1, 1, 2, 2, 3, 1, 1, 1, 1, 2, 1, 2, 3, 1],
            "x": [1, 2, 3, 4, 6, 1, 2, 4, 1, 2, 1, 2, 3, None],
            "y": [1, 3, 2, 5, 4, 1, 3, 2, 1, 2, 2, 4, 6, 1],
        }
    )
    found = gf.lm_by("y ~ x", data, "g", cluster="c").filter(term="x")
    expected = gf.lm("y ~ x", data.filter(g="a"), cluster="c").std_error[1]
    assert found["std_error"].to_list() == [pytest.approx(expected, 1e-12), None, None, 0.0, None]
    assert "two clusters or more" in found["note"][1]
    found = gf.lm_by("y ~ x", data, "g", errors="HAC", lags=3).filter(term="x")
    assert found["std_error"][0] > 0 and found["std_error"][1] is None
    assert "less than the number of rows, 3" in found["note"][1]
    by_itself = gf.lm_by("y ~ x", data, "g", cluster="g").filter(g="a")
    assert by_itself["std_error"].is_null().all()


def test_a_repeated_time_is_refused_within_a_group():
    with pytest.raises(gf.GramfitError, match=r"Two rows have .*store.* and firm = .*--unit"):
        gf.lm_by("y ~ x", sample(), "store", errors="HAC", time="firm")
