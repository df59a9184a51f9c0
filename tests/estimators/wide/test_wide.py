"""More columns than rows, and sparse: against fractions, scikit-learn and the moments."""

import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import linear_model

import gramfit as gf
import gramfit.sklearn as ours
from gramfit.estimators.wide import (
    choice,
    exact,
    fits,
    krylov,
    paths,
    primal,
    unsummed,
    working_sets,
)

WIDE = 10_050  # too many columns for the moments to take over


def dense(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns)) * rng.uniform(0.5, 2, columns) + rng.normal(size=columns)
    return X, X[:, :5] @ [3, -2, 1, 2, -1] + rng.normal(size=rows) + 4, rng.uniform(0.2, 3, rows)


def text(rows, columns, words=20, seed=0):
    rng = np.random.default_rng(seed)
    at = np.repeat(np.arange(rows), words), (columns ** rng.random(rows * words)).astype(int) - 1
    X = sparse.csr_array((rng.uniform(0.1, 1, rows * words), at), (rows, columns))
    X = sparse.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    y = X[:, :20] @ rng.normal(size=20) + 0.3 * rng.normal(size=rows) + 2
    return X, y, rng.uniform(0.2, 3, rows)


def assert_near(found, expected, tolerance):
    assert np.abs(found - expected).max() <= tolerance * np.abs(expected).max()


def assert_optimal(model, X, y, weights, tolerance=1e-11):
    """The elastic net's conditions."""
    b, l1, l2 = model.coef_, model.alpha * model.l1_ratio, model.alpha * (1 - model.l1_ratio)
    scores = weights * (y - X @ b - model.intercept_) / weights.sum()
    gradient = X.T @ scores - l2 * b
    assert b.any() and abs(gradient - l1 * np.sign(b))[b != 0].max() < tolerance
    assert (gradient if model.positive else abs(gradient))[b == 0].max() < l1 + tolerance
    assert not model.positive or b.min() >= 0
    assert not model.fit_intercept or abs(scores.sum()) < tolerance


def exact_ridge(X, y, weights, alpha):
    """The intercept and slopes, from the bordered system for the duals, in fractions."""
    X, y, weights = (np.vectorize(Fraction)(each) for each in (X, y, weights))
    n, one = len(y), Fraction(1)
    system = np.full((n + 1, n + 2), one)
    system[:n, :n], system[:n, -1] = X @ X.T + np.diag(Fraction(alpha) / weights), y
    system[n, n:] = 0 * one
    for i in range(n + 1):
        system[i] /= system[i, i]
        for k in set(range(n + 1)) - {i}:
            system[k] -= system[k, i] * system[i]
    return float(system[n, -1]), (system[:n, -1] @ X).astype(float)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("alpha", [0, 1e-9, 3.0])
@pytest.mark.parametrize("hard", [False, True])
def test_ridge_and_least_norm_have_the_digits_of_fractions(form, alpha, hard):
    X, y, weights = dense(6, 40)
    if hard:
        X[:, 0] += 1e9
        X[:, 1] *= 1e7
    padded = np.pad(X, ((0, 0), (0, WIDE)))
    model = ours.Ridge(alpha).fit(form(padded), y, weights)
    intercept, slopes = exact_ridge(X, y, weights, alpha)
    assert_near(model.coef_[:40], slopes, 1e-14)
    assert model.intercept_ == pytest.approx(intercept, rel=1e-13)
    assert not model.coef_[40:].any()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("alpha", [0, 3.0])
@pytest.mark.parametrize("noise", [1, 1e-9])
def test_nanoseconds_among_small_columns(form, alpha, noise):
    X, y, weights = dense(7, 40)
    X[:, 0] = 1.7e18 + 1e16 * X[:, 0]
    X[:, 1] = X[:, 0] + 1e11 * X[:, 1]  # a few minutes later
    Y = np.column_stack([X[:, 0] / 1e16 + noise * y, y])
    model = ours.Ridge(alpha).fit(form(np.pad(X, ((0, 0), (0, WIDE)))), Y, weights)
    for k, response in enumerate(Y.T):
        _, slopes = exact_ridge(X, response, weights, alpha)
        assert_near(model.coef_[k, :40], slopes, 1e-13)
        assert_near(model.coef_[k, :2], slopes[:2], 1e-12)


