"""Effects where R has no answer: digits, other kinds of model and of column, and refusals."""

import datetime as dt
from fractions import Fraction
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import gramfit as gf
from gramfit.fitting.questions import Questions

TRIAL = pl.read_csv(Path(__file__).parent / "trial.csv").drop_nulls()
NUMBERS = ["estimate", "std_error"]


def same(a, b, rtol=1e-10):
    assert_allclose(a[NUMBERS].to_numpy(), b[NUMBERS].to_numpy(), rtol)


@pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")
@pytest.mark.parametrize("errors", [None, "HC1"])
def test_powers_far_from_zero_keep_their_digits(errors):
    """The same cubic, in years and in years from the middle, where nothing cancels."""
    rows = TRIAL.with_columns(t=pl.col("firm") + 2000, s=pl.col("firm") - 10)
    options = {"errors": errors} if errors else {}
    far, near = (gf.lm(f"y ~ g * ({v} + I({v}^2) + I({v}^3))", rows, **options) for v in "ts")
    same(far.means(rows, "g", at={"t": 2012}), near.means(rows, "g", at={"s": 2}), 1e-12)
    same(far.slopes(rows, "t", by="g"), near.slopes(rows, "s", by="g"), 1e-10)
    same(far.estimate("t + 2 * 2010 * I(t^2) + 3 * 2010^2 * I(t^3)"), near.estimate("s"), 1e-12)


def test_a_mean_is_that_of_the_group():
    table = gf.lm("y ~ g", TRIAL).means(TRIAL, "g")
    for level, estimate in table.select("g", "estimate").rows():
        values = TRIAL.filter(g=level)["y"]
        assert estimate == float(sum(map(Fraction, values)) / len(values))


def test_frequency_weights_are_repeated_rows():
    rows = TRIAL.with_columns(n=pl.col("firm") % 5)
    for some in rows, rows.head(30):
        long = some[np.arange(len(some)).repeat(some["n"])]
        a = gf.lm("y ~ treated * log(x) + z", some, weights="n", weight_kind="frequency")
        b = gf.lm("y ~ treated * log(x) + z", long)
        same(a.means(some, "treated"), b.means(long, "treated"))
        same(a.slopes(some, "x"), b.slopes(long, "x"))
        assert_frame_equal(a.check(some), b.check(long), rel_tol=1e-9, abs_tol=0)


def test_the_coding_changes_no_answer():
    plain = gf.lm("y ~ g * h + x", TRIAL)
    other = gf.lm('y ~ factor(g, contrasts = "sum") * relevel(h, "w") + x', TRIAL)
    same(plain.contrasts(TRIAL, "g"), other.contrasts(TRIAL, "g"))
    assert other.means(TRIAL, "h")["h"].to_list() == ["w", "u", "v"]
    assert other.slopes(TRIAL, "x", by="h")["h"].to_list() == ["w", "u", "v"]
    assert_allclose(plain.anova(3)["sum_sq"], other.anova(3)["sum_sq"], 1e-11)


def test_an_empty_cell_is_null_with_its_reason():
    model = gf.lm("y ~ g * e + x", TRIAL)
    with pytest.warns(gf.GramfitWarning, match="'g = d' can't be estimated.*empty cell"):
        assert model.means(TRIAL, "g")["estimate"].is_null().to_list() == [False] * 3 + [True]
    with pytest.warns(gf.GramfitWarning, match="type III effect of 'g' and 'e'"):
        table = model.anova(3)
    assert table["f_value"][:2].is_null().all()
    assert_frame_equal(table[2:], model.anova(2)[2:], rel_tol=1e-13, abs_tol=0)
    with pytest.warns(gf.GramfitWarning, match="can't be estimated"):
        table = model.estimate("g[d]:e[w]", "x / g[d]:e[w]", "g[d]:e[w]^2", "x")
    assert table["estimate"].to_list() == [None, None, None, model["x"]]
    assert model.test("e : g").df == 5


def test_an_effect_of_one_cluster_has_no_error():
    model = gf.lm("y ~ x + factor(firm)", TRIAL, cluster="firm")
    with pytest.warns(gf.GramfitWarning, match="single cluster"):
        table = model.means(TRIAL, "firm")
    assert table["std_error"].is_null().all() and not table["estimate"].has_nulls()


def test_rows_are_chosen_as_in_the_fit_unless_they_lack_the_response():
    model, some = gf.lm("y ~ log(x)", TRIAL, where="z > 0"), TRIAL.filter(pl.col("z") > 0)
    for given, used in (TRIAL, some), (TRIAL.select("x"), TRIAL):
        expected = model["log(x)"] * (1 / used["x"]).mean()
        assert_allclose(model.slopes(given, "x")["estimate"], expected, 1e-13)


