"""Digits, against exact fractions and NIST's certified values."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracle import conditioned, digits, exact_fit, nist, root
from scipy import sparse

import gramfit as gf
from gramfit import kernels
from gramfit.core.rows import Rows
from gramfit.linalg.linear_predictor import each_fitted, predictor_through

pytestmark = pytest.mark.filterwarnings("ignore:.*nearly")

SEEDS = range(6)


def assert_exact(X, y, weights=None, intercept=True, error_digits=11, given=None):
    model = gf.fit(X if given is None else given, y, weights, intercept)
    exact = exact_fit(X, y, weights, intercept)
    assert model.aliased == []
    assert digits(model.coef, exact.coef) >= 14
    assert digits(model.std_error, exact.std_error) >= error_digits
    assert digits(model.sigma, exact.sigma) >= 13


def noisy(rng, X, noise=0.1):
    centred = X - X[0]
    scaled = centred / abs(centred).max(axis=0)
    return scaled @ rng.normal(size=X.shape[1]) + noise * rng.normal(size=len(X))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("condition", [1, 1e3, 1e5, 3e6, 1e8, 1e10, 1e11])
@pytest.mark.parametrize("noise", [1, 1e-9])
def test_ill_conditioned(seed, condition, noise):
    rng = np.random.default_rng(seed)
    X = conditioned(rng, int(rng.integers(20, 700)), int(rng.integers(2, 8)), condition)
    weights = rng.uniform(0.1, 3, len(X)) if seed % 2 else None
    error_digits = 11 if condition <= 1e8 else 6
    assert_exact(X, noisy(rng, X, noise), weights, seed % 3 > 0, error_digits)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("offset", [1e3, -1e8, 1e12])
@pytest.mark.parametrize("habit", ["plain", "sorted", "outlier", "weightless", "light"])
def test_offsets(seed, offset, habit):
    rng = np.random.default_rng(seed)
    X = offset * rng.uniform(0.5, 1, 3) + rng.random((900, 3))
    y, weights, row = noisy(rng, X) + offset * (seed % 2), None, rng.integers(900) * (seed > 1)
    if habit == "sorted":
        X = X[np.argsort(X[:, 0])]
    elif habit != "plain":
        X[row, 0] = 0.0
        weights = np.ones(900)
        weights[row] = {"outlier": 1.0, "weightless": 0.0, "light": 1e-12}[habit]
    assert_exact(X, y, weights)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("unit", [1e-100, 1.0, 1e100])
def test_column_scales(seed, form, unit):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(600, 5)) * (rng.random((600, 5)) < 0.7)
    y = noisy(rng, X) * unit
    X *= [1e-200, 1e-155, 1, 1e154, 1e200]
    assert_exact(X, y, rng.random(600) if seed % 2 else None, given=form(X))


def test_scale_that_grows_from_block_to_block():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 2))
    y = noisy(rng, X)
    X[:, 0] *= np.minimum(np.geomspace(1e-300, 1e300, 2000), 1e200)
    assert_exact(X, y)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("offset", [0, 1e9])
def test_weights_over_twelve_orders(seed, offset):
    rng = np.random.default_rng(seed)
    X = offset + conditioned(rng, 800, 4, 1 if offset else 1e6) * 30
    weights = 10 ** rng.uniform(-6, 6, 800)
    assert_exact(X, noisy(rng, X), np.sort(weights) if seed % 2 else weights)


@pytest.mark.parametrize("seed", SEEDS)
def test_residuals_that_are_only_the_rounding_of_y(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((300, 4)) + 1e6 * (seed % 2)
    assert_exact(X, X @ rng.normal(size=4) + 0.3)


def test_perfect_fit_has_exact_zeros():
    x = np.arange(1.0, 30)
    model = gf.fit(np.column_stack([x, x**2, x**3]), 3 * x**2)
    assert model.coef.tolist() == [0, 0, 3, 0]
    assert (model.sigma, model.r_squared) == (0, 1)
    assert np.isnan(model.p_value).all()


def test_one_residual_far_below_the_noise_of_the_gram_matrix():
    x = np.arange(1.0, 200) * 2**40
    y = 3 * x
    y[0] += 2**-11
    assert digits(gf.fit(x, y).sigma, exact_fit(x, y).sigma) >= 13


def test_wide_fit_satisfies_the_normal_equations():
    """Too wide for Fractions to solve, so the answer is built in: the residuals are orthogonal."""
    rng = np.random.default_rng(0)
    half = rng.integers(-9, 9, (400, 300)) + 100 * rng.integers(-9, 9, (400, 1)) + 10**6
    X, coef, errors = np.vstack([half, half]), rng.integers(1, 99, 300), rng.integers(1, 9, 400)
    model = gf.fit(X, 7 + X @ coef + np.concatenate([errors, -errors]))
    assert digits(model.coef, [7, *coef]) >= 14
    assert digits(model.sigma, root(Fraction(2 * int(errors @ errors), 800 - 301))) >= 14


def test_robust_errors_keep_their_digits_on_a_polynomial_in_the_year():
    rng = np.random.default_rng(1)
    year = np.repeat(np.arange(2015.0, 2025), 3)
    X, y = np.column_stack([year, year**2, year**3]), rng.normal(size=30)
    exact = exact_fit(X, y)
    variances = np.zeros(4, dtype=object)
    for row, value in zip(X, y, strict=True):
        x = np.array([Fraction(v) for v in (1, *row)])
        reach = np.array(exact.inverse) @ x
        variances += (reach * (Fraction(value) - x @ exact.beta) / (1 - x @ reach)) ** 2
    assert digits(gf.fit(X, y, errors="HC3").std_error, [root(v) for v in variances]) >= 12


# The digits of the exact solution of each data set, once its powers are rounded to float64.
NIST_LIMITS = {
    "Norris": 14.1, "Pontius": 13.5, "NoInt1": 14.7, "NoInt2": 15, "Filip": 7.6, "Longley": 14.6,
    "Wampler1": 15, "Wampler2": 13.2, "Wampler3": 15, "Wampler4": 15, "Wampler5": 15,
}  # fmt: skip


@pytest.mark.parametrize("name", NIST_LIMITS)
def test_nist(shared, name):
    X, y, certified, intercept = nist(shared, name)
    model = gf.fit(X, y, intercept=intercept)
    assert model.aliased == []
    assert digits(model.coef, certified) >= NIST_LIMITS[name] - 0.3
    assert digits(model.coef, exact_fit(X, y, intercept=intercept).coef) >= 14


def test_a_value_just_under_half_of_the_first_is_not_rounded():
    rng = np.random.default_rng(0)
    x = rng.uniform(0.6, 1.4, 12)
    x[:2] = 1.0, np.nextafter(0.5, 0)  # their difference rounds to exactly a half
    X, y = np.column_stack([x, x + 1e-5 * rng.normal(size=12)]), rng.normal(size=12)
    assert digits(gf.fit(X, y).coef, exact_fit(X, y).coef) >= 14


@pytest.mark.parametrize("odd", [0.0, -0.0, 5e-324, 1e-310, 1e100])
def test_extreme_weights_and_their_likelihood(odd):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 2)) + [0, 1e10], rng.normal(size=600)
    w = rng.lognormal(size=600)
    w[: kernels.BLOCK_ROWS + 44] = w[-1] = odd  # more than a block
    X[w == 0], y[w == 0] = [1.7e308, -1.7e308], 1e308
    model, exact, n = gf.fit(X, y, w), exact_fit(X, y, w), np.count_nonzero(w)
    variance = exact.sigma**2 * (n - 3) / n
    expected = (math.fsum(np.log(w[w > 0])) - n * (math.log(2 * math.pi * variance) + 1)) / 2
    assert digits(model.coef, exact.coef) >= 14
    assert digits(model.log_likelihood, expected) >= 13


@pytest.mark.parametrize("width", [*range(1, 12), 62, 63, 64, 94, 95, 126, 127, 128, 255])
def test_widths_around_whole_tiles_panels_and_strips(width):
    rng = np.random.default_rng(width)
    X, y, w = rng.normal(size=(600, width)), rng.normal(size=600), rng.uniform(1, 2, 600)
    for weights, roots in ((None, np.ones(600)), (w, np.sqrt(w))):
        q, r = np.linalg.qr(np.column_stack([np.ones(600), X]) * roots[:, None])
        solver, target = np.linalg.solve(r, q.T), y * roots
        errors = (target - q @ (q.T @ target)) / (1 - (q * q).sum(axis=1))
        model = gf.fit(X, y, weights, errors="HC3")
        np.testing.assert_allclose(model.coef, solver @ target, 0, 1e-13)
        assert digits(model.std_error, np.linalg.norm(solver * errors, axis=1)) >= 12


@pytest.mark.filterwarnings("ignore:.*perfect")
@pytest.mark.parametrize("power", [160, 200, 300])
def test_a_slope_that_only_very_light_rows_settle(power):
    x, z = np.r_[np.zeros(8), 1, 2, 5], np.arange(11.0) % 4
    y, weights = 1e6 + 3 * z + x / 4, np.where(x == 0, 1, 2.0**-power)
    assert gf.fit(np.c_[z, x], y, weights).coef == pytest.approx([1e6, 3, 0.25], rel=1e-14)


@pytest.mark.filterwarnings("ignore:.*perfect", "ignore:.*nearly")
@pytest.mark.parametrize("size", [1e3, 1e6, 1e9])
def test_zero_slopes_of_an_ill_conditioned_perfect_fit(size):
    x, a, b = np.random.default_rng(0).integers(-9, 10, (3, 30))
    X = np.c_[size * x + a, 3 * (size * x + b), size * x]
    model = gf.fit(X, X[:, 1] / 3 + 7)
    assert (model.coef.tolist(), model.sigma) == ([7, 0, 1 / 3, 0], 0)


@pytest.mark.parametrize("order", "CF")
def test_several_functions_keep_their_digits_where_terms_cancel(order):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(size=(70, 5)) + np.array([0, 0, 1e12, 0, 0]), order=order)
    X[:, 1] = X[:, 0] * (1 + 1e-12 * X[:, 1])
    X[3] *= 1e40  # which must cost its neighbours nothing
    centres, slopes = ([0, 0, 0, 1e12, 0, 0], [0, 0.1, 0.1, 1e12 + 1, 0, 0]), [3e11, -3e11, 1, 2, 0]
    functions = [predictor_through(np.array(at), np.array([0.7, *slopes])) for at in centres]
    for at, found in zip(centres, each_fitted(functions, Rows(70, 5, (X,))), strict=True):
        exact = np.vectorize(Fraction, otypes=[object])
        expected = Fraction(0.7) + (exact(X) - exact(at[1:])) @ exact(slopes)
        assert digits(found, expected.astype(float)) == 15
