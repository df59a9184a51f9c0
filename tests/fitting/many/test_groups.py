"""Each group's fit equals a separate fit to its rows."""

import json
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest
from oracle import X, Y, conditioned, digits, exact_fit

import gramfit as gf
from gramfit.core import threads
from gramfit.data import table as tables
from gramfit.fitting.many import keys
from gramfit.fitting.many.groups import moments, passes, pieces

COLUMNS = ["estimate", "std_error", "t_value", "p_value", "conf_low", "conf_high"]


def sample(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    x, t = rng.normal(size=rows), 1.7e9 + rng.integers(0, 10_000, rows)
    frame = pl.DataFrame(
        {
            "store": rng.choice(["b", "a", "é", "d"], rows),
            "year": rng.integers(2020, 2023, rows),
            "t": t,
            "x": x,
            "f": rng.choice(["p", "q", "r"], rows),
            "w": rng.integers(0, 4, rows) * 10.0 ** rng.integers(-3, 4, rows),
            "count": rng.integers(0, 4, rows),
            "y": 2 * x + 1e-3 * (t - 1.7e9) + rng.normal(size=rows),
        }
    )
    return frame.with_columns(frame["x"].set(pl.Series(rng.random(rows) < 0.1), None))


def assert_equals_separate_fits(found, formula, data, by, **options):
    groups = data.partition_by(by, as_dict=True)
    assert found.select(by).n_unique() == len(groups)
    for key, rows in groups.items():
        own = found.filter(**dict(zip(by, key, strict=True)))
        with warnings.catch_warnings(action="ignore"):
            model = gf.lm(formula, rows, **options)
        expected = model.coefficients()
        assert own.filter(~pl.col("term").is_in(model.names))["estimate"].is_null().all()
        own = own.filter(pl.col("term").is_in(model.names))
        assert own["term"].to_list() == model.names
        for name in COLUMNS:
            tolerance = 1e-13 if name in COLUMNS[:3] else 1e-10  # a tail, and differences
            np.testing.assert_allclose(own[name].to_numpy(), expected[name].to_numpy(), tolerance)
        assert (own["n"][0], own["n_dropped"][0]) == (model.n, model.n_dropped)
        np.testing.assert_allclose(own["r_squared"].to_numpy(), model.r_squared, 1e-13)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ t + x",
        "y ~ 1",
        "y ~ 0 + x + t",
        "y ~ x * f + I(x^2) + log(t) + factor(count)",
        "y ~ 0 + f + f:x",
        "scale(y) ~ poly(x, 2) + center(t) + I(scale(center(t))^2)",
    ],
)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "where": "t > 1700000900"},
        {"weights": "count", "weight_kind": "frequency"},
    ],
)
def test_groups_equal_separate_fits(formula, options):
    data, by = sample(), ["store", "year"]
    assert_equals_separate_fits(
        gf.lm_by(formula, data, by, **options), formula, data, by, **options
    )


def test_groups_come_in_order_with_these_columns():
    found = gf.lm_by("y ~ .", sample().select("y", "x", "store").to_pandas(), by="store")
    assert found.columns == ["store", "term", *COLUMNS, "n_dropped", "n", "r_squared", "note"]
    assert found["store"].to_list() == [*"aabbddéé"]
    assert found["term"].to_list() == ["(Intercept)", "x"] * 4
    assert found["note"].is_null().all()


def test_batches_and_rounds_change_nothing(monkeypatch, tmp_path):
    data, formula = sample(), "y ~ t + x + f"
    data.write_parquet(tmp_path / "a.parquet")
    monkeypatch.setattr(tables, "BATCH_ROWS", 70)
    monkeypatch.setattr(pieces, "_CELLS", 200)
    monkeypatch.setattr(pieces, "_ROWS_EACH", 0)
    monkeypatch.setattr(passes, "MOMENTS_BYTES", 7000)
    for source in (data, tmp_path / "a.parquet"):
        found = gf.lm_by(formula, source, ["year", "store"])
        assert_equals_separate_fits(found, formula, data, ["year", "store"])