def test_dates_conditions_and_intervals():
    rows = TRIAL.with_columns(day=(pl.col("firm") + 19_000).cast(pl.Date), on=pl.col("treated") > 0)
    model = gf.lm("y ~ day + on + cut(z, c(-9, 0, 9)) + I(h == 'v')", rows)
    same(model.slopes(rows, "day"), model.estimate("day"))
    same(model.slopes(rows, "on"), model.estimate("on[TRUE]"))
    assert model.slopes(rows, "h")["estimate"].to_list() == [model.coef[-1], 0.0]
    week = {"day": [dt.date(2022, 1, 17), "2022-01-10"]}
    same(model.contrasts(rows, "day", at=week), model.estimate("7 * day"))
    same(model.contrasts(rows, "cut(z, c(-9, 0, 9))"), model.estimate(f"-`{model.names[3]}`"))


def test_an_offset_follows_the_question():
    model = gf.lm("y ~ g + offset(log(x))", TRIAL)
    table = model.means(TRIAL, "x", at={"g": "b", "x": [1, 5]})
    assert_allclose(table["estimate"], model.predict({"g": ["b"] * 2, "x": [1, 5]}), 1e-14)


def test_a_kink_has_the_slope_of_each_side():
    model = gf.lm("y ~ z + I((z > 1) * (z - 1)) + pmin(z, -1) + ifelse(z > 0, sqrt(z), 0)", TRIAL)
    z = TRIAL.filter(pl.col("z").abs() != 1)["z"].to_numpy()
    slopes = [np.ones(len(z)), z > 1, z < -1, (z > 0) / 2 / np.sqrt(abs(z))]
    expected = np.mean(slopes, axis=1) @ model.coef[1:]
    assert_allclose(model.slopes({"z": z}, "z")["estimate"], expected, 1e-12)


def test_a_curve_is_the_prediction_with_its_band():
    model = gf.lm("y ~ g * log(x) + z", TRIAL, errors="HC3")
    effect = Questions(model._result, model._covariance, TRIAL, {}, 0.9).effect("x", "g", None)
    assert (effect.x[0], effect.x[-1]) == (TRIAL["x"].min(), TRIAL["x"].max())
    assert [curve.label for curve in effect.curves] == [f"g = {level}" for level in "abcd"]
    new = pl.DataFrame({"x": effect.x, "g": "c", "z": TRIAL["z"].mean()})
    expected = model.predict_interval(new, "confidence", 0.9)
    assert_allclose(np.transpose(effect.curves[2][1:]), expected.to_numpy(), 1e-12)
    assert model.plot_effect(TRIAL, "g", by="x").axes[0].get_xlabel() == "g"


def test_absorbed_effects_answer_as_their_dummies():
    absorbed, dummies = (gf.lm(f"y ~ g * x {rest}", TRIAL) for rest in ("| h", "+ h"))
    same(absorbed.slopes(TRIAL, "x"), dummies.slopes(TRIAL, "x"))
    same(absorbed.contrasts(TRIAL, "g"), dummies.contrasts(TRIAL, "g"))
    expected = dummies.anova(3).filter(pl.col("term") != "h")
    assert_allclose(absorbed.anova(3)["f_value"], expected["f_value"], 1e-10)
    assert absorbed.check(TRIAL)["p_value"][[0, 3, 4]].is_null().all()
    with pytest.raises(gf.GramfitError, match="no marginal means"):
        absorbed.means(TRIAL, "g")
    with pytest.raises(gf.GramfitError, match="no curve.*put the factors among the terms"):
        absorbed.plot_effect(TRIAL, "x")
    with pytest.raises(gf.GramfitError, match="are absorbed"):
        absorbed.contrasts(TRIAL, "h")


def test_a_column_names_the_factor_that_is_made_of_it():
    summed = gf.lm('y ~ factor(g, contrasts = "sum") * h + poly(x, 2)', TRIAL)
    plain = gf.lm("y ~ g * h + poly(x, 2)", TRIAL)
    assert_allclose(summed.test("h:g"), plain.test("g:h"), 1e-12)
    assert summed.test("g") == summed.test('factor(g, contrasts = "sum")')
    with pytest.raises(gf.GramfitError, match=r"as in test\('poly\(x, 2\)'\)"):
        plain.test("x")


@pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")
def test_instruments():
    model = gf.lm("y ~ g | x ~ z + w", TRIAL)
    same(model.slopes(TRIAL, "x"), model.coefficients()[-1])
    at_mean = {"g": ["a"], "x": [TRIAL["x"].mean()]}
    assert_allclose(model.means(TRIAL, "g")["estimate"][0], model.predict(at_mean)[0], 1e-13)
    assert_allclose(model.anova(3)["f_value"][1], model.t_value[-1] ** 2, 1e-11)
    assert model.anova(3)["sum_sq"][:2].is_null().all()
    assert "instruments" in gf.compare(gf.lm("y ~ g", TRIAL), model)["note"][1]
    for refused in model.anova, lambda: model.check(TRIAL):
        with pytest.raises(gf.GramfitError):
            refused()