def test_float32_seconds_among_small_columns():
    X, y, weights = dense(7, 40)
    X[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    X = X.astype(np.float32)
    model = ours.LinearRegression().fit(np.pad(X, ((0, 0), (0, WIDE))), y, weights)
    assert_near(model.coef_[:40], exact_ridge(X.astype(float), y, weights, 0)[1], 1e-7)


@pytest.mark.parametrize("twist", [1e-3, 1e-6])
def test_least_norm_from_the_moments_with_nearly_equal_columns(twist, recwarn):
    X, y, weights = dense(6, 12)
    X[:, 1] = X[:, 0] * (1 + twist * np.cos(np.arange(6)))
    assert_near(ours.Ridge(0).fit(X, y, weights).coef_, exact_ridge(X, y, weights, 0)[1], 1e-15)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("size", [1e2, 1e3, 1e8])
def test_sparse_ridge_with_one_column_far_larger_than_the_rest(seed, size):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(90, 210)) * (rng.random((90, 210)) < 0.3)
    X[:, 0] = size * np.linspace(0, 4, 90)
    y = rng.normal(size=90) + X[:, 0] / size
    found, by_moments = ours.Ridge().fit(sparse.csr_array(X), y), ours.Ridge().partial_fit(X, y)
    assert not found._results[0].has_moments
    assert_near(found.coef_, by_moments.coef_, 1e-13)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("data", [dense(30, WIDE), text(50, WIDE), text(450, 330, 8)])
def test_ridge_agrees_with_scikit_learn_for_each_target(data, intercept):
    X, y, weights = data
    Y, options = np.column_stack([y, y[::-1]]), {"fit_intercept": intercept}
    for alpha in 0.5, np.array([0.5, 20]):
        model = ours.Ridge(alpha, **options).fit(X, Y, weights)
        full = X.toarray() if sparse.issparse(X) else X
        theirs = linear_model.Ridge(alpha, **options).fit(full, Y, weights)
        assert not model._results[0].has_moments
        assert_near(model.coef_, theirs.coef_, 1e-10)
        assert_near(model.predict(X), theirs.predict(X), 1e-10)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("iterate", [True, False])
def test_least_norm_with_rows_that_contradict_each_other(intercept, iterate, monkeypatch):
    X, y, weights = text(60, WIDE)
    X, y = X[np.r_[:57, 0, 1, 1]], y
    if iterate:
        monkeypatch.setattr(fits, "_SMALL", 0)
        monkeypatch.setattr(fits, "MOST_WRITTEN_OUT", 0)
    model = ours.LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    theirs = linear_model.LinearRegression(fit_intercept=intercept).fit(X.toarray(), y, weights)
    assert_near(model.coef_, theirs.coef_, 1e-11)
    assert hasattr(model, "rank_") != iterate
    if not iterate:
        model = pickle.loads(pickle.dumps(model))
        assert model.rank_ == 57 - intercept
        assert_near(model.singular_, theirs.singular_, 1e-12)


