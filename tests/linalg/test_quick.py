"""Fits from float64 moments, and the switch to exact ones, against 80-digit arithmetic."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from oracle import conditioned, digits, exact_fit
from scipy.linalg import hadamard

import gramfit as gf
from gramfit.core.rows import Rows
from gramfit.linalg import quick
from gramfit.linalg.correction import precision_bound
from gramfit.linalg.moments import centred, moments_of, recentred
from gramfit.sklearn import LinearRegression

pytestmark = pytest.mark.filterwarnings("ignore:.*nearly", "ignore:.*perfect")
MOVED = "small beside the change"

ROWS, COLUMNS = 1501, 19


@pytest.fixture
def any_size(monkeypatch):
    """The method doesn't depend on the size, and small cases are quick to solve exactly."""
    monkeypatch.setattr(quick, "_LEAST_COLUMNS", 1)
    monkeypatch.setattr(quick, "_LEAST_PRODUCTS", 0)
    monkeypatch.setattr("gramfit.fitting.small._MOST_COLUMNS", 0)


def is_quick(model):
    return model._result.moments.precision > 0


def whole(values):
    """Whole numbers, and the power of two by which they are too large."""
    fractions, exponents = np.frexp(np.asarray(values, float))
    least = int(exponents.min())
    numbers = (fractions * 2.0**53).astype(np.int64).astype(object)
    return numbers << (exponents - least).astype(object), 53 - least


def reference(X, y, weights=None, intercept=True):
    """Coefficients and standard errors, by sweeping the exact Gram matrix in 80 digits."""
    weights = np.ones(len(y)) if weights is None else weights
    columns, (w, power) = [*map(whole, [np.ones(len(y)), *X.T, y][1 - intercept :])], whole(weights)
    k = len(columns) - 1
    with localcontext(prec=80):
        gram = np.empty((k + 1, k + 1), object)
        for i, (a, s) in enumerate(columns):
            weighted = w * a
            for j, (b, t) in enumerate(columns[: i + 1]):
                gram[i, j] = gram[j, i] = weighted.dot(b) / Decimal(2) ** (s + t + power)
        for i in range(k):
            pivot, row = gram[i, i], gram[i].copy()
            gram -= np.outer(row, row / pivot)
            gram[i] = gram[:, i] = row / pivot
            gram[i, i] = -1 / pivot
        variance = abs(gram[k, k]) / (int(np.count_nonzero(weights)) - k)
        return gram[k, :k].astype(float), np.sqrt((-variance * gram.diagonal()[:k]).astype(float))


def assert_promises(model, X, y, weights=None, intercept=True):
    coef, errors = reference(X, y, weights, intercept)
    assert digits(model.coef, coef) >= 14
    assert digits(model.std_error, errors) >= 11


def case(kind, rows=ROWS, columns=COLUMNS):
    rng = np.random.default_rng(0)
    X, weights, noise = rng.random((rows, columns)), None, rng.normal(size=rows)
    match kind:
        case "dummies" | "sorted dummies":
            levels = rng.integers(0, columns + 1, rows)
            X = np.eye(columns + 1)[np.sort(levels) if "sorted" in kind else levels, 1:]
        case "repeated":
            X = rng.choice([0.1, 0.7], X.shape)
        case "sorted":
            X[:, :3] = np.sort(X[:, :3] ** [1, 3, 9], axis=0)
        case "late outlier":
            X[-2, 3], noise[-3] = 1e9, 1e7
        case "outlying row":
            X[-2] = 1e9
        case "offsets":
            X += np.geomspace(1, 1e12, columns)
        case "timestamps":
            X = 1_700_000_000_000_000 + rng.integers(0, 1000, X.shape)
        case "float32":
            X = X.astype("f4")
        case "units":
            X *= np.geomspace(1e-25, 1e25, columns)
        case "extreme units":
            X *= np.geomspace(1e-60, 1e60, columns)
        case "condition 10" | "condition 1e3" | "condition 1e8":
            X = conditioned(rng, rows, columns, float(kind.split()[1]))
        case "weights":
            weights = 10 ** rng.uniform(-6, 6, rows)
        case "zero weights":
            weights = rng.integers(0, 3, rows)
            X[weights == 0] *= 1e20
        case "heavy rows":
            weights = np.where(np.arange(rows) % 500 == 7, 1e3, 1e-6)
        case "no noise":
            noise *= 0
    y = (X - X[0]) / X.std(axis=0) @ rng.normal(size=columns) + noise
    if kind == "tiny coefficients":
        y = noise - np.c_[np.ones(rows), X] @ reference(X, noise)[0] * (1 - 1e-12)
    return X, y, weights


