"""RidgeCV, LassoCV and ElasticNetCV, against their namesakes."""

import inspect
import pickle

import numpy as np
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model, metrics, model_selection
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_param_validation, parametrize_with_checks

import gramfit as gf
from gramfit import sklearn as ours
from gramfit.estimators.tuning import leave_one_out
from gramfit.kernels import duality_gap
from gramfit.sklearn import ElasticNetCV, LassoCV, RidgeCV

TUNED = [RidgeCV(), RidgeCV(cv=3), LassoCV(alphas=5, cv=3), ElasticNetCV(alphas=5, cv=3)]
EVERY = [*TUNED, ours.LinearRegression(), ours.Ridge(), ours.Lasso(0.1), ours.ElasticNet(0.1)]
ALPHAS = [30, 0.02, 3000, 1, 300]
SIZE = 1200
SPLITTERS = {
    "folds": None,
    "shuffled": model_selection.KFold(3, shuffle=True, random_state=0),
    "time": model_selection.TimeSeriesSplit(3),
    "gap": model_selection.TimeSeriesSplit(3, gap=7, max_train_size=500),
    "overlapping": model_selection.ShuffleSplit(3, test_size=0.4, random_state=0),
    "repeated rows": [(np.arange(SIZE // 2) // 2, np.arange(SIZE // 2, SIZE))],
    "masks": [(np.arange(SIZE) % 3 != k, np.arange(SIZE) % 3 == k) for k in range(2)],
}


def sample(rows=SIZE, columns=6, targets=None):
    rng = np.random.default_rng(1)
    X = rng.normal(1, 1, (rows, columns))
    y = X[:, :3] @ rng.normal(size=(3, targets or 1)) + 3 * rng.normal(size=(rows, targets or 1))
    return X, y if targets else y[:, 0], rng.uniform(0.1, 3, rows)


def peer(estimator):
    """scikit-learn's estimator of the same name and parameters, tightly converged."""
    params = {k: v for k, v in estimator.get_params().items() if k != "n_alphas"}
    tight = {"tol": 1e-12, "max_iter": 100_000} if "tol" in params else {}
    return getattr(linear_model, type(estimator).__name__)(**params | tight)


def assert_same(found, expected, tolerance=1e-6):
    for name in (name for name in vars(expected) if name.endswith("_")):
        value, wanted = getattr(found, name), getattr(expected, name)
        assert np.shape(value) == np.shape(wanted), name
        if name not in ("n_iter_", "dual_gap_"):
            assert_allclose(value, wanted, rtol=tolerance, atol=tolerance / 100, err_msg=name)


def compare(estimator, X, y, weights=None, tolerance=1e-6):
    expected = peer(estimator).fit(X, y, weights)
    for form in X, sparse.csr_array(X):
        assert_same(clone(estimator).fit(form, y, weights), expected, tolerance)


@parametrize_with_checks([RidgeCV(), LassoCV(alphas=3, cv=3), ElasticNetCV(alphas=3, cv=3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [RidgeCV, LassoCV, ElasticNetCV])
def test_parameters_are_as_there(kind):
    def parameters(kind):
        found = inspect.signature(kind).parameters.values()
        return [(p.name, p.kind, p.default) for p in found if p.name != "n_alphas"]

    assert parameters(kind) == parameters(getattr(linear_model, kind.__name__))
    assert len(LassoCV(alphas=None, n_alphas=7).fit(*sample()).alphas_) == 7


@pytest.mark.parametrize("name", SPLITTERS)
def test_splitters(name):
    X, y, weights = sample()
    compare(LassoCV(alphas=12, cv=SPLITTERS[name]), X, y)
    compare(ElasticNetCV(l1_ratio=[0.2, 1], alphas=6, cv=SPLITTERS[name]), X, y, weights)
    compare(RidgeCV(ALPHAS[:3], cv=SPLITTERS[name]), X, y, weights)


@pytest.mark.parametrize(
    "options",
    [{"positive": True}, {"fit_intercept": False}, {"alphas": [0.1, 2, 0.1, 0.01]}, {"alphas": 1}],
    ids=str,
)
def test_options_of_the_path(options):
    compare(ElasticNetCV(**{"alphas": 8} | options), *sample(80))


def test_groups():
    X, y, _ = sample()
    groups, folds = np.arange(SIZE) % 7, model_selection.GroupKFold(3)
    for estimator in LassoCV(alphas=6, cv=folds), RidgeCV(ALPHAS, cv=folds):
        expected = peer(estimator).set_params(cv=list(folds.split(X, y, groups))).fit(X, y)
        for routing in False, True:
            with sklearn.config_context(enable_metadata_routing=routing):
                assert_same(estimator.fit(X, y, groups=groups), expected)


@pytest.mark.parametrize("shape", [(50, 6), (12, 11), (12, 40)])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_leave_one_out(shape, intercept, scoring):
    ridge = RidgeCV(ALPHAS, fit_intercept=intercept, scoring=scoring, store_cv_results=True)
    compare(ridge, *sample(*shape)[:2], tolerance=1e-8)
    compare(ridge, *sample(*shape, targets=1), tolerance=1e-8)
    compare(ridge.set_params(alpha_per_target=True), *sample(*shape, targets=3), tolerance=1e-8)


def test_leave_one_out_in_several_chunks_with_weights(monkeypatch):
    monkeypatch.setattr(leave_one_out, "row_ranges", lambda *_: [(0, 290), (290, 431)])
    X, y, weights = sample(431, 9, targets=2)
    ridge = RidgeCV(ALPHAS, store_cv_results=True)
    compare(ridge, X, y, weights, 1e-8)
    compare(ridge.set_params(store_cv_results=False), np.asfortranarray(X), y, weights, 1e-8)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("asked", [True, False, "other"])
def test_metadata_reaches_the_scorer(cv, asked):
    X, y, weights = sample(40)
    params = {"other": weights**2} if asked == "other" else {}
    with sklearn.config_context(enable_metadata_routing=True):
        scorer = metrics.make_scorer(metrics.mean_absolute_error, greater_is_better=False)
        ridge = RidgeCV([1, 9], cv=cv, scoring=scorer.set_score_request(sample_weight=asked))
        assert_same(*(each.fit(X, y, weights, **params) for each in (ridge, peer(ridge))))


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "LassoCV", "ElasticNetCV"])
@pytest.mark.parametrize("options", [{"alphas": 5}, {"alphas": [0.01, 1], "positive": True}])
@pytest.mark.parametrize("shape", [(40, 6), (8, 320)])
def test_path(name, options, shape):
    X, y, _ = sample(*shape)
    tight = {"tol": 1e-13, "max_iter": 100_000, "eps": 0.1}
    expected = getattr(linear_model, name).path(X, y, **options, **tight)
    found = getattr(ours, name).path(X, y, **options, **tight)
    for value, wanted in zip(found, expected, strict=True):
        assert_allclose(value, wanted, atol=1e-7, strict=True)


def test_path_refuses_what_it_would_ignore():
    X, y, _ = sample(20, targets=2)
    with pytest.raises(gf.GramfitError, match="one dimension"):
        LassoCV.path(X, y)
    with pytest.raises(gf.GramfitError, match="'fit_intercept'"):
        LassoCV.path(X, y[:, 0], fit_intercept=True)


@pytest.mark.parametrize("estimator", EVERY[1:], ids=str)
def test_each_passes_for_its_namesake_and_has_its_rules(estimator):
    name = type(estimator).__name__
    assert isinstance(estimator, getattr(linear_model, name))
    check_param_validation(name, clone(estimator))


@pytest.mark.filterwarnings("ignore:The columns are so nearly dependent")
@pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
def test_leave_one_out_in_huge_units_is_that_of_least_squares(shape):
    X, y, _ = sample(*shape)
    left_out = model_selection.LeaveOneOut()
    fits = model_selection.cross_val_predict(linear_model.LinearRegression(), X, y, cv=left_out)
    expected = -np.mean((y - fits) ** 2)
    assert RidgeCV().fit(1e200 * X, y).best_score_ == pytest.approx(expected, rel=1e-10)


def test_leave_one_out_of_many_targets():
    compare(RidgeCV(ALPHAS, alpha_per_target=True), *sample(30, targets=70))


@pytest.mark.parametrize("width", [4, 17, 30])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_leave_one_out_is_refitting_on_awkward_columns(width, form):
    X, y, _ = sample(20, width)
    X[:, 0], X[:, 1] = 1e6 * X[:, 0], 1.7e9 + X[:, 1]
    X[18] = X[19]
    X = np.column_stack([X, X[:, 2], np.ones(20)])
    refits = (ours.Ridge(0.5).fit(np.delete(X, k, 0), np.delete(y, k)) for k in range(20))
    errors = y - [fit.predict(X)[k] for k, fit in enumerate(refits)]
    found = RidgeCV([0.5], store_cv_results=True).fit(form(X), y)
    assert_allclose(found.cv_results_[:, 0], errors**2, 1e-8)


@pytest.mark.parametrize(
    "scoring",
    [None, "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"],
)
def test_scores_on_splits(scoring):
    compare(RidgeCV([9, 0, 300], cv=3, scoring=scoring), *sample(90, targets=2))


def test_wide_data():
    X, y, weights = sample(30, 320)
    compare(LassoCV(alphas=5, eps=0.1, cv=3), X, y, weights, 1e-5)
    compare(RidgeCV(ALPHAS, cv=3), X, y, weights, 1e-5)


def with_a_huge_column(size, rows, columns):
    X, y, _ = sample(rows, columns)
    X[:, -1] = size * (1 + np.arange(rows) * 7 % rows / rows)
    return X, y


@pytest.mark.parametrize(
    ("size", "shape", "form", "folds"),
    [
        (1e10, (18, 220), np.asarray, 3),
        (1e10, (18, 220), sparse.csr_array, 3),
        (1e15, (8, 30), np.asarray, None),
    ],
)
def test_one_huge_column_leaves_held_out_errors_right(size, shape, form, folds):
    X, y = with_a_huge_column(size, *shape)
    # So large a column is as good as unpenalised, and so is one of size 1e6, where SVD has digits.
    tame, _ = with_a_huge_column(1e6, *shape)
    plain, cv = linear_model.Ridge(30, solver="svd"), model_selection.KFold(folds or len(y))
    errors = y - model_selection.cross_val_predict(plain, tame, y, cv=cv)
    found = RidgeCV([30], cv=folds, scoring="neg_mean_squared_error").fit(form(X), y)
    assert -found.best_score_ == pytest.approx(np.mean(errors**2), rel=1e-6)


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (LassoCV(), {"groups": np.arange(40)}, "GroupKFold"),
        (LassoCV(), {"sample_weight": np.arange(40) > 10}, "Split 1 has no rows"),
        (LassoCV(cv=[([0, 1], [40])]), {}, "among the 40 rows"),
        (LassoCV(cv=41), {}, "n_splits=41"),
        (ElasticNetCV(l1_ratio=0), {}, "supply a grid"),
        (LassoCV(), {"other": 1}, "enable_metadata_routing"),
        (RidgeCV([1, np.inf]), {}, "finite"),
        (RidgeCV([1, 0]), {}, r"alphas\[1\] == 0"),
        (RidgeCV(cv=3, store_cv_results=True), {}, "incompatible"),
    ],
)
def test_refusals(estimator, arguments, message):
    with pytest.raises(gf.GramfitError, match=message):
        estimator.fit(*sample(40)[:2], **arguments)


@pytest.mark.parametrize("estimator", EVERY, ids=str)
def test_float32_and_polars_names(estimator):
    X, y, _ = sample(60, 3)
    frame = pl.DataFrame(X, schema=["a", "b", "c"]).cast(pl.Float32)
    fit = pickle.loads(pickle.dumps(clone(estimator).fit(frame, y)))
    assert fit.coef_.dtype == fit.intercept_.dtype == fit.predict(frame).dtype == np.float32
    assert list(fit.feature_names_in_) == fit.model_.names[1:] == ["a", "b", "c"]
    assert_allclose(fit.predict(frame), clone(estimator).fit(X, y).predict(X), atol=1e-5)
    with pytest.raises(gf.GramfitError, match="same order"):
        fit.predict(frame[["b", "a", "c"]])


@pytest.mark.parametrize("ratio", [1, 0.5, 0])
@pytest.mark.parametrize("positive", [False, True])
def test_the_gap_bounds_the_excess_and_closes_at_the_optimum(ratio, positive):
    X, y, _ = sample(50)
    fit = ours.ElasticNet(0.3, l1_ratio=ratio, positive=positive, fit_intercept=False).fit(X, y)
    l1, l2 = 15 * ratio, 15 * (1 - ratio)

    def objective(coef):
        return np.square(y - X @ coef).sum() / 2 + l1 * abs(coef).sum() + l2 * coef @ coef / 2

    left = y - X @ (near := fit.coef_ + 0.01)
    gap = duality_gap(left @ left, X.T @ left, near, l1 + 0.0 * near, l2 + 0.0 * near, positive)
    assert 0 < objective(near) - objective(fit.coef_) <= gap < 0.1 * objective(near)
    assert 0 <= fit.dual_gap_ < 1e-13


def test_ransac_takes_our_linear_regression():
    X, y, _ = sample(80)
    found, expected = (
        linear_model.RANSACRegressor(kind(), random_state=0).fit(X, y).predict(X)
        for kind in (ours.LinearRegression, linear_model.LinearRegression)
    )
    assert_allclose(found, expected, atol=1e-9)