@pytest.mark.parametrize("data", [dense(40, WIDE), text(200, WIDE)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5, 0.01])
@pytest.mark.parametrize(("intercept", "positive"), [(True, False), (False, False), (True, True)])
def test_the_elastic_net_is_optimal(data, l1_ratio, intercept, positive):
    X, y, weights = data
    model = ours.ElasticNet(0.002, l1_ratio=l1_ratio, fit_intercept=intercept, positive=positive)
    assert_optimal(model.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("most", [0, exact.MOST_COLUMNS])
def test_the_lasso_agrees_with_scikit_learn_with_or_without_the_exact_step(most, monkeypatch):
    monkeypatch.setattr(exact, "MOST_COLUMNS", most)
    X, y, weights = dense(50, 1200)
    theirs = linear_model.Lasso(0.2, tol=1e-15, max_iter=100_000).fit(X, y, weights)
    model = ours.Lasso(0.2).fit(X, y, weights)
    assert_near(model.coef_, theirs.coef_, 1e-10)
    assert np.array_equal(model.coef_ != 0, theirs.coef_ != 0)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_least_norm_ignores_directions_that_are_only_rounding(dtype):
    rng = np.random.default_rng(0)
    factors, loadings, y = rng.normal(size=(12, 2)), rng.normal(size=(2, WIDE)), rng.normal(size=12)
    model = ours.LinearRegression().fit((factors @ loadings).astype(dtype), y)
    expected = np.linalg.pinv(loadings) @ linear_model.LinearRegression().fit(factors, y).coef_
    assert model.rank_ == 2
    assert_near(model.coef_, expected, 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_enormous_penalty(form):
    X, y, _ = dense(8, WIDE)
    assert_near(ours.Ridge(1e250).fit(form(X), y).coef_, X.T @ (y - y.mean()) / 1e250, 1e-13)


def tall(twist):
    """Sparse, with an empty column. Its last column is a copy of the first, but for the twist."""
    X, y, weights = text(700, 310, 8)
    X = X.toarray()
    X[:, -2], X[:, -1] = 0.0, X[:, 0] * (1 + twist * np.cos(np.arange(700)))
    return X, y, weights


@pytest.mark.parametrize("alpha", [0, 0.3])
@pytest.mark.parametrize("twist", [0, 1e-11, 1e-6, 0.01])
@pytest.mark.parametrize("noise", [0, 1])
def test_a_tall_sparse_matrix_has_the_digits_of_the_moments(
    alpha, twist, noise, monkeypatch, recwarn
):
    monkeypatch.setattr(primal, "_LEAST_STEPS", 2000)
    X, y, weights = tall(twist)
    y = y if noise else X[:, -1] + 2 * X[:, 1]
    found, expected = (ours.Ridge(alpha).fit(each, y, weights) for each in (sparse.csr_array(X), X))
    assert_near(found.coef_, expected.coef_, 1e-13 if twist != 1e-11 else 1e-8)
    assert found.intercept_ == pytest.approx(expected.intercept_, rel=1e-12, abs=1e-14)
    assert found._results[0].has_moments == (not alpha and 0 < twist < 0.01)


@pytest.mark.parametrize("kind", ["a year and its square", "two times in milliseconds"])
def test_nearly_dependent_dense_columns_beside_sparse_ones(kind):
    rng = np.random.default_rng(20)
    X = rng.normal(size=(3000, 400)) * (rng.random((3000, 400)) < 0.02)
    if "year" in kind:
        X[:, 0] = rng.integers(2000, 2020, 3000)
        X[:, 1] = X[:, 0] ** 2
    else:
        X[:, 0] = 1.7e12 + np.arange(3000)
        X[:, 1] = X[:, 0] + rng.integers(0, 3, 3000)
    y = (X / X.std(axis=0)) @ rng.normal(size=400) + rng.normal(size=3000) + 1
    found, expected = (ours.Ridge(1e-9).fit(each, y) for each in (sparse.csr_array(X), X))
    assert not found._results[0].has_moments
    assert_near(found.coef_, expected.coef_, 1e-13)
    assert found.coef_[:2] == pytest.approx(expected.coef_[:2], rel=1e-13, abs=0)


def test_a_tall_sparse_matrix_has_standard_errors_on_request(monkeypatch):
    monkeypatch.setattr(primal, "_LEAST_STEPS", 2000)
    X, y, _ = tall(0.1)
    found = ours.LinearRegression().fit(sparse.csr_array(X), y).model_
    assert found.std_error == pytest.approx(gf.fit(X, y).std_error, rel=1e-12, nan_ok=True)


@pytest.mark.parametrize("data", [dense(30, WIDE), text(100, WIDE)])
@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
def test_the_dual_gap_is_the_textbook_one(data, l1_ratio, monkeypatch):
    X, y, _ = data
    model = ours.ElasticNet(0.01, l1_ratio=l1_ratio)
    assert 0 <= model.fit(X, y).dual_gap_ < 1e-13 * y.var()
    monkeypatch.setattr(working_sets, "MOST_SWEEPS", 1)
    monkeypatch.setattr(exact, "MOST_COLUMNS", 0)
    with pytest.warns(gf.GramfitWarning, match="stopped short"):
        b = model.fit(X, y).coef_
    # The elastic net is a lasso with the rows √l2 I added.
    l1, l2, r = 0.01 * len(y) * l1_ratio, 0.01 * len(y) * (1 - l1_ratio), y - model.predict(X)
    target, residuals = np.r_[y - y.mean(), 0 * b], np.r_[r, -np.sqrt(l2) * b]
    point = residuals * min(1, l1 / abs(X.T @ r - l2 * b).max())
    primal, dual = residuals @ residuals / 2 + l1 * abs(b).sum(), point @ (target - point / 2)
    assert model.dual_gap_ == pytest.approx((primal - dual) / len(y), rel=1e-9)
    assert model.dual_gap_ > 1e-6


def test_a_faint_penalty_on_copied_rows_and_columns():
    X, y, _ = dense(12, WIDE)
    X[6:9] = X[:3]
    X[:, 50:] = np.tile(X[:, :5], 2000)
    model = ours.Lasso(1e-12).fit(X, y)
    assert np.count_nonzero(model.coef_) == 8
    assert_near(model.predict(X)[:3], (y[:3] + y[6:9]) / 2, 1e-10)
    with pytest.warns(gf.GramfitWarning, match="stronger penalty"):
        ours.ElasticNet(1e-12).fit(X, y)


@pytest.mark.parametrize("data", [dense(30, 320), text(60, 320)])
def test_tol_sets_the_digits_of_the_held_out_errors(data, monkeypatch):
    X, y, _ = data
    usual, close = (ours.LassoCV(alphas=20, cv=3, tol=tol).fit(X, y) for tol in (1e-4, 1e-10))
    monkeypatch.setattr(choice, "LEAST_WIDTH", 1000)
    by_moments = ours.LassoCV(alphas=20, cv=3).fit(X, y)
    assert usual.alpha_ == close.alpha_ == pytest.approx(by_moments.alpha_)
    assert usual.mse_path_ == pytest.approx(close.mse_path_, rel=1e-4)
    if not sparse.issparse(X):  # where the optimum is unique
        assert close.mse_path_ == pytest.approx(by_moments.mse_path_, rel=1e-6)


@pytest.mark.parametrize("well_above", [0.0, 1.05])
def test_rough_alphas_are_solved_again_if_they_could_be_chosen(well_above, monkeypatch):
    X, y, _ = text(60, 320)
    close = ours.LassoCV(alphas=30, cv=3, tol=1e-9).fit(X, y)
    monkeypatch.setattr(paths, "_MANY_COLUMNS", 0)
    monkeypatch.setattr(paths, "_WELL_ABOVE", well_above)
    found, best = ours.LassoCV(alphas=30, cv=3).fit(X, y), close.mse_path_.mean(axis=1).argmin()
    assert found.alpha_ == close.alpha_
    assert found.mse_path_[best] == pytest.approx(close.mse_path_[best], rel=1e-6)
    assert 1e-5 < abs(found.mse_path_ / close.mse_path_ - 1).max() < 1e-2


def test_cross_validation_that_stops_short_says_so(monkeypatch):
    X, y, _ = dense(20, 320)
    monkeypatch.setattr(working_sets, "MOST_SWEEPS", 1)
    with pytest.warns(gf.GramfitWarning, match="held-out errors are rough"):
        ours.LassoCV(alphas=5, cv=2).fit(X, y)


def test_bounds_alone():
    X, y, _ = dense(20, WIDE)
    model = ours.LinearRegression(positive=True).fit(X, y)
    assert model.coef_.min() == 0
    assert_near(model.predict(X), y, 1e-13)
    model = ours.Ridge(2.0, positive=True).fit(X, y)
    assert_near(model.coef_, np.maximum(X.T @ (y - model.predict(X)) / 2, 0), 1e-8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "method", [gf.Ridge(5.0), gf.Lasso(0.1), gf.ElasticNet(0.1), gf.Ridge(), gf.Lasso(folds=3)]
)
def test_both_sides_of_the_switch_agree(form, intercept, method, monkeypatch):
    X, y, weights = dense(24, 60)
    X[abs(X) < 1] = 0.0
    X[:, 7], X[:, 8], weights[3] = 0.1, X[:, 8] + 1e8 * intercept, 0.0
    options = {"weights": weights, "intercept": intercept, "method": method}
    by_moments = gf.fit(form(X), y, **options)
    monkeypatch.setattr(choice, "LEAST_WIDTH", 10)
    by_rows = gf.fit(form(X), y, **options)
    assert by_rows._result.solution.converged
    assert by_rows.alpha == pytest.approx(by_moments.alpha, rel=1e-9)
    assert_near(by_rows.predict(X), by_moments.predict(X), 1e-11)
    assert by_rows.r_squared == pytest.approx(by_moments.r_squared, rel=1e-11)
    if method.alpha is None:
        found, expected = (each._result.solution.cross_validation for each in (by_rows, by_moments))
        assert found.errors == pytest.approx(expected.errors, rel=1e-4)


def test_a_model_without_moments(tmp_path):
    X, y, _ = dense(30, WIDE)
    model = gf.fit(X, y, method=gf.Lasso(0.3))
    residuals = y - model.predict(X)
    assert model.r_squared == pytest.approx(1 - residuals.var() / y.var(), rel=1e-12)
    model.save(tmp_path / "model.json")
    for copy in gf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model)):
        assert np.array_equal(copy.predict(X), model.predict(X))
        assert str(copy.score(X, y)) == str(model.score(X, y))
    assert "Lasso on standardised columns" in str(copy.summary())
    with pytest.raises(gf.GramfitError, match="Fit all the rows at once"):
        model.update(X, y)
    with pytest.raises(gf.GramfitError, match="without their moments"):
        gf.merge(model, model)
    with pytest.raises(gf.GramfitError, match="limit is 10,000"):
        gf.fit(X, y)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_rows_can_be_added_to_a_wide_fit(form):
    X, y, _ = dense(20, 320)
    expected, first = linear_model.Ridge().fit(X, y).coef_, form(X[:9])
    estimator, method = ours.Ridge().fit(first, y[:9]), gf.Ridge(1.0, standardize=False)
    model, other = gf.fit(first, y[:9], method=method), gf.fit(X[9:], y[9:], method=method)
    first *= 0  # the models have copies
    assert not model._result.has_moments
    assert_near(estimator.partial_fit(X[9:], y[9:]).coef_, expected, 1e-11)
    assert_near(gf.merge(model, other).coef[1:], expected, 1e-11)
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_near(each.update(X[9:], y[9:]).coef[1:], expected, 1e-11)


