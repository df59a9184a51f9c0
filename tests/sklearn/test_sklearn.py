"""The estimators, as stand-ins for scikit-learn's."""

import inspect
import runpy
import sys
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracle import X, Y, Z, digits, exact_fit
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import gramfit as gf
from gramfit.sklearn import ElasticNet, Lasso, LinearRegression, Ridge

ALL = [LinearRegression(), Ridge(), Lasso(0.05), ElasticNet(0.05)]
each_estimator = pytest.mark.parametrize("estimator", ALL, ids=lambda e: type(e).__name__)


def sample(rows=60, columns=5, targets=3):
    rng = np.random.default_rng(0)
    A = rng.normal(1, 1, (rows, columns))
    y = 2 + A @ rng.normal(size=(columns, targets)) + rng.normal(size=(rows, targets))
    return A, y, rng.uniform(0.1, 3, rows)


def peer(estimator):
    """scikit-learn's estimator of the same name and parameters, tightly converged."""
    theirs = getattr(linear_model, type(estimator).__name__)(**estimator.get_params())
    tight = {"tol": 1e-13, "max_iter": 100_000}
    return theirs.set_params(**{k: v for k, v in tight.items() if k in theirs.get_params()})


def assert_same(ours, theirs, A, atol=1e-9):
    pairs = [(ours.coef_, theirs.coef_), (ours.intercept_, theirs.intercept_)]
    for found, expected in [*pairs, (ours.predict(A), theirs.predict(A))]:
        assert np.shape(found) == np.shape(expected)
        np.testing.assert_allclose(found, expected, rtol=0, atol=atol)


