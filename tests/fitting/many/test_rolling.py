"""Each window's fit equals a separate fit to its rows."""

import warnings
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from oracle import X, Y, conditioned, digits, exact_fit
from polars.testing import assert_frame_equal

import gramfit as gf
from gramfit.core import threads
from gramfit.data import table as tables
from gramfit.fitting.many.windows import sliding

pytestmark = pytest.mark.filterwarnings("ignore:Left out .* missing", "ignore:.*nearly")


def sample(rows=90, seed=0):
    rng = np.random.default_rng(seed)
    x, t = rng.normal(size=rows), 1.7e9 + np.cumsum(rng.integers(0, 9, rows)) * 3600.0
    frame = pl.DataFrame(
        {
            "g": rng.choice(["a", "b"], rows),
            "when": pl.Series(t.astype(int) * 1000).cast(pl.Datetime("ms")),
            "t": t,
            "x": x,
            "f": rng.choice(["p", "q", "r"], rows),
            "w": rng.integers(0, 4, rows) * 10.0 ** rng.integers(-3, 4, rows),
            "count": rng.integers(0, 4, rows),
            "y": 2 * x + 1e-5 * (t - 1.7e9) + rng.normal(size=rows),
        }
    )
    return frame.with_columns(frame["x"].set(pl.Series(rng.random(rows) < 0.15), None))


def assert_equals_lm(row, formula, rows, **options):
    with warnings.catch_warnings(action="ignore"):
        model = gf.lm(formula, rows, **options)
    for suffix, expected in (("", model.coef), ("_std_error", model.std_error)):
        found = np.array([row[name + suffix] for name in model.names], float)
        np.testing.assert_allclose(found, expected, 1e-13)


@pytest.mark.parametrize(
    "formula", ["y ~ t + x", "y ~ 0 + x + t", "y ~ poly(x, 7, raw = TRUE) + t"]
)
@pytest.mark.parametrize(
    ("window", "options"),
    [
        (30, {}),
        (30, {"weights": "w", "where": "f != 'p' | count > 0"}),
        ("expanding", {"weights": "count", "weight_kind": "frequency"}),
    ],
)
def test_windows_equal_separate_fits(formula, window, options):
    data = sample()
    found = gf.lm_rolling(formula, data, window, std_errors=True, **options)
    assert found.height == data.height
    assert found["t"][:29].is_null().all() == (window == 30)
    for i in range(29, data.height):
        rows = data[i - 29 if window == 30 else 0 : i + 1]
        assert_equals_lm(found.row(i, named=True), formula, rows, **options)


@pytest.mark.parametrize("window", [12, "3d", "72H", timedelta(days=3), "expanding"])
def test_windows_within_groups_follow_time_and_keep_the_rows_order(window):
    data = sample().sample(fraction=1, shuffle=True, seed=1).with_row_index()
    found = gf.lm_rolling("y ~ x", data, window, on="when", by="g", min_rows=4, std_errors=True)
    assert found.columns[:4] == ["g", "when", "(Intercept)", "x"]
    assert found["when"].equals(data["when"])
    for _, series in data.sort("when", "index").group_by("g"):
        for i, (index, when) in enumerate(series.select("index", "when").rows()):
            rows = series[: i + 1]
            if window == 12:
                rows = rows.tail(12)
            elif window != "expanding":
                rows = rows.filter(pl.col("when") > when - timedelta(days=3))
            if rows["x"].count() < 4:
                assert found["x"][index] is None
            else:
                assert_equals_lm(found.row(index, named=True), "y ~ x", rows)


def test_window_edges():
    assert gf.lm_rolling("y ~ x", {"x": X, "y": Y}, 2)["x"].to_list() == [None, -1, 4, -1, 4]


def test_a_month_is_a_calendar_month():
    days = [datetime(2023, 2, 28, 12), datetime(2023, 3, 30, 23), datetime(2023, 3, 31, 1)]
    found = gf.lm_rolling("y ~ 1", {"on": days, "y": [1, 3, 8]}, "1mo", on="on")
    assert found["(Intercept)"].to_list() == [1, 3, 4]


def test_rows_without_a_time_are_in_no_window():
    days = [date(2024, 1, 1), None, date(2024, 1, 2), date(2024, 1, 3)]
    found = gf.lm_rolling("y ~ 1", {"on": days, "y": [1, 100, 3, 9]}, "36h", on="on")
    assert found["(Intercept)"].to_list() == [1, None, 2, 6]


