"""`check`, `diagnostics` and `plot` take the rows that were fitted, in any shape, and no others."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import gramfit as gf

rng = np.random.default_rng(0)
DATA = pd.DataFrame({"x": rng.normal(size=60), "t": 1.7e9 + rng.uniform(size=60), "c": 0.1})
DATA = DATA.assign(g=list("abc") * 20, w=rng.uniform(1, 2, 60), y=DATA.x + rng.normal(size=60))
FORMULA = "y ~ x + t + c + g"


@pytest.mark.parametrize("method", ["check", "diagnostics", "plot"])
@pytest.mark.parametrize(
    ("other", "message"),
    [
        (DATA[:30], "60 rows, and these are 30"),
        (DATA.assign(y=DATA.y + 1e-6 * (DATA.index == 3)), "mean of the response 'y'"),
        (DATA.assign(t=DATA.t + 0.01), "mean of 't'"),
        (DATA.assign(w=2 * DATA.w), "weights add up"),
        (DATA.assign(w=DATA.w.to_numpy()[::-1]), "mean of 'x'"),
    ],
)
def test_other_rows_are_refused(method, other, message):
    with pytest.raises(gf.GramfitError, match=f"{message}.*`score` or `predict`"):
        getattr(gf.lm(FORMULA, DATA, weights="w"), method)(other)


def test_a_shuffled_response_is_refused():
    with pytest.raises(gf.GramfitError, match="paired differently"):
        gf.fit(DATA.x, DATA.y).check(DATA.x, DATA.y.to_numpy()[::-1])


@pytest.mark.parametrize("method", [None, gf.Ridge(), gf.GradientDescent()])
def test_the_same_rows_pass_in_any_shape(method, tmp_path):
    gf.lm(FORMULA, DATA, weights="w", method=method).save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    DATA.to_csv(tmp_path / "rows.csv", float_format="%.15g", index=False)
    single = DATA.astype({"x": "f4", "y": "f4"})
    for rows in (
        DATA[::-1],
        pl.from_pandas(DATA),
        dd.from_pandas(DATA, 7),
        single,
        tmp_path / "rows.csv",
    ):
        assert len(model.diagnostics(rows)) == 60


def test_an_updated_model_takes_all_its_rows():
    model = gf.lm(FORMULA, DATA[DATA.g < "c"]).update(DATA[DATA.g == "c"])
    assert model.check(dd.from_pandas(DATA, 3)).height == 5
    with pytest.raises(gf.GramfitError, match="not the rows"):
        model.check(DATA[DATA.g == "c"])


def test_score_takes_every_row_or_its_own_condition():
    model, later = gf.lm("y ~ x", DATA, where="w < 1.5"), DATA[DATA.w >= 1.5]
    rmse = np.sqrt(np.mean((later.y - model.predict(later)) ** 2))
    assert model.score(later).rmse == pytest.approx(rmse)
    assert model.score(DATA, where="w >= 1.5").rmse == pytest.approx(rmse)


def test_pictures_label_rows_by_position_or_index():
    data = DATA.assign(y=DATA.y + 50 * (DATA.index == 7))
    named = data.rename(index="$row_{}^{{$".format)
    for rows, label in (pl.from_pandas(data), "7"), (data[::-1], "7"), (named, "$row_7^{$"):
        figure = gf.lm("y ~ x + g", data).plot(rows)
        assert {axes.texts[0].get_text() for axes in figure.axes} == {label}
    figure.draw_without_rendering()


def test_new_rows_and_their_weights_must_share_an_index():
    model = gf.lm("y ~ x", DATA, weights="w")
    assert model.predict_interval(DATA, weights=DATA.w).equals(model.predict_interval(DATA))
    with pytest.raises(gf.GramfitError, match="index"):
        model.predict_interval(DATA, weights=DATA.w[::-1])


@pytest.mark.parametrize("unit", [1e-200, 1.0, 1e200])
def test_a_small_change_in_any_one_of_many_columns_is_refused(unit):
    random = np.random.default_rng(1)
    X, y = random.normal(size=(80, 30)) * unit, random.normal(size=80)
    X[:, 0], X[:, 1:3] = 0, X[:, 1:3] + 1e9 * unit
    model = gf.fit(X, y)
    for column in range(3, 30):
        other = X.copy()
        other[5, column] += 1e-8 * unit
        with pytest.raises(gf.GramfitError, match="not the rows"):
            model.diagnostics(other, y)
    for column, values in (0, X[:, 4]), (1, X[::-1, 1]):
        other = X.copy()
        other[:, column] = values
        with pytest.raises(gf.GramfitError, match="not the rows"):
            model.diagnostics(other, y)


def test_the_fitted_rows_are_recognised_without_their_moments(monkeypatch):
    monkeypatch.delattr("gramfit.inference.agreement.moments_of")
    assert len(gf.lm(FORMULA, DATA, weights="w").diagnostics(DATA[::-1])) == 60
