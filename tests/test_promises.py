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
    if kind == "one heavy":
        return np.where(np.arange(ROWS) == rng.integers(ROWS), 1e6, 1e-6)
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


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("route", ROUTES)
def test_one_heavy_row_at_a_high_condition(seed, route):
    rng = np.random.default_rng(seed)
    X = conditioned(rng, ROWS, 4, 1e7)
    assert_digits(route, X, rng.normal(size=ROWS), weights_of(rng, "one heavy"), 11)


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