@pytest.mark.parametrize("spike", [1e15, 1e200])
@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("at", [19, 25])
def test_a_spike_leaves_no_trace_and_reaches_no_earlier_row(spike, column, at):
    data = sample().drop_nulls()
    spiked = data.with_columns(data[column].clone().scatter(at, spike))
    clean, found = (gf.lm_rolling("y ~ x + t", d, 10, std_errors=True) for d in (data, spiked))
    assert found[:at].equals(clean[:at])
    assert found[at + 10 :].equals(clean[at + 10 :])
    for i in range(at, at + 10):
        assert_equals_lm(found.row(i, named=True), "y ~ x + t", spiked[i - 9 : i + 1])


@pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")
@pytest.mark.parametrize("formula", ["y ~ x + f", "y ~ 0 + f + x", "y ~ x * f", "y ~ f * g"])
@pytest.mark.parametrize("level", ["a", "z"])  # a new reference, and a new last level
def test_a_later_level_changes_no_earlier_row(formula, level):
    early = sample(30)
    both = pl.concat([early, sample(9, seed=1).with_columns(f=pl.lit(level))])
    before, after = (
        gf.lm_rolling(formula, rows, "expanding", statistics=True) for rows in (early, both)
    )
    assert_frame_equal(after[:30].select(before.columns), before, rel_tol=1e-14, abs_tol=1e-14)
    assert after[:30].drop(before.columns).count().sum_horizontal().item() == 0


def dated(days, **columns):
    y = np.random.default_rng(0).normal(size=len(days))
    return pl.DataFrame({"day": pl.Series(days).cast(pl.Date), "y": y, **columns})


@pytest.mark.parametrize("window", [4, "expanding"])
def test_a_step_that_only_later_rows_show_is_refused(window):
    data = dated([0, 7, 14, 21, 28, 29, 30, 31, 32])
    assert gf.lm_rolling("y ~ lag(y)", data[:5], window, on="day")["lag(y)"].count()
    with pytest.raises(gf.GramfitError, match="first 5 times .* depend on later rows"):
        gf.lm_rolling("y ~ lag(y)", data, window, on="day")


@pytest.mark.parametrize(("days", "window"), [([1, 4], "expanding"), ([0, 2, 4], 4)])
def test_first_dates_that_are_too_few_for_a_fit_may_be_further_apart(days, window):
    data = dated([*days, 5, 6, 7, 8, 11, 12])
    by_number = data.with_columns(pl.col("day").cast(int))
    found, expected = (gf.lm_rolling("y ~ lag(y)", d, window, on="day") for d in (data, by_number))
    assert found["lag(y)"].count() and found["lag(y)"].equals(expected["lag(y)"])


def test_a_later_group_with_a_finer_step_changes_no_earlier_row():
    data = dated([0, 7, 14, 21, 28, 29, 30, 31, 32], g=[*"aaaaa", *"bbbb"])
    found, *alone = (
        gf.lm_rolling("y ~ lag(y)", rows, 3, on="day", by="g")
        for rows in (data, data[:5], data[5:])
    )
    assert found["lag(y)"].count() == 5 and found.equals(pl.concat(alone))


@pytest.mark.parametrize("on", [None, "day"])
def test_lags_and_windows_must_go_the_same_way(on):
    data = dated(range(8), t=[1, 2, 1, 3, 2, 3, 4, 5], g=[*"aababbbb"])
    found = gf.lm_rolling("y ~ lag(y)", data, "expanding", on=on, time="t", unit="g")
    assert found.columns == [*[on] * bool(on), "(Intercept)", "lag(y)"]
    assert found["lag(y)"].count() == 5
    with pytest.raises(gf.GramfitError, match="would see later ones. Give on='t'"):
        gf.lm_rolling("y ~ lag(y)", data.with_columns(-pl.col("t")), 4, on=on, time="t", unit="g")


def test_batches_ranges_and_a_short_stack_change_nothing(monkeypatch):
    data = sample(400)
    expected = [gf.lm_rolling("y ~ x + t", data, w).to_numpy() for w in (50, "expanding")]
    monkeypatch.setattr(tables, "BATCH_ROWS", 70)
    monkeypatch.setattr(sliding, "_STACK_BYTES", 1)
    monkeypatch.setattr(threads, "_LEAST_WORK", 1000)
    for window, whole in zip((50, "expanding"), expected, strict=True):
        np.testing.assert_allclose(
            gf.lm_rolling("y ~ x + t", data, window).to_numpy(), whole, 1e-15
        )


def test_a_window_without_the_reference_level_warns_and_has_lm_s_estimates():
    data = sample()
    data = data.with_columns(f=pl.Series(["q", "r"] * 15).append(data["f"][30:]))
    with pytest.warns(gf.GramfitWarning, match="lacks its reference level 'p', so 'q' stands in"):
        found = gf.lm_rolling("y ~ x + f", data, 20, std_errors=True)
    for i in range(19, data.height):
        assert_equals_lm(found.row(i, named=True), "y ~ x + f", data[i - 19 : i + 1])