def test_one_bad_group_stops_nothing():
    data = {
        "g": [*"PPPPPQQQRRSTTTTTUUU"],
        "x": [*X, 4, 4, 4, 1, 3, None, *X, 1, 2, 4],
        "y": [*Y, 1, 2, 6, 2, 8, 1, *(0.5 + 3 * X), 0.7, 0.7, 0.7],
    }
    slopes = gf.lm_by("y ~ x", data, "g").filter(term="x")
    assert slopes["estimate"].to_list() == [1.5, None, 3, None, 3, 0]
    assert slopes["std_error"].to_list() == [pytest.approx(0.5), None, None, None, 0, 0]
    assert slopes["p_value"].to_list() == [pytest.approx(0.057669, abs=1e-6), *[None] * 5]
    assert slopes["r_squared"].to_list() == [pytest.approx(0.75), 0, 1, None, 1, None]
    assert (slopes["n"].to_list(), slopes["n_dropped"].sum()) == ([5, 3, 2, 0, 5, 3], 1)
    notes = slopes["note"].to_list()
    assert notes[0] is None
    words = ["can't estimate 'x'", "too few rows", "no complete rows", "perfect", "is constant"]
    assert all(word in note for word, note in zip(words, notes[1:], strict=True))


def test_a_group_without_the_reference_level_has_a_note_and_lm_s_estimates():
    data = sample().filter((pl.col("store") != "b") | (pl.col("f") != "p"))
    found = gf.lm_by("y ~ x * f", data, "store")
    assert_equals_separate_fits(found, "y ~ x * f", data, ["store"])
    notes = dict(found.select("store", "note").unique().rows())
    assert notes.pop("b") == "f lacks its reference level 'p', so 'q' stands in."
    assert not any(notes.values())


def test_a_group_too_small_for_its_basis_has_a_note():
    data = {"g": [*"PPPPPQQ"], "x": [*X, 1, 2], "y": [*Y, 1, 2]}
    found = gf.lm_by("y ~ poly(x, 2)", data, "g")
    assert found["estimate"].is_null().to_list() == [False] * 3 + [True] * 3
    assert "needs 3 distinct values" in found["note"][-1]