@parametrize_with_checks([LinearRegression(), Ridge(), Lasso(), ElasticNet()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@each_estimator
def test_parameters_and_feature_names_are_as_there(estimator):
    def parameters(kind):
        return [(p.name, p.kind, p.default) for p in inspect.signature(kind).parameters.values()]

    assert parameters(type(estimator)) == parameters(type(peer(estimator)))
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@each_estimator
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("columns", [0, slice(1), slice(3)], ids=["flat", "column", "three"])
def test_same_answers_in_the_same_shapes(estimator, intercept, positive, columns):
    A, y, weights = sample()
    ours = clone(estimator).set_params(fit_intercept=intercept, positive=positive)
    if positive and isinstance(ours, Ridge):
        # scikit-learn's search for this case stops early, so it settles only the shapes.
        assert_same(ours.fit(A, y[:, columns]), peer(ours).fit(A, y[:, columns]), A, 1e-2)
        return
    for given in (None, weights):
        theirs = peer(ours).fit(A, y[:, columns], given)
        for form in (A, sparse.csc_array(A)):
            assert_same(ours.fit(form, y[:, columns], given), theirs, A)


@each_estimator
@pytest.mark.parametrize("columns", [0, slice(3)], ids=["flat", "three"])
def test_fitted_attributes_are_as_there(estimator, columns):
    A, y, _ = sample()
    ours, theirs = clone(estimator).fit(A, y[:, columns]), peer(estimator).fit(A, y[:, columns])
    lacking = {name for name in vars(theirs) if name.endswith("_") and not hasattr(ours, name)}
    assert not lacking


@pytest.mark.parametrize("alpha", [0, 3])
@pytest.mark.parametrize("rows", [60, 8])
def test_positive_ridge_is_non_negative_least_squares_on_added_rows(alpha, rows):
    A, y, _ = sample(rows, 12, 1)
    stacked = np.vstack([A - A.mean(axis=0), np.sqrt(alpha) * np.eye(12)])
    expected = stacked @ optimize.nnls(stacked, np.append(y - y.mean(), np.zeros(12)))[0]
    coef = Ridge(alpha, positive=True).fit(A, y).coef_
    assert coef.min() == 0
    np.testing.assert_allclose(stacked @ coef, expected, atol=1e-11)


def test_an_alpha_for_each_target():
    A, y, _ = sample()
    ours = Ridge(np.array([0.1, 5, 100]))
    assert_same(ours.fit(A, y), peer(ours).fit(A, y), A)
    assert [model.alpha for model in ours.model_] == [0.1, 5, 100]
    with pytest.raises(ValueError, match="do not correspond: 2 != 3"):
        Ridge(np.array([1, 2])).fit(A, y)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("rows, columns", [(60, 5), (7, 20), (2, 3), (40, 200)])
def test_least_norm_on_dependent_and_wide_data(rows, columns, intercept):
    A, y, weights = sample(rows, columns)
    A = np.column_stack([A, A[:, 0] + A[:, 1] + 3, np.ones(rows), 2 * A[:, 2]])
    ours = LinearRegression(fit_intercept=intercept).fit(A, y, weights)
    theirs = peer(ours).fit(A, y, weights)
    assert_same(ours, theirs, A + 1)
    assert ours.rank_ == theirs.rank_
    np.testing.assert_allclose(ours.singular_, theirs.singular_, atol=1e-11)
    assert_same(Ridge(0, fit_intercept=intercept).fit(A, y, weights), theirs, A)


def test_one_row_has_no_slopes():
    ours = LinearRegression().fit([[0.1, 7]], [3.3], [0.7])
    assert (*ours.coef_, ours.intercept_, ours.rank_) == (0, 0, 3.3, 0)


def test_least_norm_in_unlike_units():
    ours = LinearRegression().fit(np.column_stack([X, 1e9 * X, 1e-9 * X**2]), Y + X**2)
    _, slope, square = exact_fit(np.column_stack([X, X**2]), Y + X**2).coef
    assert digits(ours.coef_, [slope * 1e-18, slope * 1e-9, square * 1e9]) > 12


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_cases_that_scikit_learn_gets_wrong(form):
    ours = LinearRegression().fit(form(np.column_stack([1e6 * X, Z])), 2 * X + 3 * Z)
    assert digits(ours.coef_, [2e-6, 3]) == 15
    years = np.arange(2018.0, 2026)[:, None] ** [1, 2, 3]
    with pytest.warns(UserWarning, match="nearly a combination"):
        ours.fit(form(years[:-1]), (years[:-1, 0] - 2021) ** 3)
    assert ours.predict(form(years[-1:])) == pytest.approx([64], rel=1e-14)


def test_a_series_in_another_order_is_refused():
    frame, series = pd.DataFrame({"x": X}), pd.Series(Y)
    with pytest.raises(ValueError, match="different orders"):
        LinearRegression().fit(frame, series[::-1])
    assert LinearRegression().fit(frame, series.set_axis(range(5, 10))).coef_ == [1.5]


@each_estimator
def test_partial_fit_equals_one_fit(estimator):
    A, y, weights = sample()
    A[:, 0] += 1.7e9
    whole, pieces = clone(estimator).fit(A, y, weights), clone(estimator)
    for rows in np.split(np.arange(60), [1, 3, 30]):
        pieces.partial_fit(A[rows], y[rows], weights[rows])
    np.testing.assert_allclose(pieces.coef_, whole.coef_, rtol=1e-15)
    np.testing.assert_allclose(pieces.intercept_, whole.intercept_, rtol=1e-15)
    with pytest.raises(ValueError, match="earlier rows had 3"):
        pieces.partial_fit(A, y[:, 0])
    assert pieces.fit(A[:20], y[:20, 0]).model_.n == 20


def test_model_has_the_statistics():
    with pytest.raises(NotFittedError):
        _ = LinearRegression().model_
    for frame in (pd.DataFrame({"x": X}), pl.DataFrame({"x": X})):
        first, second = LinearRegression().fit(frame, np.column_stack([Y, 2 * Y])).model_
        assert first.names == ["(Intercept)", "x"]
        assert [first.std_error[1], second.std_error[1]] == pytest.approx([0.5, 1])
        assert second.p_value[1] == pytest.approx(0.057669, abs=1e-6)


@each_estimator
@pytest.mark.parametrize("positive", [False, True])
def test_model_saves_and_updates(estimator, positive, tmp_path):
    A, y, _ = sample()
    ours = clone(estimator).set_params(positive=positive)
    ours.fit(A[:40], y[:40]).model_[1].save(tmp_path / "model.json")
    later = gf.load(tmp_path / "model.json").update(A[40:], y[40:, 1])
    np.testing.assert_allclose(later.predict(A), ours.fit(A, y).predict(A)[:, 1], rtol=1e-13)


@each_estimator
def test_after_one_hot_encoding(estimator):
    A, y, _ = sample()
    frame = pd.DataFrame({"x": A[:, 0], "g": list("abc") * 20, "h": list("pqrs") * 15})

    def pipeline(last, threshold):
        steps = (OneHotEncoder(), ["g", "h"]), (StandardScaler(), ["x"])
        columns = make_column_transformer(*steps, sparse_threshold=threshold)
        return make_pipeline(columns, last).fit(frame, y[:, 0])

    expected = pipeline(peer(estimator), 0)
    for threshold in (0, 1):
        found = pipeline(clone(estimator), threshold)
        np.testing.assert_allclose(found.predict(frame), expected.predict(frame), atol=1e-9)
        if not isinstance(estimator, Lasso):  # whose optimum needn't be unique here
            np.testing.assert_allclose(found[-1].coef_, expected[-1].coef_, atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_grid_search_on_two_processes():
    A, y, _ = sample()
    Lasso(0.1).fit(A, y[:, 0]).predict(A)  # compiled here, and not in each worker
    with joblib.parallel_config("multiprocessing"):  # whose workers needn't import everything anew
        ours, theirs = (
            GridSearchCV(
                make_pipeline(StandardScaler(), last), {"lasso__alpha": [0.01, 1]}, n_jobs=jobs
            ).fit(A, y[:, 0])
            for last, jobs in ((Lasso(), 2), (peer(Lasso()), 1))
        )
    scores = [search.cv_results_["mean_test_score"] for search in (ours, theirs)]
    np.testing.assert_allclose(*scores, atol=1e-9)


def test_coefficients_set_by_hand_are_used():
    ours = LinearRegression().fit(X[:, None], Y)
    ours.coef_, ours.intercept_ = np.array([2.0]), 1.0
    assert ours.predict([[10]]) == [21]


@each_estimator
def test_rows_are_not_copied(estimator):
    A, y, _ = sample(100_000, 10, 1)
    ours = clone(estimator).fit(A[:50], y[:50])
    tracemalloc.start()
    ours.fit(A, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < A.nbytes / 10


def test_a_bad_cell_is_named():
    frame = pd.DataFrame({"x": X, "z": [0, 1, np.nan, 0, 1]})
    with pytest.raises(ValueError, match="row 2 of column 'z'"):
        Ridge().fit(frame, Y)
    with pytest.raises(ValueError, match="row 2 of column 'z'"):
        Lasso(100).fit(frame.fillna(0), Y).predict(frame)


def test_without_scikit_learn_the_import_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ImportError, match=r"pip install '.\[sklearn\]'"):
        runpy.run_path(gf.sklearn.__file__)


def test_a_named_solver_is_reported():
    solvers = [Ridge(solver=name).fit(X[:, None], Y).solver_ for name in ("auto", "lsqr")]
    assert solvers == ["cholesky", "lsqr"]


@pytest.mark.parametrize("other", ["bool", "int8", "int32", "float32", "float64"])
def test_the_type_of_the_results_is_as_there(other):
    frame = pd.DataFrame({"x": X.astype("float32"), "z": Z.astype(other)})
    ours, theirs = Ridge().fit(frame, Y), linear_model.Ridge().fit(frame, Y)
    assert ours.coef_.dtype == theirs.coef_.dtype
    assert ours.predict(frame).dtype == theirs.predict(frame).dtype


@pytest.mark.parametrize("blocks", [1, 2])
def test_a_long_frame_is_not_copied(blocks):
    A, y, _ = sample(50_000, 20, 1)
    frame = pd.concat([pd.DataFrame(each) for each in np.hsplit(A, blocks)], axis=1)
    frame.columns = range(20)
    ours = Ridge().fit(A, y)
    expected = ours.coef_
    tracemalloc.start()
    ours.fit(frame, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < A.nbytes / 10
    np.testing.assert_allclose(ours.coef_, expected, rtol=1e-15)


def test_a_subclass_has_its_parameters_checked():
    class Mine(Ridge):
        def __init__(self, alpha=1.0, label=None):
            super().__init__(alpha)
            self.label = label

    assert Mine(0, "a").fit(X[:, None], Y).coef_ == [1.5]
    with pytest.raises(ValueError, match="'alpha' parameter of Mine"):
        Mine(-1).fit(X[:, None], Y)


def test_float32_predictions_keep_their_digits_far_from_the_origin():
    A, y, _ = sample(30_000, 20, 2)
    A = (A + 1e5).astype(np.float32)
    ours = Ridge().fit(A, y)
    expected = linear_model.Ridge().fit(A.astype(float), y).predict(A.astype(float))
    np.testing.assert_allclose(ours.predict(A), expected, rtol=1e-7, atol=1e-8)
    A[-1, 3] = np.inf
    with pytest.raises(ValueError, match="row 29999 of column 'x4'"):
        ours.predict(A)
