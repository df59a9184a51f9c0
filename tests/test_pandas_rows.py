"""pandas in, pandas out; index levels as columns; residuals; and levels that the fit didn't see."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_index_equal

import gramfit as gf


@pytest.fixture
def frame():
    """Filtered and shuffled, so that a row's label is not its position."""
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(
        {
            "x": rng.normal(size=60),
            "y": rng.normal(size=60),
            "w": rng.uniform(1, 2, 60),
            "firm": list("abc") * 20,
            "year": np.repeat(np.arange(2000, 2020), 3),
        }
    )
    return whole[whole.x > -1].sample(frac=1, random_state=1)


def line_residuals(frame):
    return frame.y - np.polyval(np.polyfit(frame.x, frame.y, 1), frame.x)


TABLES = {
    "diagnostics": lambda rows: gf.lm("y ~ x", rows).diagnostics(rows),
    "intervals": lambda rows: gf.lm("y ~ x", rows).predict_interval(rows),
    "array diagnostics": lambda r: gf.fit(r[["x"]], r["y"]).diagnostics(r[["x"]], r["y"]),
    "array intervals": lambda r: gf.fit(r["x"], r["y"]).predict_interval(r["x"]),
    "rolling": lambda rows: gf.lm_rolling("y ~ x", rows, 5, on="year", by="firm"),
}


@pytest.mark.parametrize("labels", ["numbers", "repeated", "nested"])
@pytest.mark.parametrize("name", TABLES)
def test_a_table_of_rows_keeps_their_index(name, labels, frame):
    if labels != "numbers":
        frame.index = ["r"] * len(frame) if labels == "repeated" else [frame.index, -frame.index]
    plain = TABLES[name](pl.from_pandas(frame))
    assert isinstance(plain, pl.DataFrame)
    expected = plain.to_pandas().set_axis(frame.index)
    assert_frame_equal(TABLES[name](frame), expected, check_dtype=False)


def test_a_column_can_be_assigned_back_and_changed(frame):
    table = gf.lm("y ~ x", frame).diagnostics(frame)
    assert_allclose(frame.assign(e=table["residual"]).e, line_residuals(frame))
    table.iloc[0, 0] = 7
    assert table["fitted"].iloc[0] == 7


def test_the_response_alone_can_give_the_index(frame):
    X = frame[["x"]].to_numpy()
    assert_index_equal(gf.fit(X, frame.y).diagnostics(X, frame.y).index, frame.index)


@pytest.mark.parametrize("columns", [["x"], ["x", "w"]])
def test_one_row_as_a_series_keeps_its_label(columns, frame):
    label = frame.index[3]
    for model in gf.lm("y ~ " + "+".join(columns), frame), gf.fit(frame[columns], frame.y):
        found = model.predict_interval(frame.loc[label, columns].rename(label))
        assert_frame_equal(found, model.predict_interval(frame.loc[[label]]))


def test_a_series_of_one_value_may_be_a_row_or_a_column(frame):
    row, column = pd.Series({"x": 1.0}, name="loft"), pd.Series({"loft": 1.0})
    assert list(gf.lm("y ~ x", frame).predict_interval(row).index) == ["loft"]
    for new in row, column:
        assert list(gf.fit(frame[["x"]], frame.y).predict_interval(new).index) == ["loft"]


def test_windows_keep_the_zone_of_their_times(frame):
    frame["t"] = pd.date_range("2024-03-01", periods=len(frame), tz="Europe/Berlin")
    assert gf.lm_rolling("y ~ x", frame, "9d", on="t")["t"].tolist() == frame["t"].tolist()


def test_index_levels_are_columns_by_name(frame):
    panel = frame.set_index(["firm", "year"])
    for formula in "y ~ x + year + firm", "y ~ log(year)":
        models = [gf.lm(formula, d, cluster="year", where="year > 2001") for d in (panel, frame)]
        assert_allclose(models[0].std_error, models[1].std_error)
        assert_allclose(models[0].predict(panel), models[1].predict(frame))
    assert gf.lm_by("y ~ x", panel, "firm").equals(gf.lm_by("y ~ x", frame, "firm"))


def test_the_dot_takes_no_index_level(frame):
    panel = frame.set_index(["firm", "year"])
    assert gf.lm("y ~ .", panel).names == ["(Intercept)", "x", "w"]
    assert gf.lm("y ~ . + log(year)", panel).names == ["(Intercept)", "x", "w", "log(year)"]
    assert gf.lm("y ~ .", panel, where="year > 2001").names == ["(Intercept)", "x", "w"]


def test_a_column_hides_a_level_of_its_name(frame):
    assert_allclose(gf.lm("y ~ x", frame.rename_axis("x")).coef, gf.lm("y ~ x", frame).coef)


def test_windows_do_not_repeat_keys_that_are_in_the_index(frame):
    found = gf.lm_rolling("y ~ year", frame.set_index(["firm", "year"]), 5, on="year", by="firm")
    expected = gf.lm_rolling("y ~ year", frame, 5, on="year", by="firm")
    assert list(found.columns) == ["(Intercept)", "year"]
    assert_allclose(found, expected[found.columns])


def test_residuals_of_fitted_rows_from_frames_arrays_and_files(frame, tmp_path):
    expected = line_residuals(frame)
    frame.to_csv(path := tmp_path / "rows.csv", sep="|")
    assert_allclose(gf.lm("y ~ x", frame).residuals(frame), expected)
    assert_allclose(gf.lm("y ~ x", frame).residuals(path, separator="|"), expected)
    assert_allclose(gf.fit(frame.x, frame.y).residuals(frame.x, frame.y), expected)


def test_residuals_need_no_weights_or_clusters_and_ignore_where(frame):
    model = gf.lm("exp(y) ~ x", frame, "w", cluster="year", where="x > 0")
    found = model.residuals({"x": [-1, 2, None, 1], "y": [0, 1, 2, None]})
    a, b = model.coef
    assert_allclose(found, [1 - a + b, np.e - a - 2 * b, np.nan, np.nan])
    assert np.isnan(model.residuals({"x": [None], "y": [1]})).all()
    with pytest.raises(gf.GramfitError, match="no column 'y'"):
        model.residuals({"x": [1]})


def test_residuals_keep_their_digits_beside_a_large_response():
    rows = {"x": [0, 1, 2], "y": [1e15, 1e15 + 1, 1e15]}
    assert_allclose(gf.lm("y ~ x", rows).residuals(rows), [-1 / 3, 2 / 3, -1 / 3], rtol=1e-14)


def test_an_unseen_level_can_cost_its_row_alone(frame):
    model, new = gf.lm("y ~ firm", frame), {"firm": ["b", "z", "a"]}
    means = frame.groupby("firm").y.mean()
    assert_allclose(model.predict(new, unseen="missing"), [means["b"], np.nan, means["a"]])
    table = model.predict_interval(new, unseen="missing")
    assert table.row(1) == (None, None, None)
    assert table[[0, 2]].equals(model.predict_interval({"firm": ["b", "a"]}))
    with pytest.raises(gf.GramfitError, match="unseen='missing'"):
        model.predict(new)
    with pytest.raises(gf.GramfitError, match="unseen must be"):
        model.predict(new, unseen="skip")