def test_a_pickle_has_neither_the_rows_nor_very_many_moments():
    X, y, _ = dense(40, unsummed.MOST_SAVED + 1)
    model, expected = ours.Lasso(0.5).fit(X[:30], y[:30]), ours.Lasso(0.5).fit(X, y).coef_
    assert len(saved := pickle.dumps(model)) < X[:5].nbytes * 2
    with pytest.raises(gf.GramfitError, match="before the model is saved"):
        pickle.loads(saved).partial_fit(X[30:], y[30:])
    assert_near(model.partial_fit(X[30:], y[30:]).coef_, expected, 1e-13)


def test_least_norm_has_the_statistics_of_least_squares_on_request():
    X, y, _ = dense(6, 310)
    fitted = ours.LinearRegression().fit(X, np.column_stack([y, -y]))
    for each in pickle.loads(pickle.dumps(fitted)), fitted:
        assert each.model_[1].aliased == gf.fit(X, -y).aliased
        assert_near(each.coef_[0], exact_ridge(X, y, np.ones(6), 0)[1], 1e-14)
        assert each.rank_ == 5


def test_a_formula_with_a_factor_of_many_levels():
    rng = np.random.default_rng(0)
    levels = {name: [f"{name}{k % 200:03}" for k in rng.permutation(400)] for name in "abcdef"}
    x = rng.normal(size=400)
    table = pl.DataFrame({**levels, "x": x, "y": 2 * x + rng.normal(size=400)})
    gappy = pl.concat([table, table[:1].with_columns(y=None)], how="vertical_relaxed")
    model = gf.lm("y ~ a + x + b + c + d + e + f", gappy, method=gf.Ridge(2.0, standardize=False))
    dummies = table.to_dummies([*levels]).drop(f"{name}_{name}000" for name in levels)
    X, y = dummies.drop("y").to_numpy(), dummies["y"].to_numpy()
    assert not model._result.has_moments and model.n_dropped == 1
    assert_near(model.predict(table), linear_model.Ridge(2.0).fit(X, y).predict(X), 1e-11)


