"""The compiled pass for robust errors: its digits, and the edges of its blocks and tiles."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import gramfit as gf

exact = np.vectorize(Fraction, otypes=[object])


def inverse_of_two(matrix):
    (a, b), (_, d) = matrix
    return np.array([[d, -b], [-b, a]]) / (a * d - b * b)


def textbook(X, y, w, inverse):
    """The variances with HC3 and with Newey-West at 3 lags, in the arithmetic of the arrays."""
    spread = inverse(X.T @ (X * w[:, None])) @ X.T
    shares = spread * (w * (y - X @ (spread @ (w * y))))
    hc3 = ((shares / (1 - w * (spread * X.T).sum(axis=0))) ** 2).sum(axis=1)
    lagged = sum((4 - lag) * (shares[:, lag:] * shares[:, :-lag]).sum(axis=1) for lag in (1, 2, 3))
    return hc3.astype(float), ((shares**2).sum(axis=1) + lagged / 2).astype(float)


def variances(X, y, w):
    kinds = {"errors": "HC3"}, {"errors": "HAC", "lags": 3}
    return [gf.fit(X, y, w, **kind).std_error ** 2 for kind in kinds]


def test_a_nearly_perfect_fit_far_from_the_origin_keeps_its_digits():
    random = np.random.default_rng(0)
    x, w = 1e9 + random.integers(0, 10**6, 140), random.integers(1, 4, 140).astype(float)
    y = 3 * x + random.normal(size=140) * 1e-5
    expected = textbook(
        exact(np.column_stack([np.ones(140), x])), exact(y), exact(w), inverse_of_two
    )
    assert_allclose(variances(x, y, w), expected, 1e-13)


@pytest.mark.parametrize(("rows", "columns"), [(9, 1), (128, 7), (129, 8), (391, 18), (301, 70)])
@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32, sparse.csr_array])
def test_any_shape_and_layout(rows, columns, form):
    random = np.random.default_rng(rows)
    X = random.integers(-9, 9, (rows, columns)).astype(float)
    y, w = X.sum(axis=1) + random.normal(size=rows), random.uniform(0.5, 2, rows)
    expected = textbook(np.column_stack([np.ones(rows), X]), y, w, np.linalg.inv)
    assert_allclose(variances(form(X), y, w), expected, 1e-11)


def test_a_row_of_weight_zero_may_hold_anything():
    X, y, _ = gf.simulate(200, 3)
    X, w = X * 1e-3, np.ones(200)
    X[130], y[130], w[130] = 1e308, -1e308, 0
    assert_allclose(variances(X, y, w), variances(X[w > 0], y[w > 0], None), 1e-13)


@pytest.mark.parametrize(("far_x", "far_y", "heavy"), [(1e5, 0, 1), (0, 1e9, 1), (2, 1, 1e10)])
def test_extreme_rows_keep_their_digits(far_x, far_y, heavy):
    random = np.random.default_rng(0)
    x, y, w = random.normal(size=40), random.normal(size=40), np.ones(40)
    x[7], y[7], w[7] = far_x, far_y, heavy
    X, Y, W = exact(np.column_stack([np.ones(40), x])), exact(y), exact(w)
    spread = inverse_of_two(X.T @ (X * W[:, None])) @ X.T
    e, h = Y - X @ (spread @ (W * Y)), W * (spread * X.T).sum(axis=0)
    rss, squares = (W * e * e).sum(), W * e * e / (1 - h)
    model = gf.fit(x, y, w, errors="HC3")
    table = model.diagnostics(x, y, w)
    assert_allclose(
        table["studentized"] ** 2, (squares * 37 / (rss - squares)).astype(float), 1e-13
    )
    assert_allclose(
        table["cooks_distance"], (squares * 19 / rss * h / (1 - h)).astype(float), 1e-13
    )
    assert_allclose(model.std_error[1] ** 2, textbook(X, Y, W, inverse_of_two)[0][1], 1e-13)


def test_nearly_dependent_columns_keep_their_digits():
    random = np.random.default_rng(0)
    x, y, w = random.normal(size=40), random.normal(size=40), random.uniform(1, 2, 40)
    X = np.column_stack([x, x + 1e-11 * random.normal(size=40)])
    with pytest.warns(gf.GramfitWarning):
        found = gf.fit(X, y, w, intercept=False, errors="HC3").std_error ** 2
    assert_allclose(found, textbook(exact(X), exact(y), exact(w), inverse_of_two)[0], 1e-13)


def test_columns_too_far_apart_in_size_are_named():
    x, z, y = np.random.default_rng(0).normal(size=(3, 20))
    with pytest.raises(gf.GramfitError, match="differ in size"):
        gf.fit(np.column_stack([1e-300 * x, 1e29 * (x + 1e-6 * z)]), y, errors="HC1")
