"""Memory in proportion to the targets, and pickles in the saved format."""

import pickle
import pickletools
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

from gramfit.sklearn import ElasticNet, Lasso, LinearRegression, Ridge

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(100, 5)), RANDOM.normal(size=(100, 8000))


def test_thousands_of_targets_take_memory_in_proportion():
    LinearRegression().fit(X, Y[:, :100])
    tracemalloc.start()
    fitted = LinearRegression().fit(X, Y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * Y.nbytes
    assert len(pickle.dumps(fitted)) < 2 * Y.nbytes
    assert_allclose(fitted.coef_, linear_model.LinearRegression().fit(X, Y).coef_, 0, 1e-12)


def test_each_target_keeps_its_alpha_and_its_model_across_blocks():
    alphas, some = np.arange(150.0), Y[:, :150]
    fitted = Ridge(alphas).partial_fit(X[:60], some[:60]).partial_fit(X[60:], some[60:])
    assert_allclose(fitted.coef_, linear_model.Ridge(alphas).fit(X, some).coef_, 0, 1e-12)
    models = fitted.model_
    assert [model.alpha for model in models] == alphas.tolist()
    assert_array_equal([model.coef[1:] for model in models], fitted.coef_)
    assert str(models[149]).startswith("y150 ~")


@pytest.mark.parametrize("kind", [LinearRegression, Ridge, Lasso, ElasticNet])
def test_a_pickle_names_only_the_public_class_and_goes_on_fitting(kind):
    dependent, some = np.c_[X, X[:, 0]], Y[:, :70] + 5 * X[:, :1]
    fitted = kind().fit(dependent[:50], some[:50])
    data = pickle.dumps(fitted)
    modules = {text for _, text, _ in pickletools.genops(data) if str(text).startswith("gramfit.")}
    assert modules == {"gramfit.sklearn"}
    copy = pickle.loads(data)
    assert_array_equal(copy.predict(dependent), fitted.predict(dependent))
    for each in copy, fitted:
        each.partial_fit(dependent[50:], some[50:])
    assert_array_equal(copy.coef_, fitted.coef_)


def test_a_pickle_holds_one_triangle_of_the_moments():
    fitted = Ridge().fit(RANDOM.normal(size=(600, 500)), RANDOM.normal(size=600))
    assert len(pickle.dumps(fitted)) < 1.05 * 16 * 502 * 503 / 2
