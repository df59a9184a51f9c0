"""Statistics, forecasts and half-lives of windows, against separate fits to their rows."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from oracle import digits, exact_fit

import gramfit as gf
from gramfit.cli.fit import fit
from gramfit.data import table as tables
from gramfit.fitting.many.windows import sliding

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")
HOUR = 3_600_000


def sample(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    x, hours = rng.normal(size=rows), np.cumsum(rng.integers(0, 20, rows))
    frame = pl.DataFrame(
        {
            "g": rng.choice(["a", "b"], rows),
            "when": pl.Series(1_700_000_000_000 + hours * HOUR).cast(pl.Datetime("ms")),
            "t": 1.7e9 + 3600.0 * hours,
            "x": np.where(rng.random(rows) < 0.1, np.nan, x),
            "w": rng.integers(0, 6, rows) * 1.0,
            "y": np.where(rng.random(rows) < 0.1, np.nan, 2 * x + rng.normal(size=rows)),
        }
    )
    return frame.fill_nan(None)


def assert_close(found, expected, floor=0.0):
    np.testing.assert_allclose(np.array(found, float), expected, 1e-12, floor)


def assert_equals_lm(row, formula, rows, following=None, **options):
    """`following` is the next row given, and the forecast that the table has for it."""
    model = gf.lm(formula, rows, weights="w", **options)
    assert_close([row[name] for name in model.names], model.coef)
    assert_close([row[f"{name}_std_error"] for name in model.names], model.std_error)
    assert_close(
        [row["n"], row["r_squared"], row["sigma"]], [model.n, model.r_squared, model.sigma]
    )
    assert_close([row["fit"]], model.predict(rows[-1]), 1e-14)
    assert_close([row["residual"]], model.residuals(rows[-1]), 1e-14)
    if following:
        assert_close([following[1]], model.predict(following[0]), 1e-14)


@pytest.mark.parametrize("halflife", [None, 4.5, "2d"])
@pytest.mark.parametrize(
    ("window", "formula", "kind"),
    [
        (14, "y ~ x + t", "precision"),
        ("12d", "y ~ 0 + x + offset(x^2)", "precision"),
        ("expanding", "y ~ x", "frequency"),
    ],
)
def test_statistics_and_half_lives_equal_separate_fits(window, formula, kind, halflife):
    data = sample().sample(fraction=1, shuffle=True, seed=1).with_row_index()
    options = {"on": "when", "by": "g", "min_rows": 6, "std_errors": True, "statistics": True}
    found = gf.lm_rolling(
        formula, data, window, "w", weight_kind=kind, halflife=halflife, **options
    )
    checked = 0
    for _, series in data.sort("when", "index").group_by("g"):
        forecasts = found["forecast"].gather(series["index"])
        assert forecasts[0] is None
        for i, (index, when) in enumerate(series.select("index", "when").rows()):
            rows = series[: i + 1].tail(14 if window == 14 else i + 1)
            if window == "12d":
                rows = rows.filter(pl.col("when") > when - timedelta(days=12))
            is_last = i + 1 == series.height
            if rows.drop_nulls().filter(pl.col("w") > 0).height < 6:
                assert set(found.row(index)[2:-1]) == {None}
                assert is_last or forecasts[i + 1] is None
                continue
            if halflife:
                ages = np.arange(rows.height)[::-1] / 4.5
                if halflife == "2d":
                    ages = (rows["t"][-1] - rows["t"].to_numpy()) / (48 * 3600)
                rows = rows.with_columns(w=rows["w"] * 0.5**ages)
            following = None if is_last else (series[i + 1], forecasts[i + 1])
            row = found.row(index, named=True)
            assert_equals_lm(row, formula, rows, following, weight_kind=kind)
            checked += 1
    assert checked > 25


@pytest.mark.parametrize(("window", "halflife"), [("expanding", 3), (5000, 700.3), (200, 0.9)])
def test_a_half_life_neither_drifts_nor_overflows(window, halflife):
    rng, rows = np.random.default_rng(1), 200_000
    t, x = 1e9 + np.arange(rows), rng.normal(size=rows)
    data = pl.DataFrame({"t": t, "x": x, "y": 0.5 * t + x + rng.normal(size=rows)})
    found = gf.lm_rolling(
        "y ~ t + x", data, window, halflife=halflife, std_errors=True, statistics=True
    )
    assert found["x"][5000:].is_finite().all(ignore_nulls=False)
    for i in (5000, 123_456, rows - 1):
        some = data[: i + 1].tail(rows if window == "expanding" else window)
        some = some.with_columns(w=0.5 ** (np.arange(some.height)[::-1] / halflife))
        assert_equals_lm(found.row(i, named=True), "y ~ t + x", some)


@pytest.mark.parametrize("halflife", [None, 7, "3d"])
@pytest.mark.parametrize("window", [20, "9d", "expanding"])
def test_no_row_sees_a_later_one(window, halflife):
    data = sample(120)
    later = sample(120, seed=5).with_columns(data["when"], y=pl.col("y") * 1e30)
    options = {"on": "when", "by": "g", "halflife": halflife, "statistics": True}
    found, changed, unknown = (
        gf.lm_rolling("y ~ x", rows, window, "w", **options)
        for rows in (
            data,
            pl.concat([data[:80], later[80:]]),
            data.with_columns(data["y"].clone().scatter(range(80, 120), None)),
        )
    )
    assert found[:80].equals(changed[:80]) and not found[80:].equals(changed[80:])
    assert found["forecast"][:81].equals(unknown["forecast"][:81])  # nor a forecast its own y


def test_a_forecast_is_null_where_the_window_cannot_estimate_it():
    data = {"x": [3, 3, 3, 3, 5, 6], "y": [1.0, 2, 3, 7, 9, None]}
    found = gf.lm_rolling("y ~ x", data, 3, statistics=True)
    assert found["forecast"].to_list() == [None, None, None, 2, None, 11]
    assert found["residual"].to_list() == pytest.approx([None, None, 1, 3, 0, None], abs=1e-30)
    assert found["n"].to_list() == [None, None, 3, 3, 3, 2]


def test_a_level_that_the_window_lacks_has_no_forecast():
    data = {"f": [*"bcbcbacd"], "y": [1.0, 2, 3, 6, 5, 0, 7, None]}
    found = gf.lm_rolling("y ~ f", data, 4, statistics=True)
    assert found["forecast"].to_list() == [None, None, None, None, 2, None, 6, None]


def test_rows_outside_where_are_not_predicted():
    data = {"x": [1, 2, -1, 4, 8], "y": [0.0, 1, 9, 2, 4]}
    found = gf.lm_rolling("y ~ log2(x)", data, "expanding", where="x > 0", statistics=True)
    assert found["forecast"].to_list() == [None, None, None, 2, 3]
    assert found["fit"].to_list()[:4] == [None, 1, None, 2]


def shares(rows):
    rng = np.random.default_rng(2)
    x = np.column_stack([rng.dirichlet([2, 3, 4], rows).round(8), 1e6 + rng.normal(size=rows)])
    return x, x @ [1, 2, 3, 4] + rng.normal(size=rows)


@pytest.mark.parametrize("window", [30, 150, "expanding"])
def test_nearly_singular_windows_keep_their_digits(window):
    x, y = shares(500)
    data = pl.DataFrame(x).with_columns(y=y)
    found = gf.lm_rolling("y ~ .", data, window, std_errors=True, statistics=True)
    for i in (160, 333, 498):
        rows = slice(0 if window == "expanding" else i + 1 - window, i + 1)
        exact = exact_fit(x[rows], y[rows])
        assert digits(found.row(i)[:5], exact.coef) >= 15
        assert digits(found.row(i)[5:10], exact.std_error) >= 13
        following = data[i + 1], found["forecast"][i + 1]
        assert_equals_lm(
            found.row(i, named=True), "y ~ . - w", data[rows].with_columns(w=1), following
        )


@pytest.mark.parametrize("spike", [1, 1e12])
def test_hard_windows_with_half_lives_aliased_columns_and_spikes(spike):
    x, y = shares(600)
    y[50] *= spike
    data = pl.DataFrame(x, [*"abcd"]).with_columns(y=y, e=2 * x[:, 0])
    formula = "y ~ a + e + b + c + d"
    found = gf.lm_rolling(formula, data, 200, halflife=64, std_errors=True, statistics=True)
    for i in (199, 249, 250, 251, 420, 599):
        rows = data[i - 199 : i + 1].with_columns(w=0.5 ** (np.arange(200)[::-1] / 64))
        assert_equals_lm(found.row(i, named=True), formula, rows)


@pytest.mark.parametrize("case", ["cubic", "stopped", "spike", "units"])
def test_short_half_lives_keep_every_digit(case):
    rng = np.random.default_rng(7)
    t, (x, z, y) = 10_000.0 + np.arange(300), rng.normal(size=(3, 300))
    X = {
        "cubic": np.column_stack([t, t**2, t**3]),
        "stopped": np.column_stack([np.where(t < 10_050, np.round(9 * x), 3), z]),
        "spike": np.column_stack([x, z]),
        "units": np.column_stack([x * np.where(t < 10_100, 1e-40, 1e40), z * 1e-200]),
    }[case]
    y[0] = 1e30 if case == "spike" else y[0]
    data = pl.DataFrame(X).with_columns(y=y)
    options = {"halflife": 1, "min_rows": 1}  # so that sums are measured from the first row
    plain = gf.lm_rolling("y ~ .", data, "expanding", **options)
    found = gf.lm_rolling("y ~ .", data, "expanding", std_errors=True, **options)
    for stop in (60, 101, 250):
        exact = exact_fit(X[:stop], y[:stop], 0.5 ** np.arange(stop)[::-1])
        assert digits(plain.row(stop - 1), exact.coef) >= 14
        assert digits(found.row(stop - 1), [*exact.coef, *exact.std_error]) >= 14


def test_exact_powers_predict_as_lm_does(monkeypatch):
    """The first batch has no row to predict."""
    monkeypatch.setattr(tables, "BATCH_ROWS", 10)
    t = 1990.1 + np.arange(50) / 3
    data, formula = pl.DataFrame({"t": t, "y": np.sin(t)}), "y ~ poly(t, 4, raw = TRUE)"
    found = gf.lm_rolling(formula, data, 20, where="t > 1994", min_rows=9, statistics=True)
    model = gf.lm(formula, data[29:49])
    assert_close(found.row(48)[:5], model.coef)
    assert_close([found["fit"][48], found["forecast"][49]], model.predict(data[48:]))


def test_a_zero_slope_is_zero_without_errors_too():
    x, z = np.random.default_rng(8).integers(0, 99, (2, 40))
    found = gf.lm_rolling("y ~ x + z", {"x": x, "z": z / 7, "y": 3 * x + 1}, 10)
    assert found[9:].unique().rows() == [(1, 3, 0)]


def test_long_perfect_fits_are_exact():
    x = np.random.default_rng(4).integers(-50, 50, (400, 3))
    data = pl.DataFrame(x, [*"abc"]).with_columns(y=3 * pl.col("a") - pl.col("c"))
    found = gf.lm_rolling("y ~ a + b + c", data, "expanding", statistics=True)[10:]
    assert found.select("(Intercept)", "a", "b", "c", "sigma", "residual").unique().rows() == [
        (0, 3, 0, -1, 0, 0)
    ]


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ 0 + ."])
def test_lanes_give_the_bits_of_the_careful_solver(formula, monkeypatch):
    rng = np.random.default_rng(6)
    x = rng.normal(size=(150, 11)) + 100 * np.arange(11)
    x[40:80, 3] = 7.0
    data = pl.DataFrame(x).with_columns(y=rng.normal(size=150))
    options = {"std_errors": True, "statistics": True}
    in_lanes, kernel = gf.lm_rolling(formula, data, 25, **options), sliding.kernels.solve_windows

    def carefully(*arguments):
        """A window that leaves out a column takes the careful way. This one is in the padding."""
        left_out = np.zeros((len(arguments[2][0]), 13), bool)
        left_out[:, -1] = True
        kernel(*arguments[:8], left_out, *arguments[9:])

    monkeypatch.setattr(sliding.kernels, "solve_windows", carefully)
    assert gf.lm_rolling(formula, data, 25, **options).equals(in_lanes)


def test_a_half_life_on_dates():
    data = {"on": [date(2024, 1, day) for day in (1, 2, 4)], "y": [8.0, 2, 5]}
    for halflife in ("1d", "24H", timedelta(days=1), np.timedelta64(1, "D")):
        found = gf.lm_rolling("y ~ 1", data, "expanding", on="on", halflife=halflife)
        assert found["(Intercept)"].to_list() == [8, 4, 6.5 / 1.375]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"halflife": 0}, "halflife must be"),
        ({"halflife": float("nan")}, "halflife must be"),
        ({"halflife": True}, "halflife must be"),
        ({"halflife": "soon"}, "halflife must be"),
        ({"halflife": "3d"}, "needs `on`"),
        ({"halflife": "3d", "on": "t"}, "halflife of time needs dates"),
        ({"halflife": "1mo", "on": "when"}, "no fixed length"),
        ({"halflife": "5us", "on": "when"}, "too fine"),
        ({"statistics": "yes"}, "statistics"),
        ({"statistics": True}, r"write I\(n\)"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm_rolling("y ~ n", sample().rename({"x": "n"}), 9, **options)


@pytest.mark.parametrize(("typed", "halflife"), [("7.5", 7.5), ("3d", "3d")])
def test_the_command_line_gives_the_same_table(typed, halflife, tmp_path):
    sample().write_parquet(path := tmp_path / "rows.parquet")
    flags = f"--window 20 --on when --statistics --halflife {typed} --format csv".split()
    result = CliRunner().invoke(fit, ["y ~ x", str(path), *flags])
    expected = gf.lm_rolling("y ~ x", path, 20, on="when", statistics=True, halflife=halflife)
    assert pl.read_csv(result.stdout_bytes).drop("when").equals(expected.drop("when"))