QUICK = [
    *("plain", "dummies", "sorted dummies", "repeated", "sorted", "late outlier", "offsets"),
    *("timestamps", "float32", "units", "condition 10", "weights", "zero weights", "no noise"),
    "tiny coefficients",
]
EXACT = ["outlying row", "extreme units", "condition 1e3", "condition 1e8", "heavy rows"]


def test_the_reference_agrees_with_fractions():
    X, y, weights = case("weights", 40, 3)
    exact = exact_fit(X, y, weights)
    assert digits(np.array(reference(X, y, weights)), [exact.coef, exact.std_error]) == 15


@pytest.mark.parametrize("kind", QUICK + EXACT)
def test_the_promises_hold_on_both_sides_of_the_switch(any_size, kind):
    X, y, weights = case(kind)
    model = gf.fit(X, y, weights)
    assert_promises(model, X, y, weights)
    assert is_quick(model) == (kind in QUICK)


@pytest.mark.parametrize("kind", ["sorted dummies", "repeated", "sorted", "weights"])
def test_the_precision_bounds_the_error_of_wide_moments(kind):
    X, y, weights = case(kind, 6000, 150)
    rows = Rows(*X.shape, (X,), y, weights)
    rough, cholesky, _ = quick.quick_fit([rows], True)
    exact = recentred(moments_of(rows), rough.shifts)
    error = np.triu((rough.gram - exact.gram).sum(axis=0)[1:152, 1:152])
    whiten = np.linalg.inv(np.linalg.cholesky(centred(exact, True)))
    found = np.linalg.norm(whiten @ (error + np.triu(error, 1).T) @ whiten.T, 2)
    assert 0 < found < precision_bound(cholesky)
    assert found / 4 < rough.precision < precision_bound(cholesky) / 4


@pytest.mark.parametrize("kind", ["seasons", "rare"])
def test_dummies_do_not_mislead_the_sample(kind):
    rows = np.arange(61 * 552)
    X = (
        rows[:, None] % 61 == np.arange(60)
        if kind == "seasons"
        else rows[:, None] // 9 == rows[:70]
    )
    assert is_quick(gf.fit(X, np.sin(rows)))


def test_a_wide_fit_with_a_known_answer():
    """Orthogonal columns of ±1, mixed by a triangle of whole numbers. Nothing is rounded."""
    signs, slopes = np.tile(hadamard(2048)[:, np.arange(256) * 7], (4, 1)), np.arange(1.0, 201)
    X = signs[:, 1:201] + np.c_[np.zeros(8192), signs[:, 1:200]] / 2
    model = gf.fit(X, 3 + X @ slopes + signs[:, 255])
    variances = np.r_[1, (1 - 0.25 ** slopes[::-1]) / 0.75] / (8192 - 201)
    assert is_quick(model)
    assert digits(model.coef, np.r_[3, slopes]) == 15
    assert digits(model.std_error, np.sqrt(variances)) >= 13


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("kind", ["no noise", "zero weights", "sorted dummies", "condition 10"])
def test_narrow_data_without_noise_is_summed_once(monkeypatch, kind, intercept):
    monkeypatch.delattr("gramfit.linalg.least_squares._refine")
    X, _, weights = case(kind, 300, 5)
    y = X @ np.arange(1.0, 6) + 1e-13 * np.sin(np.arange(300))
    model, exact = gf.fit(X, y, weights, intercept), exact_fit(X, y, weights, intercept)
    assert digits(model.coef, exact.coef) >= 14
    assert digits(model.std_error, exact.std_error) >= 14