@pytest.mark.parametrize("condition", [1e2, 1e8, 1e11])
@pytest.mark.parametrize("noise", [1, 1e-12, 0])
def test_hard_groups_have_every_digit(condition, noise):
    rng = np.random.default_rng(3)
    parts = [conditioned(rng, 40, 4, c) for c in (condition, 10, condition)]
    ys = [part @ [1, 2, 3, 4] + 5 + noise * rng.normal(size=40) for part in parts]
    data = pl.DataFrame(np.vstack(parts)).with_columns(y=np.concatenate(ys), g=np.arange(120) // 40)
    found = gf.lm_by("y ~ .", data.sample(fraction=1, shuffle=True, seed=0), "g")
    for g, exact in enumerate(map(exact_fit, parts, ys)):
        assert digits(found.filter(g=g)["estimate"], exact.coef) >= 14
        if condition <= 1e8:  # as for a single fit
            assert digits(found.filter(g=g)["std_error"], exact.std_error) >= 11


def test_each_group_has_units_of_its_own():
    units = np.repeat([1e-150, 1, 1e150], 5)
    found = gf.lm_by("y ~ x", {"g": units, "x": np.tile(X, 3) * units, "y": np.tile(Y, 3)}, "g")
    slopes = found.filter(term="x")
    np.testing.assert_allclose(slopes["estimate"] * slopes["g"], 1.5, 1e-14)
    np.testing.assert_allclose(slopes["std_error"] * slopes["g"], 0.5, 1e-14)


def test_two_hundred_thousand_tiny_groups():
    rng, groups = np.random.default_rng(0), 200_000
    x, y = rng.normal(size=(2, 3, groups))
    data = {"g": np.tile(np.arange(groups), 3), "x": x.ravel(), "y": y.ravel()}
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    slopes = gf.lm_by("y ~ x", data, "g").filter(term="x")["estimate"]
    np.testing.assert_allclose(slopes, (x * y).sum(axis=0) / (x * x).sum(axis=0), 1e-9, 1e-12)


def test_rows_without_a_key_are_reported():
    data = {"g": [1.0] * 5 + [np.nan, None], "x": [*X, 1, 2], "y": [*Y, 1, 2]}
    with pytest.warns(gf.GramfitWarning, match="Left out 2 rows with no value in 'g'"):
        assert gf.lm_by("y ~ x", data, "g")["estimate"].to_list() == [0.5, 1.5]


def test_groups_that_where_excludes_are_absent_and_a_key_keeps_its_values():
    data = {"n": [1] * 5 + [2], "x": [*X, 9], "y": [*Y, 1]}
    found = gf.lm_by("y ~ x", data, "n", where="x < 9")
    assert (found["n_key"].to_list(), found["n"].to_list()) == ([1, 1], [5, 5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "stor"}, "Did you mean 'store'"),
        ({"by": []}, "by needs the name"),
        ({"by": 3}, "by must be the name"),
        ({"by": "store", "method": gf.Ridge(1.0)}, "for a single fit"),
        ({"by": "store", "where": "t < 0"}, "No rows are left"),
        ({"by": "store", "weights": "y"}, "can't be negative"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm_by("y ~ x", sample(), **options)


def test_the_command_line_fits_groups_and_windows(tmp_path):
    pl.DataFrame({"g": ["007"] * 5, "x": X, "y": Y}).write_csv(tmp_path / "a.csv")

    def run(*flags):
        command = [sys.executable, "-m", "gramfit", "fit", "y ~ x", tmp_path / "a.csv", *flags]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    rows = json.loads(run("--by", "g", "--format", "json"))
    assert [(row["g"], row["estimate"]) for row in rows] == [("007", 0.5), ("007", 1.5)]
    assert run("--window", "2").split()[-2:] == ["-11", "4"]


def test_perfect_fits_beside_a_far_column_have_exact_zeros():
    t, a, b = np.random.default_rng(0).integers(-99, 99, (3, 600)).astype(float)
    data = {"g": np.arange(600) // 10, "t": t + 1.7e9, "a": 3 * a, "b": 3 * b, "y": a - 2 * b}
    found = gf.lm_by("y ~ t + a + b", data, "g")
    assert found["estimate"].to_list() == [0, 0, 1 / 3, -2 / 3] * 60
    assert (found["std_error"] == 0).all()


@pytest.mark.parametrize("size", [1e3, 1e6, 1e9])
def test_zero_slopes_of_an_ill_conditioned_perfect_fit(size):
    x, a, b = np.random.default_rng(0).integers(-9, 10, (3, 30))
    data = {"a": size * x + a, "b": 3 * (size * x + b), "c": size * x, "y": size * x + b + 7}
    found = gf.lm_by("y ~ a + b + c", data | {"g": [1] * 30}, "g")
    assert found["estimate"].to_list() == [7, 0, 1 / 3, 0]


@pytest.mark.parametrize("obstacle", [None, "too many", "collision"])
def test_text_keys_numbered_by_their_hashes(obstacle, monkeypatch):
    data = sample()
    data = data.with_columns(("a name beyond twelve bytes: " + data["store"]).alias("store"))
    monkeypatch.setattr(keys, "_LEAST_NUMBERED", 1)
    monkeypatch.setattr(tables, "BATCH_ROWS", 250)
    if obstacle == "too many":
        monkeypatch.setattr(keys, "_ROOMS", (1, 2))
    if obstacle == "collision":
        monkeypatch.setattr(pl.Series, "hash", lambda text: text.is_null().cast(pl.UInt64))
    keyless = data.head(3).with_columns(store=pl.lit(None, pl.String))
    with pytest.warns(gf.GramfitWarning, match="Left out 3 rows"):
        found = gf.lm_by("y ~ t + x", pl.concat([keyless, data]), "store")
    assert_equals_separate_fits(found, "y ~ t + x", data, ["store"])


@pytest.mark.parametrize("by", [["store"], ["id"], ["store", "id"]], ids=str)
@pytest.mark.parametrize("least_work", [1, 20_000], ids=["by rows", "by groups"])
def test_runs_and_scattered_rows_shared_among_threads(by, least_work, monkeypatch):
    data = sample()
    data = pl.concat([data.sort("store"), *[data] * (7 if least_work == 1 else 0), data.head(9)])
    data = data.with_columns(id=pl.col("store").rank("dense").cast(pl.Int64) * -(10**12))
    monkeypatch.setattr(keys, "_LEAST_NUMBERED", 1)
    monkeypatch.setattr(threads, "_LEAST_WORK", least_work)
    monkeypatch.setattr(moments, "_CACHED_CELLS", 1)
    assert_equals_separate_fits(gf.lm_by("y ~ t + x", data, by), "y ~ t + x", data, by)
