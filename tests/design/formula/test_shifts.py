"""lag(), lead() and diff(): against fixest's recorded answers, and against shifts made by hand."""

import json
from datetime import date, datetime, timedelta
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
PANELS = json.loads((HERE / "models.json").read_text())["panels"]
PANEL = {"time": "year", "unit": "firm"}


def lagged(column, rows=ROWS):
    """The column's value in the firm's previous year, found by a dictionary."""
    values = {(firm, year): v for firm, year, v in rows["firm", "year", column].iter_rows()}
    return pl.Series([values.get((firm, year - 1)) for firm, year in values])


def assert_same_fit(found, expected):
    assert found.n == expected.n
    assert_allclose(found.coef, expected.coef, rtol=1e-10)


@pytest.mark.parametrize("record", PANELS, ids=lambda record: record["formula"])
def test_shifts_are_fixests(record, tmp_path, monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 25)
    files = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    ROWS[:60].write_parquet(files[0])
    ROWS[60:].write_parquet(files[1])
    for data in (ROWS, ROWS.lazy(), FILE, files):
        model = gf.lm(record["formula"], data, "1 / h", where="year != 2005", **PANEL)
        assert [model.n] == record["n"]
        assert_allclose(model.coef, record["coef"], rtol=1e-8)
        assert_allclose(model.coefficients()["std_error"], record["std_error"], rtol=1e-8)


BY_HAND = ROWS.with_columns(x1=lagged("x"), z1=lagged("z"), g1=lagged("g"))
BY_HAND = BY_HAND.with_columns(z2=lagged("z1", BY_HAND))


@pytest.mark.parametrize(
    ("shifted", "by_hand"),
    [
        ("lag(g) * z", "g1 * z"),
        ("I(lag(g) == g)", "I(g1 == g)"),
        ("poly(lag(x), 2)", "poly(x1, 2)"),
        ("lag(log(x) * z)", "I(log(x1) * z1)"),
        ("lag(center(z))", f"I(z1 - {ROWS['z'].mean()})"),
        ("lag(lag(z))", "z2"),
        ("diff(diff(z))", "I(z - 2 * z1 + z2)"),
        ("x + offset(lag(z))", "x + offset(z1)"),
        ("lag(x) | firm", "x1 | firm"),
        ("1 | lag(x) ~ lag(x^2)", "1 | x1 ~ I(x1^2)"),
    ],
)
def test_any_expression_fits_predicts_and_is_saved(shifted, by_hand, tmp_path):
    expected = gf.lm(f"y ~ {by_hand}", BY_HAND)
    gf.lm(f"y ~ {shifted}", ROWS, **PANEL).save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    assert_same_fit(model, expected)
    assert_allclose(model.predict(ROWS.drop("y")), expected.predict(BY_HAND), atol=1e-12)
    residuals = expected.diagnostics(BY_HAND)["residual"]
    assert_allclose(model.diagnostics(FILE)["residual"], residuals, atol=1e-12)


def test_where_can_shift_in_a_fit_and_in_a_score():
    model, expected = (
        gf.lm("y ~ x", ROWS, where="lag(z) > 0", **PANEL),
        gf.lm("y ~ x", BY_HAND, where="z1 > 0"),
    )
    assert_same_fit(model, expected)
    assert model.score(ROWS, where="lag(g) == 'a'") == expected.score(BY_HAND, where="g1 == 'a'")


def test_weights_can_shift():
    model = gf.lm("y ~ z", ROWS, "lag(x)", **PANEL)
    expected = gf.lm("y ~ z", BY_HAND, "x1")
    assert model.predict_interval(ROWS).equals(expected.predict_interval(BY_HAND))


def test_years_may_be_categories():
    rows = ROWS.with_columns(pl.col("year").cast(str).cast(pl.Categorical))
    assert_same_fit(gf.lm("y ~ lag(x)", rows, **PANEL), gf.lm("y ~ x1", BY_HAND))


def test_without_a_time_rows_are_in_order():
    whole = ROWS.with_columns(x1=pl.col("x").shift(), own=pl.col("x").shift().over("firm"))
    assert_same_fit(gf.lm("y ~ lag(x)", FILE), gf.lm("y ~ x1", whole))
    assert_same_fit(gf.lm("y ~ lag(x)", FILE, unit="firm"), gf.lm("y ~ own", whole))


