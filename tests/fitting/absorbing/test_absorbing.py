"""Absorbed effects against the fit with dummies, which exact fractions check elsewhere."""

import datetime
import pickle
import warnings
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.data import table
from gramfit.fitting.absorbing import levels, leverage, reading, solver

ALL = "y ~ x + z | a + b + t"
DUMMIES = "y ~ x + z + factor(a) + factor(b) + factor(t)"


def panel(kind="mixed", workers=60, seed=0):
    """Four rows for each a. In a chain, each a links two neighbouring levels of b."""
    random, row = np.random.default_rng(seed), np.arange(4 * workers)
    a, t = row // 4, row % 4
    b = a + random.permuted(t.reshape(-1, 4) // 2, axis=1).ravel()
    b = b if kind == "chain" else random.permutation(row % (workers // 3))
    x, z, noise = random.standard_normal((3, len(row)))
    x = x + b / 10
    y = x - z / 2 + np.sin(a) + b + t + noise
    return pl.DataFrame(
        {"y": y, "x": x, "z": z, "a": a, "b": b, "t": t, "w": random.uniform(1, 3, len(row))}
    )


def assert_same_slopes(model, dummies, errors=1e-9):
    own = slice(1, 1 + len(model.names))
    assert model.names == dummies.names[own]
    assert_allclose(model.coef, dummies.coef[own], rtol=1e-13)
    assert_allclose(model.std_error, dummies.std_error[own], rtol=errors)
    assert model.df_resid == dummies.df_resid


def test_one_factor_in_exact_fractions():
    data = panel().with_columns(x=pl.col("x") + 1e11 * pl.col("a").cos())

    def deviations(name):
        groups = [[*map(Fraction, group)] for group in data[name].to_numpy().reshape(-1, 4)]
        return [value - sum(group) / 4 for group in groups for value in group]

    x, y = deviations("x"), deviations("y")
    exact = sum(a * b for a, b in zip(x, y, strict=True)) / sum(a * a for a in x)
    assert gf.lm("y ~ x | a", data)["x"] == pytest.approx(float(exact), rel=1e-14)


CHANGES = {
    "plain": [],
    "offsets": [pl.col("x") + 1e9, pl.col("y") - 1e10],
    "huge effects": [pl.col("x") + 1e8 * pl.col("b").sin(), pl.col("y") + 1e9 * pl.col("a")],
    "uneven weights": [10 ** (10 * (pl.col("w") - 2) / 2)],
    "units": [pl.col("x") * 1e-140, pl.col("z") * 1e140, pl.col("w") * 1e-30],
    "nearly collinear": [(pl.col("x") + pl.col("z") / 1000).alias("z")],
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", ["mixed", "chain"])
def test_slopes_have_13_digits(kind, change):
    data = panel(kind, 150).with_columns(CHANGES[change]).sample(fraction=1, shuffle=True, seed=1)
    with warnings.catch_warnings(action="ignore"):  # x may be nearly a combination of dummies
        dummies = gf.lm(DUMMIES, data, "w")
    assert_same_slopes(gf.lm(ALL, data, "w"), dummies)


@pytest.mark.parametrize(("dense_levels", "finds_rank"), [(100, True), (0, True), (0, False)])
def test_sparse_designs_with_uneven_weights(dense_levels, finds_rank, monkeypatch):
    """Their factors are dependent in threes, and some levels fill whole levels of another."""
    monkeypatch.setattr(solver, "_DENSE_LEVELS", dense_levels)
    monkeypatch.setattr("gramfit.fitting.absorbing.panel.FEW_LEVELS", 1000 * finds_rank)
    for seed in (*range(15), 35, 41, 138, 516, 685):  # the last three need the second ridge
        random = np.random.default_rng(seed)
        a, b, t = random.integers(0, [[10], [9], [8]], (3, 12)).repeat(3, axis=1)
        (x, y), root = random.standard_normal((2, 36)), 30 ** random.uniform(-1, 1, 36)
        columns = np.c_[x, *(key[:, None] == np.unique(key) for key in (a, b, t))]
        coef, _, rank, _ = np.linalg.lstsq(columns * root[:, None], y * root, 1e-10)
        data = {"x": x, "y": y, "a": a, "b": b, "t": t}
        model = gf.lm("y ~ x | a + b + t", data, weights=root**2)
        assert_allclose(model.predict(data), columns @ coef, atol=1e-8)
        assert model.df_resid == 36 - rank if finds_rank else model.df_resid <= 36 - rank


@pytest.mark.parametrize("means", ["cells", "diagonal", "factor at last"])
def test_every_means_of_solving(means, monkeypatch):
    data = panel("chain", 100)
    monkeypatch.setattr(solver, "_DENSE_LEVELS", 0)
    if means == "cells":
        monkeypatch.setattr(solver, "forming_work", lambda _: np.inf)
    else:
        order = solver._banded_order
        monkeypatch.setattr(solver, "_banded_order", lambda *given: (order(*given)[0], np.inf))
        monkeypatch.setattr(solver, "_DIAGONAL_STEPS", 5000 if means == "diagonal" else 6)
    assert_same_slopes(gf.lm(ALL, data), gf.lm(DUMMIES, data))


@pytest.mark.parametrize("halves", [1, 2])
@pytest.mark.parametrize("nested", [False, True])
def test_rounding_along_redundant_effects_does_not_stall_the_iteration(halves, nested, monkeypatch):
    """Sums over tens of millions of rows are off by enough to matter. Here they are made so."""
    half = pl.col("a") % halves
    data = panel(workers=600).with_columns(pl.col("b", "t") * 2 + half)
    data = data.with_columns(t=pl.col("b") % 6) if nested else data
    fitted_sums = solver.fitted_sums

    def rounded(system, effects, sums=None):
        found = fitted_sums(system, effects, sums)
        found[-1] *= 1 if sums is None else 1 + 1e-7
        return found

    monkeypatch.setattr(solver, "fitted_sums", rounded)
    monkeypatch.setattr(solver, "_factored", None)  # on a large graph, that would take hours
    monkeypatch.setattr(solver, "_banded_order", lambda *_: (None, np.inf))
    with warnings.catch_warnings(action="ignore"):
        dummies = gf.lm(DUMMIES, data)
    assert_same_slopes(gf.lm(ALL, data), dummies)


def test_a_very_long_chain_is_its_differences():
    """Each a has two rows in each of two levels of b, so only differences within pairs count."""
    data = panel("chain", 30_000)
    pairs = data.group_by("a", "b").agg(pl.col("x", "y").diff().last())
    expected = gf.lm("y ~ 0 + x", pairs)
    model = gf.lm("y ~ x | a + b", data)
    assert_allclose(model.coef, expected.coef, rtol=1e-13)
    assert_allclose(model.std_error, expected.std_error, rtol=1e-12)


def test_failing_to_converge_is_an_error(monkeypatch):
    monkeypatch.setattr(solver, "forming_work", lambda _: np.inf)
    monkeypatch.setattr(solver, "_DIAGONAL_STEPS", 2)
    with pytest.raises(gf.GramfitError, match="didn't converge"):
        gf.lm(ALL, panel("chain"))


@pytest.mark.parametrize("errors", ["classical", "HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("kind", ["precision", "frequency"])
@pytest.mark.parametrize("factors", ["a", "t + a + b"])
def test_statistics_are_those_with_dummies(factors, kind, errors):
    data = panel().with_columns(pl.col("w").round())
    terms = " + ".join(f"factor({name})" for name in factors.split(" + "))
    options = {"weights": "w", "weight_kind": kind, "errors": errors}
    model = gf.lm(f"y ~ x + z | {factors}", data, **options)
    dummies = gf.lm(f"y ~ x + z + {terms}", data, **options)
    assert_same_slopes(model, dummies)
    for name in ("r_squared", "adj_r_squared", "sigma", "aic", "bic"):
        assert getattr(model, name) == pytest.approx(getattr(dummies, name), rel=1e-12)
    assert model.f_value == pytest.approx(dummies.test("x = 0", "z = 0").f_value, rel=1e-9)


def test_questions_about_rows_are_those_with_dummies():
    data, new = panel(), panel(seed=1)
    model, dummies = gf.lm(ALL, data, "w"), gf.lm(DUMMIES, data, "w")
    assert_allclose(model.predict(new), dummies.predict(new), atol=1e-8)
    assert_allclose(model.residuals(new), dummies.residuals(new), atol=1e-8)
    assert_allclose(model.score(new), dummies.score(new), rtol=1e-9)
    assert_allclose(model.diagnostics(data[::-1]), dummies.diagnostics(data[::-1]), atol=1e-8)
    assert_allclose(*(m.check(data)["statistic"][[0, 2]] for m in (model, dummies)), rtol=1e-8)
    effects = model.fixed_effects().filter(factor="t")
    assert effects["level"].to_list() == ["0", "1", "2", "3"]
    assert_allclose(effects["estimate"], [0, *dummies.coef[-3:]], atol=1e-8)
    with pytest.raises(gf.GramfitError, match="not the rows"):
        model.diagnostics(new)


def test_many_columns_and_factors_among_them(monkeypatch):
    monkeypatch.setattr(reading, "_VALUES_AT_ONCE", 2000)
    data = panel(workers=150).with_columns(g=pl.int_range(pl.len()).shuffle(0) % 19)
    data = data.with_columns(x=pl.when(pl.int_range(pl.len()) % 31 > 0).then("x"))
    terms = "y ~ x * z + factor(g)"
    model = gf.lm(f"{terms} | a + b", data)
    dummies = gf.lm(f"{terms} + factor(a) + factor(b)", data)
    assert_allclose(model.coef, [dummies[name] for name in model.names], rtol=1e-12)
    assert model.n_dropped == 20
    assert_allclose(model.diagnostics(data), dummies.diagnostics(data), atol=1e-8)


def test_singletons_are_dropped_again_and_again():
    data = panel()
    tail = data[:5].with_columns(
        a=pl.Series([100, 100, 101, 101, 102]), b=pl.Series([0, 50, 50, 51, 51])
    )
    whole = pl.concat([tail, data]).with_columns(y=pl.col("y") + 1e12 * (pl.col("a") == 102))
    model, clean = gf.lm(ALL, whole), gf.lm(ALL, data)
    assert (model.n_singletons, model.n, model.n_dropped) == (5, data.height, 0)
    assert_allclose([*model.coef, model.r_squared], [*clean.coef, clean.r_squared], rtol=1e-13)
    assert np.isnan(model.predict(whole)).sum() == 5
    assert_allclose(model.diagnostics(whole)[5:], clean.diagnostics(data), atol=1e-8)
    copies = gf.lm(ALL, whole.with_columns(w=2), "w", weight_kind="frequency")
    assert copies.n_singletons == 0
    with pytest.raises(gf.GramfitError, match="each is a singleton"):
        gf.lm("y ~ x | a^t", data)


def test_disconnected_parts(tmp_path):
    data = pl.concat([panel(), panel(seed=1).with_columns(pl.col("a", "b") + 1000)])
    model = gf.lm(ALL, data)
    assert_same_slopes(model, gf.lm(DUMMIES, data))
    assert "2 disconnected" in " ".join(str(model).split())
    model.save(tmp_path / "model.json")
    new = {"x": [1] * 4, "z": [1] * 4, "a": [0, 1000, 0, 77], "b": [5, 1005, 1005, 5], "t": [0] * 4}
    for each in (model, gf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert np.isnan(each.predict(new)).tolist() == [False, False, True, True]
        assert str(each) == str(model)
        assert each.fixed_effects().equals(model.fixed_effects())


def test_nested_factors_and_three_way_dependences_count_once():
    data = panel().with_columns(group=pl.col("a") // 10, age=pl.col("t") - pl.col("a") % 5)
    assert gf.lm("y ~ x | group + a", data).df_resid == 240 - 60 - 1
    model = gf.lm("y ~ x | a + t + age", data)
    assert_same_slopes(model, gf.lm("y ~ x + factor(a) + factor(t) + factor(age)", data))
    new = {"x": [0, 0], "a": [0, 0], "t": [1, 1], "age": [1, 2]}
    assert np.isnan(model.predict(new)).tolist() == [False, True]


@pytest.mark.parametrize("unit", [1e-100, 1.0, 1e100])
@pytest.mark.parametrize("kind", ["mixed", "chain"])
def test_an_absorbed_predictor_is_named_and_dropped(kind, unit):
    fixed = (pl.col("a").sin() + pl.col("b") / 7 + 1000) * unit
    data = panel(kind).with_columns(sex=fixed, sum=fixed + pl.col("x") * unit / 1000)
    with pytest.warns(gf.GramfitWarning, match="absorb 'sex'"):
        model = gf.lm("y ~ sex + x + sum + z | a + b + t", data)
    assert model.aliased == ["sex", "sum"]
    assert_allclose(model.coef[1::2], gf.lm(ALL, data).coef, rtol=1e-13)


def test_a_response_that_is_fitted_exactly():
    data = panel().with_columns(y=pl.col("a") + pl.col("b"))
    model = gf.lm(ALL, data, errors="HC1")
    assert (model.sigma, model.r_squared, *model.coef) == (0, 1, 0, 0)
    assert np.isnan(model.within_r_squared)


KEYS = {
    "text": pl.col("a").cast(str).str.zfill(20),
    "categories": pl.col("a").cast(str).cast(pl.Categorical),
    "floats": pl.col("a") / 8 - 2,
    "far apart": pl.col("a") * 2**50 - 2**54,
    "unsigned": pl.col("a").cast(pl.UInt64) + 2**63,
    "dates": pl.col("a").cast(pl.Date),
    "times": datetime.datetime(2020, 1, 1) + pl.duration(hours=pl.col("a")),
}


@pytest.mark.parametrize("kind", KEYS)
def test_keys_of_any_type(kind):
    data = panel()
    other, expected = data.with_columns(a=KEYS[kind]), gf.lm(ALL, data)
    model = pickle.loads(pickle.dumps(gf.lm(ALL, other)))
    assert_allclose(model.coef, expected.coef, rtol=1e-14)
    assert_allclose(model.predict(other[::7]), expected.predict(data[::7]))


def test_texts_that_share_a_hash_stay_apart(monkeypatch):
    hashes = levels._hashes
    monkeypatch.setattr(levels, "_hashes", lambda texts, seed: hashes(texts, seed) % (40 << seed))
    monkeypatch.setattr(table, "BATCH_ROWS", 50)
    data = panel().sample(fraction=1, shuffle=True, seed=0)
    model = gf.lm(ALL, data.with_columns(a=KEYS["text"]))
    assert_allclose(
        model.predict(data.with_columns(a=KEYS["text"])), gf.lm(ALL, data).predict(data)
    )


@pytest.mark.parametrize("factors", ["a + b + t", "t + group", "group", "t^group + a"])
def test_files_stream_in_any_order(factors, tmp_path, monkeypatch):
    data = panel(workers=300).with_columns(group=pl.col("a") % 7)
    data = data.sample(fraction=0.7, shuffle=True, seed=0)
    data = data.with_columns(x=pl.when(pl.col("z") < 2).then("x"))
    formula, options = f"y ~ x | {factors}", {"weights": "w", "cluster": "group"}
    expected = gf.lm(formula, data, **options)
    data.write_parquet(tmp_path / "panel.parquet", row_group_size=100)
    monkeypatch.setattr(table, "BATCH_ROWS", 100)
    monkeypatch.setattr(reading, "HELD_FROM_FILES", 500)
    monkeypatch.setattr(reading, "_MERGED_FROM", 100)
    model = gf.lm(formula, tmp_path / "panel.parquet", **options)
    for name in ("coef", "std_error", "n", "n_singletons", "n_dropped", "df_resid", "r_squared"):
        assert getattr(model, name) == pytest.approx(getattr(expected, name), rel=1e-9)


def test_what_cannot_be_combined_is_refused(monkeypatch):
    data = panel()
    model = gf.lm(ALL, data)
    monkeypatch.setattr(leverage, "FEW_LEVELS", 5)
    for call, words in [
        (lambda: gf.lm(ALL, data, method=gf.Ridge(1.0)), "only by least squares"),
        (lambda: gf.lm(ALL, data, errors="HC3"), "Use HC1"),
        (lambda: model.update(data), "can't be updated"),
        (lambda: model.predict_interval(data), "no intervals"),
        (lambda: gf.lm_by(ALL, data, by="t"), "can't absorb"),
    ]:
        with pytest.raises(gf.GramfitError, match=words):
            call()
    with pytest.warns(gf.GramfitWarning, match="Leverage"):
        rows = model.diagnostics(data)
    assert np.isnan(rows["leverage"].to_numpy()).all()
    assert_allclose(rows["fitted"] + rows["residual"], data["y"], atol=1e-12)
