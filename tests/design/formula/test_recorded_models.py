"""Splines, offsets, sum coding and expressions of weights, against record_models.R."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.data import table

HERE = Path(__file__).parent
FILE = HERE / "panel.csv"
ROWS = pl.read_csv(FILE)
MODELS = json.loads((HERE / "models.json").read_text())["models"]
NEW = {
    "x": [-2, 0.1, 2.5, 7, 15],
    "z": [-4, -1, 0, 1, 4],
    "h": [1, 2, 3, 4, 5],
    "tied": [-1, 0, 0.01, 1, 5],
    "g": list("abcac"),
}


@pytest.mark.parametrize("record", MODELS, ids=lambda record: record["formula"])
def test_a_streamed_and_saved_model_is_rs(record, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 25)
    ROWS.write_parquet(tmp_path / "rows.parquet")
    gf.lm(record["formula"], tmp_path / "rows.parquet", "1 / h").save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    interval = model.predict_interval(NEW)
    found = {
        "n": model.n,
        "coef": model.coef,
        "std_error": model.coefficients()["std_error"],
        "r_squared": model.r_squared,
        "f_value": model.f_value,
        "fitted": model.diagnostics(ROWS)["fitted"][:3],
        "fit": model.predict(NEW),
        "high": interval["high"],
    }
    for name, value in found.items():
        assert_allclose(np.atleast_1d(value), record[name], rtol=1e-8, err_msg=name)


def test_frequency_weights_give_the_knots_of_repeated_rows():
    rows = ROWS.with_columns(count=pl.col("year") % 4)
    repeated = rows[np.repeat(np.arange(len(rows)), rows["count"])]
    counted = gf.lm("y ~ ns(x, 5)", rows, "count", weight_kind="frequency")
    assert_allclose(counted.coef, gf.lm("y ~ ns(x, 5)", repeated).coef, rtol=1e-10)


def test_groups_have_their_own_knots_and_offsets():
    formula = "y ~ bs(x, 4) + offset(z)"
    for (g,), found in gf.lm_by(formula, ROWS, "g", "1 / h").group_by("g"):
        assert_allclose(found["estimate"], gf.lm(formula, ROWS.filter(g=g), "1 / h").coef)


def test_update_keeps_the_knots_and_takes_offsets():
    updated = gf.lm("y ~ ns(x, 2) + offset(z)", ROWS[:50], "1 / h").update(ROWS[50:])
    x = ROWS["x"][:50]
    spline = f"ns(x, knots = {x.median()}, Boundary.knots = c({x.min()}, {x.max()}))"
    assert_allclose(updated.coef, gf.lm(f"y - z ~ {spline}", ROWS, "1 / h").coef, rtol=1e-10)


def test_windows_take_offsets_and_given_knots():
    spline = "ns(z, knots = 0, Boundary.knots = c(-1, 1))"
    last = gf.lm_rolling(f"z * h ~ {spline} + offset(tied)", ROWS[20:], 30).row(-1)
    assert_allclose(last, gf.lm(f"z * h - tied ~ {spline}", ROWS[-30:]).coef, rtol=1e-10)


def test_an_offset_goes_with_absorbed_effects():
    absorbed = gf.lm("y ~ x + offset(z) | firm", ROWS)
    assert_allclose(absorbed.predict(ROWS), gf.lm("y ~ x + firm + offset(z)", ROWS).predict(ROWS))


def test_weights_as_an_array_an_expression_or_a_column_of_that_name():
    weights = 1 / ROWS["h"].to_numpy()
    expected = gf.lm("y ~ x", ROWS.with_columns(w=weights), "w")
    named = ROWS.with_columns(pl.Series("h * h", weights))
    for data, given in ((ROWS, weights), (FILE, "1/h"), (named, "h * h")):
        assert_allclose(gf.lm("y ~ x", data, given).coef, expected.coef, rtol=1e-13)
    from_array = gf.lm("y ~ x", ROWS, weights)
    assert from_array.diagnostics(ROWS, weights=weights).equals(
        expected.diagnostics(ROWS.with_columns(w=weights))
    )
    with pytest.raises(gf.GramfitError, match="weights were an array"):
        from_array.diagnostics(ROWS)


def test_a_column_called_pi_wins(tmp_path):
    gf.lm("y ~ I(pi * x)", ROWS.rename({"z": "pi"})).save(tmp_path / "model.json")
    assert_allclose(gf.load(tmp_path / "model.json").coef, gf.lm("y ~ I(z * x)", ROWS).coef)


def test_pi_in_a_score_is_the_fits():
    model = gf.lm("y ~ x", FILE, where="x > pi")
    assert model.score(ROWS, where="x > pi") == model.score(ROWS.filter(pl.col("x") > np.pi))


def test_round_goes_by_the_nearer_float():
    x = [0.15, 0.25, 0.35, 0.45, 0.55, 0.65, -2.5, 1e300]
    rounded = [0.1, 0.2, 0.3, 0.4, 0.6, 0.7, -2.5, 1e300]  # R's round(x, 1)
    assert gf.lm("x ~ 1", {"x": x, "r": rounded}, where="round(x, 1) == r & x < 1").n == 7


def test_compact_dates_in_a_file(tmp_path):
    (tmp_path / "months.csv").write_text("m,y\n201911,0\n201912,30\n202001,61\n202002,92\n")
    model = gf.lm("y ~ date(m)", tmp_path / "months.csv", where="date(m) >= '2019-12-01'")
    assert (model.n, model.coef[1]) == (3, pytest.approx(1))
    assert model.predict({"m": [20191105]}) == pytest.approx([4])


def test_after_a_dot_a_column_compared_with_its_unit_is_text(tmp_path):
    rows = "".join(f"{y},{y * y % 7},{36 + 24 * (y % 2)} months\n" for y in range(20))
    (tmp_path / "loans.csv").write_text("y,x,term\n" + rows)
    assert gf.lm("y ~ .", tmp_path / "loans.csv", where="term == '36 months'").n == 10


def test_unseen_levels_can_be_missing():
    model = gf.lm("y ~ g + factor(year)", ROWS)
    new = {"g": ["a", None, "q", "b", "c"], "year": [2001, 2001, 2002, 1999, 2003]}
    found = model.predict(new, unseen="missing")
    assert np.isnan(found[1:4]).all()
    assert_allclose(found[[0, 4]], model.predict(pl.DataFrame(new)[[0, 4]]))


SUMMED = 'y ~ factor(g, contrasts = "sum")'


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: gf.lm("y ~ ns(x, knots = 99)", ROWS), "must lie between"),
        (lambda: gf.lm("y ~ ns(pmax(x, 5), 3)", ROWS), "Too many values are at one end"),
        (lambda: gf.lm("y ~ bs(x, 2)", ROWS), "at least 3"),
        (lambda: gf.lm("y ~ x:offset(z)", ROWS), "whole term"),
        (lambda: gf.lm("y ~ x + offset(g)", ROWS), "g is text"),
        (lambda: gf.lm("y ~ ifelse(x > 1, g, 0)", ROWS), "both results"),
        (lambda: gf.lm("y ~ ifelse(log(z) > 0, 'a', 'b')", ROWS), "undefined at row"),
        (lambda: gf.lm("y ~ date(year)", ROWS), "one value is '20"),
        (lambda: gf.lm("y ~ x", ROWS, "1 / tied"), "1/tied is infinite at row"),
        (lambda: gf.lm("y ~ x", ROWS, "h - 1"), "can't be negative"),
        (lambda: gf.lm("y ~ x", ROWS, "1 / hh"), "no column 'hh'"),
        (lambda: gf.lm("y ~ x", ROWS, "my weight"), "no column 'my weight'"),
        (lambda: gf.lm("y ~ x", ROWS, "scale(h)"), "each row alone"),
        (lambda: gf.lm("y ~ x", ROWS, np.ones(91)), "one number for each row"),
        (lambda: gf.lm("y ~ x", ROWS, np.ones(93)), "one number for each row"),
        (lambda: gf.lm("y ~ x", FILE, np.ones(92)), "only for a frame"),
        (lambda: gf.lm_rolling("y ~ ns(x, 3)", ROWS, 20), "later ones"),
        (lambda: gf.lm_rolling("y ~ x | firm", ROWS, 20), "Windows can't absorb"),
        (lambda: gf.lm_by("y ~ 1 | x ~ z", ROWS, "g"), "Groups can't use instruments"),
        (lambda: gf.lm_by(SUMMED, ROWS, "firm"), "sum coding"),
        (
            lambda: gf.lm(SUMMED, ROWS, where="g != 'c'").update(ROWS.with_columns(g=pl.lit("d"))),
            "new levels",
        ),
        (lambda: gf.lm("y ~ x | firm | year", ROWS), "Join absorbed factors"),
        (lambda: gf.lm("y ~ x | log(year)", ROWS), "Absorbed effects are columns"),
        (lambda: gf.lm("y ~ x ~ z", ROWS), "two for instruments"),
        (lambda: gf.lm("y ~ x | x ~ z", ROWS), "x is instrumented"),
    ],
)
def test_refusals(fit, message):
    with pytest.raises(gf.GramfitError, match=message):
        fit()


def test_a_dot_leaves_out_the_other_parts():
    model = gf.lm("y ~ . | firm^g | x ~ z", ROWS.drop("year").with_columns(z=pl.col("x") ** 2))
    assert model.names == ["h", "tied", "x"]