def test_a_blank_row_is_no_period_in_predictions_either(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("y,x\n1,2\n3,1\n,\n2,5\n5,\n4,9\n8,4\n")
    model = gf.lm("y ~ lag(x)", file)
    lags = np.array([np.nan, 2, np.nan, 1, 5, np.nan, 9])
    assert model.n == 4
    assert_allclose(model.predict(file), model.coef[0] + model.coef[1] * lags)


def month(k, day=1):
    return date(2019 + k // 12, k % 12 + 1, day)


CLOCKS = {
    "1 day": lambda k: date(2020, 2, 22) + timedelta(k),
    "1 week": lambda k: date(2020, 2, 22) + timedelta(7 * k),
    "30 days": lambda k: date(2020, 12, 2) + timedelta(30 * k),
    "1 month": lambda k: month(k + 1) - timedelta(1 + k % 3),  # last trading days
    "3 months": lambda k: int(month(3 * k).strftime("%Y%m")),
    "1 year": lambda k: month(12 * k, 15).isoformat(),
    "15 minutes": lambda k: datetime(2020, 1, 1, 23) + timedelta(minutes=15 * k),
    "1": float,
}


@pytest.mark.parametrize("step", CLOCKS)
def test_dates_go_by_their_regular_step(step):
    rows = ROWS.with_columns(t=pl.Series([CLOCKS[step](year - 2000) for year in ROWS["year"]]))
    model = gf.lm("y ~ lag(x)", rows, time="t", unit="firm")
    assert_same_fit(model, gf.lm("y ~ x1", BY_HAND))
    assert f"steps of {step} in t" in " ".join(str(model).split())
    sparse = rows.filter(pl.col("year") % 2 == 0)  # the fit's step holds, so these are all gaps
    assert np.isnan(model.predict(sparse)).all()


def test_days_follow_the_clock_across_summer_time():
    days = pl.Series([datetime(2021, 3, year - 1981) for year in ROWS["year"]])
    rows = ROWS.with_columns(t=days.dt.replace_time_zone("Europe/Paris"))
    assert_same_fit(gf.lm("y ~ lag(x)", rows, time="t", unit="firm"), gf.lm("y ~ x1", BY_HAND))


def test_rows_without_a_time_or_unit_have_no_lag():
    nameless = pl.DataFrame({"firm": [None, None, "f1", "f1"], "year": [2001, 2002, None, None]})
    rows = pl.concat([ROWS, nameless.with_columns(x=1.0, y=2.0)], how="diagonal")
    assert_same_fit(gf.lm("y ~ lag(x)", rows, **PANEL), gf.lm("y ~ x1", BY_HAND))


@pytest.mark.filterwarnings("ignore:Left out")
def test_groups_and_windows_default_to_on_and_by():
    found = gf.lm_by("y ~ lag(z)", ROWS, "firm", time="year")["estimate"]
    assert found.equals(gf.lm_by("y ~ z1", BY_HAND, "firm")["estimate"])
    found = gf.lm_rolling("y ~ lag(z)", ROWS, 5, on="year", by="firm")["lag(z)"]
    assert found.equals(gf.lm_rolling("y ~ z1", BY_HAND, 5, on="year", by="firm")["z1"])
    assert found.count() > 20


def with_time(times):
    return gf.lm("y ~ lag(y)", {"y": [1.0, 3, 2, 5], "t": times}, time="t")


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda: gf.lm("y ~ lag(x)", FILE, time="year"), r"line \d+ .* repeats line .*--unit"),
        (lambda: with_time([1, 1.5, 2, 2.5]), "whole numbers or dates"),
        (lambda: with_time(list("abcd")), "whole numbers or dates"),
        (lambda: with_time([1990, 1995, 2000, 2010]), r"write lag\(x, 5\)"),
        (lambda: with_time([date(2020, 1, d) for d in (1, 3, 6, 13)]), "no regular step"),
        (lambda: gf.lm("y ~ lag(x, 1:2)", ROWS), "one whole number"),
        (lambda: gf.lm("y ~ diff(g)", ROWS), "g is text"),
        (lambda: gf.lm("y ~ lag(x)", ROWS, time="yaer"), "no column 'yaer'"),
        (lambda: gf.lm("y ~ lag(x)", ROWS).update(ROWS), "can't be updated"),
        (lambda: gf.lm_rolling("y ~ lead(x)", ROWS, 9), "later rows"),
        (lambda: gf.lm_rolling("diff(y, -1) ~ x", ROWS, 9), "later rows"),
    ],
)
def test_refusals(fit, message):
    with pytest.raises(gf.GramfitError, match=message):
        fit()


def test_dask_is_refused():
    frames = pytest.importorskip("dask.dataframe")
    with pytest.raises(gf.GramfitError, match="can't take a Dask frame"):
        gf.lm("y ~ lag(x)", frames.from_dict({"x": [1, 2, 3], "y": [1, 3, 2]}, npartitions=2))
