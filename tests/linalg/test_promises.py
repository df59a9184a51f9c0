"""Uneven weights, offsets and condition together, through each way to fit."""

import numpy as np
import polars as pl
import pytest
from oracle import conditioned, digits, exact_fit
from scipy import sparse

import gramfit as gf

pytestmark = pytest.mark.filterwarnings("ignore:.*nearly")

ROWS = 500


def weights_of(rng, kind):
    if heavy := {"one heavy": 1, "three heavy": 3}.get(kind):
        return np.where(rng.permutation(ROWS) < heavy, 1e6, 1e-6)
    return None if kind == "none" else 10 ** rng.uniform(-6, 6, ROWS)


def fit_by(route, X, y, weights):
    """The coefficients and their standard errors."""
    if route in ("dense", "sparse"):
        model = gf.fit(X if route == "dense" else sparse.csr_array(X), y, weights)
        return model.coef, model.std_error
    data = pl.DataFrame(X, orient="row").with_columns(y=y, g=0)
    formula, w = f"y ~ {' + '.join(data.columns[:-2])}", None if weights is None else "w"
    data = data if weights is None else data.with_columns(w=weights)
    if route == "group":
        table = gf.lm_by(formula, data, "g", w)
        return table["estimate"].to_numpy(), table["std_error"].to_numpy()
    return np.split(gf.lm_rolling(formula, data, ROWS, w, std_errors=True).to_numpy()[-1], 2)


def assert_digits(route, X, y, weights, error_digits):
    (coef, errors), exact = fit_by(route, X, y, weights), exact_fit(X, y, weights)
    assert digits(coef, exact.coef) >= 14
    assert digits(errors, exact.std_error) >= error_digits


ROUTES = ["dense", "sparse", "group", "window"]


def columns_of(rng, condition, offset):
    X = conditioned(rng, ROWS, 4, condition)
    return X / X.std(axis=0) + offset


# The lines of the table in docs/how-it-works.md, each at its corners.
PROMISES = [
    (kinds, condition, offset, error_digits)
    for kinds, corners, error_digits in [
        (["none", "spread", "one heavy"], [(1e8, 0), (1e8, 1e4), (1e4, 1e8), (1, 1e12)], 11),
        (["none", "spread", "one heavy"], [(1e11, 0), (1e11, 10)], 7),
        (["three heavy"], [(1e3, 0), (1e3, 1e4), (1, 1e7)], 11),
        (["three heavy"], [(1e6, 0), (1e6, 10)], 7),
    ]
    for condition, offset in corners
]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("kinds", "condition", "offset", "error_digits"), PROMISES)
def test_the_table_of_promises(route, kinds, condition, offset, error_digits):
    rng = np.random.default_rng(ROUTES.index(route))
    for kind in kinds:
        X = columns_of(rng, condition, offset)
        assert_digits(route, X, rng.normal(size=ROWS), weights_of(rng, kind), error_digits)


@pytest.mark.parametrize("seed", range(3))
def test_a_heavy_row_in_an_update_or_a_saved_model(seed, tmp_path):
    rng = np.random.default_rng(seed)
    X, y, w = columns_of(rng, 1e7, 0), rng.normal(size=ROWS), weights_of(rng, "one heavy")
    gf.fit(X[:250], y[:250], w[:250]).update(X[250:], y[250:], w[250:]).save(tmp_path / "m.json")
    assert digits(gf.load(tmp_path / "m.json").std_error, exact_fit(X, y, w).std_error) >= 11


@pytest.mark.parametrize("stored", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["spread", "one heavy", "three heavy"])
@pytest.mark.parametrize("seed", range(4))
def test_a_rounded_combination_is_dropped_whatever_the_weights(stored, kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(ROWS, 3)) + 10 * (seed % 2)
    X = np.column_stack([X, X @ rng.normal(size=3) + 273.15]).astype(stored)
    model = gf.fit(X, rng.normal(size=ROWS), weights_of(rng, kind))
    assert "x4" in model.aliased if kind == "three heavy" else model.aliased == ["x4"]
    assert np.isfinite(model.predict(X)).all()


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("kind", ["none", "spread", "one heavy"])
@pytest.mark.parametrize("start", [1.7e9, 1.7e12, 1.7e15])
def test_whole_timestamps_have_no_limit_on_their_offset(route, kind, start):
    rng = np.random.default_rng(0)
    X = np.column_stack([start + rng.integers(0, 100, ROWS), rng.random(ROWS) < 0.3])
    assert_digits(route, X, rng.normal(size=ROWS), weights_of(rng, kind), 11)


@pytest.mark.parametrize("kind", ["none", "spread", "one heavy"])
@pytest.mark.parametrize("seed", range(3))
def test_a_timestamp_times_a_factor(kind, seed):
    rng = np.random.default_rng(seed)
    t, g = 1.7e9 + rng.integers(0, 3600, ROWS), rng.random(ROWS) < 0.5
    y, weights = rng.normal(size=ROWS), weights_of(rng, kind)
    data = {"y": y, "t": t, "g": g, "w": np.ones(ROWS) if weights is None else weights}
    model, exact = gf.lm("y ~ t * g", data, "w"), exact_fit(np.c_[t, g, t * g], y, weights)
    assert digits(model.coef, exact.coef) >= 14
    assert digits(model.std_error, exact.std_error) >= 11


@pytest.mark.parametrize("formula", ["y ~ lat * lon", "y ~ I(lat * lon) + lat + lon"])
def test_a_product_of_float32_columns_is_kept(formula):
    rng = np.random.default_rng(0)
    lat, lon = (np.float32(at + 0.05 * rng.random(ROWS)) for at in (40.7, -74))
    data = {"lat": lat, "lon": lon, "both": lat + lon, "y": rng.normal(size=ROWS), "g": [0] * ROWS}
    exact = exact_fit(np.c_[lat, lon, lat.astype(float) * lon], data["y"]).coef
    assert digits(np.sort(gf.lm(formula, data).coef), np.sort(exact)) >= 14
    assert digits(gf.lm_by(formula, data, "g")["estimate"].sort(), np.sort(exact)) >= 14
    assert gf.lm(f"{formula} + both", data).aliased == ["both"]