@pytest.mark.parametrize(("condition", "noise"), [(1e10, 1), (1e10, 0), (10, 0), (10, 1e-12)])
@pytest.mark.parametrize("window", [20, "expanding"])
def test_hard_windows_have_every_digit(condition, noise, window):
    rng = np.random.default_rng(3)
    x = conditioned(rng, 45, 3, condition)
    y = x @ [1, 2, 3] + 5 + noise * rng.normal(size=45)
    found = gf.lm_rolling("y ~ .", pl.DataFrame(x).with_columns(y=y), window, std_errors=True)
    for i in range(19, 45):
        rows = slice(i - 19 if window == 20 else 0, i + 1)
        exact = exact_fit(x[rows], y[rows])
        assert digits(found.row(i)[:4], exact.coef) >= 14
        assert digits(found.row(i)[4:], exact.std_error) >= 11


@pytest.mark.parametrize("power", [160, 300])
def test_a_slope_that_only_very_light_rows_settle(power):
    x, z = np.r_[np.zeros(8), 1, 2, 5], np.arange(11.0) % 4
    data = {"x": x, "z": z, "y": 1e6 + 3 * z + x / 4, "w": np.where(x == 0, 1, 2.0**-power)}
    found = gf.lm_rolling("y ~ z + x", data, "expanding", weights="w")
    assert found.row(-1) == pytest.approx([1e6, 3, 0.25], rel=1e-14)


@pytest.mark.parametrize("formula", ["y ~ z + x", "y ~ x + z"])
@pytest.mark.parametrize("weight", [1e-100, 1e-150, 1e-200])
def test_heavy_rows_move_a_slope_that_light_rows_settle(weight, formula):
    x, z, y = np.random.default_rng(0).normal(size=(3, 26))
    w = np.where(np.arange(26) < 6, weight, 1.0)
    data = {"x": x, "z": z * (w < 1), "y": y, "w": w}
    found = gf.lm_rolling(formula, data, "expanding", weights="w", min_rows=7)
    found = found.select("(Intercept)", "z", "x").row(-1)
    # In the limit the heavy rows settle the rest, and the light ones fit what that leaves.
    slope, intercept = np.polyfit(x[6:], y[6:], 1)
    left = (y - intercept - slope * x)[:6]
    assert found == pytest.approx([intercept, left @ z[:6] / (z[:6] @ z[:6]), slope], rel=1e-12)


def test_a_collinear_stretch_is_null_and_then_recovers():
    data = {"x": [1, 2, 3, 3, 3, 3, 5], "y": [1.0, 2, 3, 4, 5, 6, 9]}
    found = gf.lm_rolling("y ~ x", data, 3)
    assert found["x"].to_list() == [None, None, 1, 1.5, None, None, 1.75]
    assert found["(Intercept)"][4:6].to_list() == [4, 5]


def test_the_time_column_can_be_a_predictor():
    found = gf.lm_rolling("y ~ t", {"t": X[::-1], "y": Y[::-1]}, 2, on="t")
    assert found.columns == ["t_key", "(Intercept)", "t"]
    assert found["t"].to_list() == [4, -1, 4, -1, None]


@pytest.mark.parametrize(
    ("formula", "window", "options", "message"),
    [
        ("y ~ scale(x)", 9, {}, "would see later"),
        ("y ~ poly(x, 2)", 9, {}, "would see later"),
        ("y ~ x", 0, {}, "window must be"),
        ("y ~ x", 2.5, {}, "window must be"),
        ("y ~ x", "1M", {"on": "when"}, "window must be"),
        ("y ~ x", "3d", {}, "needs `on`"),
        ("y ~ x", "3d", {"on": "t"}, "needs dates or times"),
        ("y ~ x", "999999y", {"on": "when"}, "too long"),
        ("y ~ x", 9, {"on": "f"}, "order of time"),
        ("y ~ x", 9, {"min_rows": 10}, "can never hold"),
        ("y ~ x + t", 2, {}, "3 coefficients"),
        ("y ~ x", 9, {"where": "t < 0"}, "No rows are left"),
    ],
)
def test_bad_arguments_are_named(formula, window, options, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm_rolling(formula, sample(), window, **options)


@pytest.mark.parametrize("unit", ["D", "h", "ns"])
def test_a_numpy_timedelta_is_a_span(unit):
    span = np.timedelta64(3, "D").astype(f"timedelta64[{unit}]")
    found = gf.lm_rolling("y ~ x", sample(), span, on="when")
    assert found.equals(gf.lm_rolling("y ~ x", sample(), "3d", on="when"))