def test_a_perfect_fit_shows_as_one(any_size):
    X = np.random.default_rng(0).integers(0, 100, (ROWS, COLUMNS))
    slopes = np.arange(COLUMNS) % 3
    model = gf.fit(X, X @ slopes)
    assert is_quick(model)
    assert (model.coef.tolist(), model.sigma) == ([0, *slopes], 0)


@pytest.mark.parametrize("column", ["sum", "constant", "zero"])
def test_the_exact_pass_chooses_the_rank(any_size, column):
    X, y, _ = case("plain")
    extra = {"sum": X[:, 0] + X[:, 5], "constant": np.full(ROWS, 0.1), "zero": np.zeros(ROWS)}
    model = gf.fit(np.c_[X, extra[column]], y)
    assert model.aliased == [f"x{COLUMNS + 1}"]
    assert digits(model.coef[:-1], reference(X, y)[0]) >= 14
    assert not is_quick(model)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("place", range(3))
def test_a_bad_value_is_named(any_size, place, bad):
    X, y, weights = case("zero weights")
    weights = weights.astype(float)
    weights[1001] = 0
    (X[:, 7], y, weights)[place][1001] = bad
    with pytest.raises(gf.GramfitError, match="row 1,?001"):
        gf.fit(X, y, weights)


def test_the_bits_depend_on_neither_layout_nor_threads(monkeypatch):
    X, y, _ = case("plain", 40_003, 70)
    model = gf.fit(X, y)
    assert is_quick(model)
    layouts = np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2], dict(enumerate(X.T))
    for threads, given in zip("135", layouts, strict=True):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        other = gf.fit(given, y)
        assert np.array_equal([other.coef, other.std_error], [model.coef, model.std_error])


@pytest.mark.filterwarnings(f"ignore:.*{MOVED}")
@pytest.mark.parametrize("kind", ["plain", "offsets", "zero weights"])
def test_a_saved_model_keeps_its_precision_and_takes_more_rows(any_size, kind, tmp_path):
    X, y, weights = case(kind)
    weights = np.ones(ROWS) if weights is None else weights
    first = gf.fit(X[:1400], y[:1400], weights[:1400])
    first.save(tmp_path / "m.json")
    loaded = gf.load(tmp_path / "m.json")
    assert np.array_equal([loaded.coef, loaded.std_error], [first.coef, first.std_error])
    updated = loaded.update(X[1400:], y[1400:], weights[1400:])
    assert updated._result.moments.precision == first._result.moments.precision > 0
    assert_promises(updated, X, y, weights)


@pytest.mark.filterwarnings(f"ignore:.*{MOVED}")
def test_the_moments_give_the_refined_fit(any_size):
    """So a row that changes nothing leaves even tiny coefficients their digits."""
    X, y, _ = case("tiny coefficients")
    assert_promises(gf.fit(X, y).update(X[:1], y[:1], [0.0]), X, y)


def test_the_fitted_rows_are_recognised(any_size):
    X, y, _ = case("offsets")
    model = gf.fit(X, y)
    assert is_quick(model)
    assert model.diagnostics(X, y)["leverage"].sum() == pytest.approx(COLUMNS + 1)
    with pytest.raises(gf.GramfitError, match="not the rows"):
        model.diagnostics(X, y[::-1])


def test_an_estimator_that_cannot_refine_has_exact_moments(any_size):
    X, y, _ = case("plain")
    assert not is_quick(gf.fit(X, y, method=gf.GradientDescent()))
    assert not is_quick(gf.fit(X, y, method=gf.Ridge(1.0)))