def test_models_without_a_formula_or_without_errors():
    arrays = gf.fit(TRIAL.select("x", "z"), TRIAL["y"])
    same(arrays.estimate("x / z"), gf.lm("y ~ x + z", TRIAL).estimate("x / z"))
    assert arrays.anova(3).equals(arrays.anova(2))
    with pytest.raises(gf.GramfitError, match="made by `fit`"):
        arrays.slopes(TRIAL, "x")
    ridge = gf.lm("y ~ x + g", TRIAL, method=gf.Ridge(1.0))
    assert ridge.slopes(TRIAL, "x").select(NUMBERS).row(0) == (ridge["x"], None)
    assert ridge.contrasts(TRIAL, "g")["p_value"].is_null().all()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda m: m.means(TRIAL, "gg"), "Did you mean 'g'"),
        (lambda m: m.means(TRIAL, "g", by="g"), "only once"),
        (lambda m: m.means(TRIAL, "g", at={"g": "q"}), "no level 'q'"),
        (lambda m: m.means(TRIAL, "g", at={"x": "big"}), "takes finite number"),
        (lambda m: m.means(TRIAL, "g", at={"x": -1}), "undefined at a point of the reference"),
        (lambda m: m.means(TRIAL, "g", at=[1]), "must be a dict"),
        (lambda m: m.means(TRIAL.clear(), "g"), "None of these rows"),
        (lambda m: m.means(TRIAL, "g", level=95), "level"),
        (lambda m: m.contrasts(TRIAL, "x"), "use `slopes`"),
        (lambda m: m.contrasts(TRIAL, "g", adjust="fdr"), "adjust must be"),
        (lambda m: m.slopes(TRIAL, "log(x)"), "Name the column in it: 'x'"),
        (lambda m: m.slopes(TRIAL, "z"), "moves in steps"),
        (lambda m: m.slopes(TRIAL, "x", by="nope"), "nope"),
        (lambda m: m.estimate(), "one expression or more"),
        (lambda m: m.estimate("g"), "That term has 'g.b.'"),
        (lambda m: m.estimate("1 + 2"), "no coefficient"),
        (lambda m: m.estimate("g[b] / 0"), "undefined"),
        (lambda m: m.estimate("((g[b] + 9)^64)^64"), "too large"),
        (lambda m: m.estimate("g[b] = 1"), "Write coefficients"),
        (lambda m: m.estimate([1, 0]), "as text"),
        (lambda m: m.test("g[b] * g[c] = 1"), "use `estimate`"),
        (lambda m: gf.lm("y ~ lag(x)", TRIAL).slopes(TRIAL, "x"), "spread over several rows"),
        (lambda m: gf.lm("y ~ x:g + x:g:h + z:h + g:h", TRIAL).anova(3), "need the term"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(gf.GramfitError, match=message):
        ask(gf.lm("y ~ g + log(x) + cut(z, 3)", TRIAL))


def test_checks_of_many_levels_agree_with_their_dense_columns():
    rows = TRIAL.with_columns(pair=pl.int_range(pl.len()) * 7 % 70)
    X = rows.select("x", "pair").to_dummies("pair", drop_first=True).cast(float)
    sparse = gf.lm("y ~ x + factor(pair)", rows, weights="w").check(rows)
    dense = gf.fit(X, rows["y"], rows["w"]).check(X, rows["y"], rows["w"])
    assert_frame_equal(sparse, dense, rel_tol=1e-9, abs_tol=0)


def test_the_mean_of_long_integers_does_not_overflow():
    steps = np.arange(8)  # y is the step, whose mean is 3.5, and 10 more in group b
    noise = np.array([1, 1, -1, -1, -1, -1, 1, 1])  # orthogonal to every column
    rows = {"ns": 17 * 10**17 + steps * 10**15, "g": [*"abababab"]}
    rows["y"] = steps + 10 * (steps % 2) + noise
    assert_allclose(gf.lm("y ~ ns + g", rows).means(rows, "g")["estimate"], [3.5, 13.5])


def test_the_slope_of_an_offset_beside_a_term_without_columns():
    rows = {"x": [1, 2, 3, 4], "g": [*"aaaa"], "y": [0, 1, 2, 4]}
    assert gf.lm("y ~ g + offset(2 * x)", rows).slopes(rows, "x")["estimate"].to_list() == [2]


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("offsets", [("", ""), ("-05:00", "-04:00")])
def test_made_up_times_follow_the_columns_clock(from_file, offsets, tmp_path):
    start, zone = dt.datetime(2024, 1, 1, tzinfo=dt.UTC), ZoneInfo("America/New_York")
    times = [(start + dt.timedelta(hours=37 * i)).astimezone(zone) for i in range(200)]
    data = {"t": times, "y": [time.hour + (-1) ** i / 1e9 for i, time in enumerate(times)]}
    if from_file:
        written = data | {"t": [time.isoformat() for time in times]}
        pl.DataFrame(written).write_csv(data := tmp_path / "rows.csv")
    at = [f"2024-01-20T09:00:00{offsets[0]}", f"2024-07-20T09:00:00{offsets[1]}"]
    means = gf.lm("y ~ hour(t)", data).means(data, "t", at={"t": at})
    assert_allclose(means["estimate"], 9)
    assert [time.astimezone(zone).hour for time in means["t"]] == [9, 9]
