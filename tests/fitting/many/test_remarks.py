"""Groups and windows say what a single fit says, and refuse what it refuses."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from oracle import X, Y, digits, exact_fit

import gramfit as gf
from gramfit.cli import main


def table(**columns):
    rng = np.random.default_rng(0)
    a, b, c, y = rng.normal(size=(4, 40))
    return pl.DataFrame({"a": a, "b": b, "c": c, "y": y, "g": [0] * 40}).with_columns(**columns)


def note_of(formula, data):
    return gf.lm_by(formula, data, "g")["note"][0]


MANY = [lambda f, data: gf.lm_by(f, data, "g"), lambda f, data: gf.lm_rolling(f, data, 5)]


@pytest.fixture
def percentages(tmp_path):
    path = tmp_path / "rates.csv"
    path.write_text("x,y,g\n" + "".join(f"{x}%,{y},a\n" for x, y in zip(X, Y, strict=True)))
    return str(path)


@pytest.mark.parametrize("many", MANY)
def test_notes_on_reading_and_on_the_formula_are_warnings(many, percentages):
    with pytest.warns(gf.GramfitWarning, match="percent"):
        many("y ~ x", percentages)
    with pytest.warns(gf.GramfitWarning, match="removes no term"):
        many("y ~ a - b", table())


@pytest.mark.parametrize("flags", [["--by", "g"], ["--window", "4"]])
def test_the_command_line_shows_them(flags, percentages):
    done = CliRunner().invoke(main, ["fit", "y ~ x", percentages, "--format", "csv", *flags])
    assert "percent" in done.stderr and "percent" not in done.stdout


def test_clean_data_gets_no_remark():
    data = table(day=pl.int_range(40).cast(pl.Date))
    assert note_of("y ~ .", data) is None
    assert gf.lm_rolling("y ~ .", data, 20, by="g")["day"].null_count() == 19


def test_windows_count_their_incomplete_rows():
    with pytest.warns(gf.GramfitWarning, match=r"Left out 2 rows with missing values \(2 in a\)"):
        gf.lm_rolling("y ~ a", table(a=pl.col("a").shift(2)), 10)


def test_a_nearly_redundant_column_is_named_with_its_partners():
    data = table(d=pl.col("a") - pl.col("c") + 1e-7 * pl.col("y").reverse())
    words = "'d' is nearly a combination of 'a' and 'c'"
    assert words in note_of("y ~ a + b + c + d", data)
    with pytest.warns(gf.GramfitWarning, match=f"21 windows.*{words}"):
        gf.lm_rolling("y ~ a + b + c + d", data, 20)


def test_coefficients_that_depend_on_what_was_dropped_are_named():
    data, words = table(d=pl.col("a") + pl.col("c")), "The value of 'a' and 'c' depends on which"
    assert words in note_of("y ~ a + b + c + d", data)
    assert "of '(Intercept)' and 'b' depends" in note_of("y ~ a + b + I(b + 3)", data)
    assert "depends" not in note_of("y ~ a + g", data)
    with pytest.warns(gf.GramfitWarning, match=words):
        gf.lm_rolling("y ~ a + b + c + d", data, 20)


def test_weights_too_light_for_one_fit_are_too_light_for_a_window_or_a_group():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 5000))
    w = 2 ** ((np.arange(5000) - 4999) / 5)
    data = pl.DataFrame({"x": x, "y": y, "w": w, "g": np.arange(5000) // 2500})
    first = int(np.argmax(np.cumsum(w) >= 1e-100))
    with pytest.warns(gf.GramfitWarning, match=f"No fit for {first - 1:,} windows.*Scale them up"):
        slopes = gf.lm_rolling("y ~ x", data, "expanding", "w")["x"]
    assert slopes.is_null().to_list() == [row < first for row in range(5000)]
    for stop in (first + 1, 4000):
        assert digits(slopes[stop - 1], exact_fit(x[:stop], y[:stop], w[:stop]).coef[1]) >= 14
    with pytest.raises(gf.GramfitError, match="Scale them up"):
        gf.lm("y ~ x", data[:first], "w")
    groups = gf.lm_by("y ~ x", data, "g", "w")
    assert groups["estimate"].is_null().to_list() == [True, True, False, False]
    assert "Scale them up" in groups["note"][0]


@pytest.mark.parametrize(("formula", "name"), [("y ~ t", "Column 't'"), ("t ~ a", "The response")])
def test_long_integers_that_rounding_would_blur_are_refused(formula, name):
    data, words = table(t=1_700_000_000_000_000_001 + 1000 * pl.int_range(40)), f"{name} has integ"
    with pytest.raises(gf.GramfitError, match=words):
        gf.lm(formula, data)
    assert words in note_of(formula, data)
    with pytest.warns(gf.GramfitWarning, match=f"No fit for 31 windows. {words}"):
        assert gf.lm_rolling(formula, data, 10).null_count().row(0) == (40, 40)


def test_the_advice_on_long_integers_gives_the_exact_fit():
    data = {"t": 1_700_000_000_000_000_000 + X.astype(np.int64), "y": Y}
    assert gf.lm("y ~ I(t - 1700000000000000000)", data).coef.tolist() == [0.5, 1.5]


@pytest.mark.parametrize(("start", "step", "right"), [(0, 10**9, 14), (1, 10**13 + 7, 11)])
def test_long_integers_that_float64_holds_or_that_lie_far_apart_are_fitted(start, step, right):
    t = 1_700_000_000_000_000_000 + start + step * X.astype(np.int64)
    assert digits(gf.fit(t, Y).coef[1], 1.5 / step) >= right
    assert note_of("y ~ t", {"t": t, "y": Y, "g": [0] * 5}) is None
