"""One suite over the registry: each estimator against an outside solver, by every route."""

import pickle
import pickletools
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model

import gramfit as gf
from gramfit.data.arrays import open_arrays
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.registry import ESTIMATORS
from gramfit.fitting.pipeline import estimate
from gramfit.inference.result import Options

TIGHT = {"tol": 1e-14, "max_iter": 100_000}


class Case(NamedTuple):
    settings: dict
    peer: object  # scikit-learn's estimator with the same objective
    has_inference: bool = False


CASES = {
    "least-squares": Case({}, linear_model.LinearRegression(), True),
    "gradient-descent": Case({}, linear_model.LinearRegression(), True),
    "ridge": Case({"alpha": 3, "standardize": False}, linear_model.Ridge(3)),
    "lasso": Case({"alpha": 0.2, "standardize": False}, linear_model.Lasso(0.2, **TIGHT)),
    "elastic-net": Case(
        {"alpha": 0.2, "standardize": False}, linear_model.ElasticNet(0.2, **TIGHT)
    ),
    "constrained": Case({"lower": 0}, linear_model.LinearRegression(positive=True)),
    "non-negative": Case({}, linear_model.LinearRegression(positive=True)),
}

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 4))
Y = X @ RANDOM.normal(size=(4, 70)) + 5 + RANDOM.normal(size=(90, 70))
WEIGHTS, y = RANDOM.uniform(0.5, 2, 90), Y[:, 0]
FRAME = pl.DataFrame(X, list("abcd")).with_columns(y=y, w=WEIGHTS)

pytestmark = pytest.mark.parametrize("name", ESTIMATORS)


def method(name):
    return ESTIMATORS[name].load()(**CASES[name].settings)


def expected(name, response=y):
    peer = CASES[name].peer.fit(X, response, WEIGHTS)
    return np.append(peer.intercept_, peer.coef_)


def test_arrays_sparse_matrices_and_formulas_agree_with_scikit_learn(name):
    for model in (
        gf.fit(X, y, WEIGHTS, method=method(name)),
        gf.fit(sparse.csr_array(X), y, WEIGHTS, method=method(name)),
        gf.lm("y ~ a + b + c + d", FRAME, "w", method(name)),
    ):
        assert_allclose(model.coef, expected(name), 1e-9, 1e-12)
        assert_allclose(model.predict(FRAME[:, :4]), CASES[name].peer.predict(X), 1e-9)


def test_update_is_a_fit_to_all_the_rows(name):
    first = gf.fit(X[:40], y[:40], WEIGHTS[:40], method=method(name))
    assert_allclose(first.update(X[40:], y[40:], WEIGHTS[40:]).coef, expected(name), 1e-9, 1e-12)


def test_several_responses_across_blocks(name):
    source = open_arrays(X, Y, WEIGHTS, several_responses=True)
    results = estimate(source, ArrayDesign(4, True, None), Options(), [method(name)] * 70)
    found = [each.linear_predictor.coef[0, :-1] for result in results for each in result.solutions]
    assert len(results) == 2
    assert_allclose(found, [expected(name, response) for response in Y.T], 1e-8, 1e-11)


def test_it_has_standard_errors_or_says_why_not(name):
    model = gf.fit(X, y, method=method(name))
    assert np.isfinite(model.std_error).all() == CASES[name].has_inference
    assert ("No Residual df" in str(model)) != CASES[name].has_inference


def test_saving_and_pickling_keep_the_estimator(name, tmp_path):
    model = gf.fit(X[:40], y[:40], method=method(name))
    model.save(tmp_path / "model.json")
    for copy in gf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert str(copy) == str(model)
        assert_array_equal(copy.update(X, y).coef, model.update(X, y).coef)
    texts = [text for _, text, _ in pickletools.genops(pickle.dumps(model))]
    assert not [text for text in texts if str(text).startswith("gramfit.")]


def test_a_missing_value_is_named(name):
    with pytest.raises(gf.GramfitError, match="row 7 of column 'x2'"):
        gf.fit(np.where(np.arange(360).reshape(90, 4) == 29, np.nan, X), y, method=method(name))