def test_memory_goes_with_the_data():
    X, y, _ = text(60, 1_000_000)
    tracemalloc.start()
    model = gf.fit(X, y, method=gf.Ridge(1.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * X.shape[1] and model.r_squared > 0.9


def test_an_iteration_that_stops_short_says_so(monkeypatch):
    X, y, _ = text(100, WIDE)
    monkeypatch.setattr(krylov, "MOST_STEPS", 2)
    monkeypatch.setattr(working_sets, "MOST_SWEEPS", 1)
    monkeypatch.setattr(exact, "MOST_COLUMNS", 0)
    monkeypatch.setattr(fits, "MOST_WRITTEN_OUT", 0)
    for method in gf.Ridge(1.0), gf.Lasso(0.01):
        with pytest.warns(gf.GramfitWarning, match="stopped short"):
            gf.fit(X, y, method=method)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bad_values_are_named(form):
    X, y, weights = dense(8, WIDE)
    with pytest.raises(gf.GramfitError, match="Change their units"):
        gf.fit(form(X * 1e200), y, method=gf.Ridge(1.0))
    with pytest.raises(gf.GramfitError, match="can't be negative"):
        gf.fit(form(X), y, weights=-weights, method=gf.Ridge(1.0))
    X[5, 9000] = np.nan
    with pytest.raises(gf.GramfitError, match="row 5 of column 'x9001'"):
        gf.fit(form(X), y, method=gf.Lasso(1.0))


def test_the_moments_take_over_values_out_of_range():
    X, y, _ = dense(8, 310)
    plain, tiny = (gf.fit(X * unit, y, method=gf.Ridge(1.0)) for unit in (1.0, 2.0**-700))
    assert_near(tiny.predict(X * 2.0**-700), plain.predict(X), 1e-13)