@pytest.mark.parametrize("kind", ["plain", "sorted dummies", "repeated", "weights", "no noise"])
def test_the_promises_hold_without_an_intercept(any_size, kind):
    X, y, weights = case(kind)
    X = np.c_[np.ones(ROWS), X] if kind == "plain" else X
    model = gf.fit(X, y, weights, intercept=False)
    assert is_quick(model)
    assert_promises(model, X, y, weights, False)


def test_each_of_several_responses_is_refined(any_size):
    X, y, _ = case("tiny coefficients")
    Y = np.c_[1e6 + X[:, 0] ** 2, y]
    found = quick.quick_fit([Rows(*X.shape, (X,), Y)], True)
    for fit, response in zip(found.fits, Y.T, strict=True):
        assert digits(fit.linear_predictor.coef[0, :-1], reference(X, response)[0]) >= 14
    assert digits(LinearRegression().fit(X, Y).coef_[1], reference(X, y)[0][1:]) >= 14


def test_a_frame_is_fitted_in_batches_without_its_incomplete_rows(any_size, monkeypatch):
    monkeypatch.setattr("gramfit.data.table.BATCH_ROWS", 400)
    X, y, weights = case("weights")
    y[400:800] = y[3] = np.nan
    frame = {f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}
    model, kept = gf.lm("y ~ .", frame, weights), ~np.isnan(y)
    assert is_quick(model)
    assert (model.n, model.n_dropped) == (ROWS - 401, 401)
    assert_promises(model, X[kept], y[kept], weights[kept])


@pytest.mark.parametrize("kind", ["plain", "repeated", "dummies"])
def test_more_rows_warn_of_just_the_coefficients_that_lose_digits(any_size, kind, tmp_path):
    X, y, _ = case(kind)
    y -= X[:, 4] * reference(X, y)[0][5] * (1 - 1e-7)
    first = gf.fit(X[:1000], y[:1000])
    with pytest.warns(gf.GramfitWarning, match=f"{MOVED}.*'x5'") as caught:
        model = first.update(X[1000:], y[1000:])
    message = str(caught[0].message)
    for name, ours, exact in zip(model.names, model.coef, reference(X, y)[0], strict=True):
        claimed = int(message.split("only ")[1].split()[0]) if repr(name) in message else 14
        assert digits(ours, exact) >= claimed
    model.save(tmp_path / "m.json")
    with pytest.warns(gf.GramfitWarning, match=f"{MOVED}.*'x5'"):  # it stays as far away
        gf.load(tmp_path / "m.json").update(X[:1], y[:1], [0.0])
    with pytest.warns(gf.GramfitWarning, match=f"{MOVED}.*'x5'"):
        gf.merge(first, gf.fit(X[1000:], y[1000:]))


def test_more_rows_are_silent_if_every_digit_is_kept(any_size):
    X, noise = np.split(np.random.default_rng(0).normal(size=(ROWS, COLUMNS + 1)), [COLUMNS], 1)
    y = 1 + X.sum(axis=1) + noise[:, 0]
    model = gf.fit(X[:1000], y[:1000]).update(X[1000:], y[1000:])
    assert is_quick(model)
    assert not model._result.solution.warnings
    assert_promises(model, X, y)


def test_coefficients_near_zero_raise_no_false_alarm(any_size):
    X, noise = np.split(np.random.default_rng(0).normal(size=(ROWS, COLUMNS + 1)), [COLUMNS], 1)
    y = X[:, ::2].sum(axis=1) + noise[:, 0]
    first = gf.fit(X[:1000], y[:1000])
    for model in first.update(X[1000:], y[1000:]), gf.merge(first, gf.fit(X[1000:], y[1000:])):
        assert is_quick(model)
        assert not model._result.solution.warnings
        assert_promises(model, X, y)
