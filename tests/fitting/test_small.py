"""Small arrays take one call of compiled code. A list for y sends them through the pipeline."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gramfit as gf
from gramfit.fitting.small import small_fit


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(3, 1), (200, 3), (1000, 6), (1000, 7), (5000, 15), (400, 40)])
def test_it_gives_the_pipelines_model_in_any_layout(shape, intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(rng.choice([0, 50], shape[1]), 1, shape) * 10.0 ** rng.integers(-9, 9, shape[1])
    y = rng.normal(3, 1, shape[0])
    for A, b in (X, y), (np.asfortranarray(X), y), (X[::-1, ::-1], y[::-1]):
        assert small_fit(A, b, None, intercept)
        ours, piped = gf.fit(A, b, intercept=intercept), gf.fit(A, list(b), intercept=intercept)
        assert_array_equal(ours.coef, piped.coef)
        assert pickle.dumps(ours) == pickle.dumps(piped)
        assert ours.summary().render("json") == piped.summary().render("json")
        assert_array_equal(ours.predict(A), piped.predict(A))


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize("noise", [1, 0])
def test_it_takes_weights_and_other_types_and_refines(dtype, noise):
    rng = np.random.default_rng(0)
    X, weights = (rng.random((900, 6)) * 99).astype(dtype), rng.integers(0, 4, 900)
    y = X.sum(axis=1, dtype=float) / 3 + noise * rng.normal(size=900)
    for given in None, weights:
        assert small_fit(X, y, given, True)
        assert pickle.dumps(gf.fit(X, y, given)) == pickle.dumps(gf.fit(X, list(y), given))


def test_the_model_keeps_nothing_of_the_callers_arrays():
    X, y = np.array([[1.0], [2], [3], [4], [5]]), np.array([3.0, 2, 6, 5, 9])
    model = gf.fit(X, y)
    X[:], y[:], model.coef[:] = 0, 0, 0
    assert model.coef.tolist() == [0.5, 1.5]
    assert model.std_error[1] == pytest.approx(0.5)


def test_what_needs_saying_is_left_to_the_pipeline():
    X, y, _ = gf.simulate(50, 2)
    assert gf.fit(np.c_[X, 2 * X[:, 0]], y).aliased == ["x3"]
    assert gf.fit(X, X[:, 0].copy()).sigma == 0
    with pytest.warns(gf.GramfitWarning, match="nearly a combination"):
        gf.fit(np.c_[X, X[:, 0] + 1e-5 * np.sin(np.arange(50))], y)
    with pytest.raises(gf.GramfitError, match="range of float64"):
        gf.fit(X * 1e-200, y * 1e200)
    X[7, 1] = np.nan
    with pytest.raises(gf.GramfitError, match="row 7 of column 'x2'"):
        gf.fit(X, y)
