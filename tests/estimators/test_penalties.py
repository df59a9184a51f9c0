"""Ridge, the lasso and the elastic net: against scikit-learn, fractions and optimality."""

import json
import pickle
from fractions import Fraction
from functools import reduce

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from oracle import X, Y, conditioned, digits
from scipy import sparse
from sklearn import linear_model
from sklearn.preprocessing import StandardScaler

import gramfit as gf
from gramfit.cli.fit import fit as fit_command
from gramfit.core.rows import Part, Rows
from gramfit.design.arrays import ArrayDesign
from gramfit.estimators.penalised import folds
from gramfit.fitting.pipeline import estimate
from gramfit.inference.result import Options

TIGHT = {"tol": 1e-14, "max_iter": 1_000_000}
KINDS = [gf.Ridge, gf.Lasso, gf.ElasticNet]


def sample(rows=120, columns=8, seed=0):
    """Correlated columns in unlike units, of which half matter; the response; and weights."""
    rng = np.random.default_rng(seed)
    plain = rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = 3 + plain[:, ::2] @ rng.normal(size=(columns + 1) // 2) + rng.normal(size=rows)
    return (plain + 1) * np.geomspace(0.2, 8, columns), y, rng.uniform(0.1, 3, rows)


def peer(kind, alpha, A, y, weights=None, intercept=True, standardize=True):
    """scikit-learn's intercept and slopes, in the data's units."""
    scale = np.ones(A.shape[1])
    if standardize:
        scale = StandardScaler().fit(A, sample_weight=weights).scale_
        scale = scale if intercept else np.sqrt(np.average(A**2, axis=0, weights=weights))
    options = {"solver": "svd"} if kind is gf.Ridge else TIGHT
    model = getattr(linear_model, kind.__name__)(alpha, fit_intercept=intercept, **options)
    model.fit(A / scale, y, weights)
    return np.append(model.intercept_, model.coef_ / scale)[1 - intercept :]


def exact_optimum(A, y, l1, l2, signs):
    """In fractions: the stationary point of RSS / 2 + l1 Σ|b| + l2 Σb² / 2 with these signs.

    It is checked to be the optimum. Returns the intercept and the slopes.
    """
    table = np.vectorize(Fraction, otypes=[object])(np.column_stack([A, y]))
    means = table.sum(axis=0) / len(y)
    gram, active = (table - means).T @ (table - means), np.flatnonzero(signs)
    system = gram[np.ix_(active, [*active, -1])]
    for i, j in enumerate(active):
        system[i, i] += l2
        system[i, -1] -= l1 * int(signs[j])
    for i in range(len(active)):
        system[i] /= system[i, i]
        for other in set(range(len(active))) - {i}:
            system[other] -= system[other, i] * system[i]
    slopes = np.zeros(A.shape[1], dtype=object)
    slopes[active] = system[:, -1]
    assert all(np.sign(slopes) == signs)
    assert all(abs(gram[:-1, -1] - gram[:-1, :-1] @ slopes)[signs == 0] <= l1)
    return np.append(means[-1] - means[:-1] @ slopes, slopes).astype(float)


def curve_of(model):
    return model._result.solution.cross_validation


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_agrees_with_scikit_learn(kind, standardize, intercept, weighted):
    A, y, weights = sample()
    weights = weights if weighted else None
    for alpha in (1e-3, 0.2, 30):
        model = gf.fit(A, y, weights, intercept, kind(alpha, standardize=standardize))
        expected = peer(kind, alpha, A, y, weights, intercept, standardize)
        np.testing.assert_allclose(model.coef, expected, rtol=1e-8, atol=0)
        errors = y - A @ expected[intercept:] - expected[0] * intercept
        total = y - np.average(y, weights=weights) * intercept
        unexplained = np.average(errors**2, weights=weights) / np.average(total**2, weights=weights)
        assert model.r_squared == pytest.approx(1 - unexplained, abs=1e-9)


AWKWARD = {
    "wide": lambda rng: rng.normal(size=(12, 40)),
    "copies": lambda rng: rng.normal(size=(30, 4))[:, rng.integers(0, 4, 12)] * ([1, -2, 0.1] * 4),
    "ties": lambda rng: rng.integers(0, 2, (9, 25)).astype(float),
    "nearly copies": lambda rng: rng.normal(size=(60, 1)) + 1e-4 * rng.normal(size=(60, 15)),
    "powers": lambda rng: rng.random((50, 1)) ** np.arange(1, 13),
    "many": lambda rng: rng.normal(size=(400, 150)) + rng.normal(size=(400, 1)),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
def test_optimality_conditions(name, l1_ratio):
    for seed, alpha in enumerate([0.3, 1e-2, 1e-4, 1e-7]):
        rng = np.random.default_rng(seed)
        A = AWKWARD[name](rng)
        y = np.round(A @ rng.normal(size=A.shape[1]) + rng.normal(size=len(A)))
        model = gf.fit(A, y, method=gf.ElasticNet(alpha, l1_ratio))
        errors, spread = y - model.predict(A), A.std(axis=0)
        b, varies = model.coef[1:] * spread, spread > 0
        pull = (A - A.mean(axis=0)).T @ errors / len(y) / np.where(varies, spread, 1)
        pull -= alpha * (1 - l1_ratio) * b
        assert abs(errors.mean()) < 1e-13
        assert abs(pull - alpha * l1_ratio * np.sign(b))[b != 0].max(initial=0) < 1e-13
        assert abs(pull[b == 0]).max(initial=0) < alpha * l1_ratio + 1e-13
        if l1_ratio == 1:
            assert np.count_nonzero(b) < len(y)


@pytest.mark.parametrize("name", ["timestamps", "units", "years", "conditioned"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_digit_is_right(name, kind):
    rng = np.random.default_rng(1)
    plain, alpha = rng.normal(size=(32, 4)), 2.0**-6
    A = {
        "timestamps": plain + [1.7e9, 1e12, 0, -3e6],
        "units": plain * [1e15, 1, 1e-3, 1e9],
        "years": rng.integers(2000, 2030, (32, 1)).astype(float) ** np.arange(1, 5),
        "conditioned": 1e9 * conditioned(rng, 32, 4, 1e7),
    }[name]
    y = plain @ [2, -1, 0.5, 0] + rng.normal(size=32)
    coef = gf.fit(A, y, method=kind(alpha, standardize=False)).coef
    l1, l2 = {gf.Ridge: (0, 1), gf.Lasso: (32, 0), gf.ElasticNet: (16, 16)}[kind]
    expected = exact_optimum(A, y, l1 * Fraction(alpha), l2 * Fraction(alpha), np.sign(coef[1:]))
    assert digits(coef[expected != 0], expected[expected != 0]) >= 14.5


def test_ridge_leaves_the_intercept_alone():
    assert list(gf.fit(X, Y + 100, method=gf.Ridge(5, standardize=False)).coef) == [102, 1]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", [None, 0.05])
def test_units_do_not_decide_the_model(kind, alpha):
    A, y, _ = sample()
    A[:, 2] = np.round(A[:, 2] * 64) / 64  # so that the offset below rounds nothing
    other = A * [1e9, 1e-9, 1, 1e200, 1e-200, 1, -3, 1] + [0, 0, 1.7e12, 0, 0, 0, 0, 0]
    first, second = (gf.fit(B, y, method=kind(alpha)) for B in (A, other))
    assert second.alpha == pytest.approx(first.alpha, rel=1e-12)
    np.testing.assert_allclose(second.predict(other), first.predict(A), rtol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", [None, 0.1])
def test_constant_columns_and_responses(kind, alpha):
    A, y, _ = sample(40, 3)
    rounding = np.where(np.arange(40) % 2, 0.1 + 0.2, 0.3)
    padded = np.column_stack([A, np.full(40, 0.1), np.zeros(40), rounding])
    expected = np.append(gf.fit(A, y, method=kind(alpha)).coef, [0, 0, 0])
    for form in (padded, sparse.csr_array(padded)):
        np.testing.assert_allclose(gf.fit(form, y, method=kind(alpha)).coef, expected, rtol=1e-11)
    assert list(gf.fit(A, np.full(40, 0.7), method=kind(alpha)).coef) == [0.7, 0, 0, 0]
    assert gf.fit(A[:, :0], y, method=kind(alpha)).coef == pytest.approx([y.mean()])


def test_copies_share_under_ridge_and_the_first_takes_all_under_the_lasso():
    copies = np.column_stack([X, X, 2 * X])
    assert gf.fit(copies, Y, method=gf.Ridge(5)).coef[1:] == pytest.approx([0.375, 0.375, 0.1875])
    slopes = gf.fit(copies, Y, method=gf.Lasso(2**-0.5)).coef[1:]
    assert list(slopes) == [pytest.approx(1), 0, 0]


def test_a_penalty_too_weak_to_share_out_copies_warns():
    with pytest.warns(gf.GramfitWarning, match="Raise alpha"):
        model = gf.fit(np.column_stack([X, X]), Y, method=gf.Ridge(1e-40))
    assert model.predict([[6, 6]]) == pytest.approx([9.5])


def test_no_inference_after_a_penalty():
    model = gf.fit(X, Y, method=gf.Lasso(0.1))
    assert np.isnan([*model.p_value, *model.std_error, model.aic, model.f_value]).all()
    assert "a penalty biases the estimates" in " ".join(str(model).split())
    for call in (model.anova, lambda: model.predict_interval(X), lambda: model.test("x1 = 0")):
        with pytest.raises(gf.GramfitError, match="penalty"):
            call()
    with pytest.raises(gf.GramfitError, match="no standard errors"):
        gf.fit(X, Y, method=gf.Ridge(1), errors="HC3")
    assert gf.fit(X, Y, method=gf.Lasso(0)).std_error[1] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "field, value",
    [
        *[("alpha", value) for value in (-1, np.nan, np.inf, "1", True, [1, 2])],
        *[("l1_ratio", value) for value in (1.5, None)],
        *[("folds", value) for value in (1, 2.5, 10**6)],
        ("seed", -1),
        ("standardize", "no"),
    ],
)
def test_bad_fields_are_named(field, value):
    with pytest.raises(gf.GramfitError, match=f"^{field} must be"):
        gf.ElasticNet(**{field: value})


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "rows, weighted, intercept, standardize",
    [(120, False, True, True), (120, True, True, False), (60, True, False, True), (9, 0, 1, 1)],
)
def test_the_curve_is_that_of_refitting_each_fold(kind, rows, weighted, intercept, standardize):
    A, y, weights = sample(rows)
    weights, intercept = weights if weighted else np.ones(rows), bool(intercept)
    model = gf.fit(A, y, weights, intercept, kind(standardize=bool(standardize), folds=4, seed=3))
    curve, fold = curve_of(model), folds.folds_of(np.arange(rows), 4, 3)
    for at in (0, 20, curve.chosen, 45):
        squares = np.empty(rows)
        for held in (fold == k for k in range(4)):
            rest = A[~held], y[~held], weights[~held]
            coef = peer(kind, curve.alphas[at], *rest, intercept, standardize)
            squares[held] = (y[held] - A[held] @ coef[intercept:] - coef[0] * intercept) ** 2
        assert curve.errors[at] == pytest.approx(np.average(squares, weights=weights), rel=1e-6)
    assert model.alpha == curve.alphas[curve.errors.argmin()]
    expected = peer(kind, model.alpha, A, y, weights, intercept, standardize)
    np.testing.assert_allclose(model.coef, expected, rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("standardize", [True, False])
def test_the_path_reaches_a_small_effect_beside_a_large_one(kind, standardize):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(300, 2)) * [1e6, 1]
    y = A.sum(axis=1) + 0.01 * rng.normal(size=300)
    slopes = gf.fit(A, y, method=kind(standardize=standardize)).coef[1:]
    assert slopes == pytest.approx([1, 1], abs=0.005)


def test_folds_are_even_and_blind_to_periods():
    fold = folds.folds_of(np.arange(50_000), 5, 0)
    assert list(np.bincount(fold)) == [10_000] * 5
    assert abs(np.bincount(fold[::5]) - 2000).max() < 150
    assert 0.17 < (fold == folds.folds_of(np.arange(50_000), 5, 1)).mean() < 0.23
    assert list(folds.folds_of(np.arange(7, 50_000, 3), 5, 0)) == list(fold[7::3])


class Batched:
    """A source that sends its functions through pickle, as one on other processes does."""

    def __init__(self, A, y, usable, cuts):
        self.parts = []
        for start, stop in zip([0, *cuts], [*cuts, len(y)], strict=True):
            kept = np.flatnonzero(usable[start:stop])
            rows = Rows(len(kept), A.shape[1], (A[start + kept],), y[start + kept])
            self.parts.append(Part(rows, start, stop - start, str, kept))

    def reduce(self, *functions):
        summarise, merge = pickle.loads(pickle.dumps(functions))  # noqa: S301
        return reduce(merge, map(summarise, self.parts))


@pytest.mark.parametrize("cuts", [[], [1, 1, 8, 77], list(range(3, 120, 3))])
def test_folds_do_not_depend_on_batches_or_rows_left_out(cuts):
    A, y, _ = sample()
    usable = np.arange(120) % 7 > 0
    (result,) = estimate(
        Batched(A, y, usable, cuts), ArrayDesign(8, True, None), Options(), [gf.Lasso()]
    )
    expected = curve_of(gf.fit(A, y, usable * 1.0, method=gf.Lasso()))
    np.testing.assert_allclose(result.solution.cross_validation.errors, expected.errors, rtol=1e-7)


def test_long_data_in_any_layout_has_the_same_folds():
    A, y, _ = sample(150_000, 8)
    A = np.round(A * 8).astype(np.float32)
    # The sparse form is gathered whole, and the others in pieces.
    first, *others = (
        curve_of(gf.fit(form, y, method=gf.Lasso()))
        for form in (sparse.csr_array(A), A, np.asfortranarray(A), pl.DataFrame(A))
    )
    for other in others:
        np.testing.assert_allclose(other.errors, first.errors, rtol=1e-7)
    A[149_000, 3] = np.nan
    with pytest.raises(gf.GramfitError, match="row 149000 of column 'x4'"):
        gf.fit(A, y, method=gf.Lasso())


def test_few_rows():
    assert curve_of(gf.fit(X[:3], Y[:3], method=gf.Ridge())).folds == 3
    with pytest.raises(gf.GramfitError, match="too few rows.*Give alpha"):
        gf.fit(X[:1], Y[:1], method=gf.Ridge())
    with pytest.raises(gf.GramfitError, match="no rows"):
        gf.fit(X[:0], Y[:0], method=gf.Ridge())


@pytest.mark.parametrize("kind", KINDS)
def test_alpha_stays_fixed_through_saving_and_update(kind, tmp_path):
    A, y, _ = sample()
    data = pl.DataFrame({"y": y, "a": A[:, 0], "b": A[:, 1], "g": ["p", "q"] * 45 + ["r"] * 30})
    first = gf.lm("y ~ a + b + g", data[:80], method=kind(folds=4))
    first.save(tmp_path / "model.json")
    loaded = gf.load(tmp_path / "model.json")
    assert str(loaded) == str(first)
    later = loaded.update(data[80:])
    assert later.alpha == first.alpha
    expected = gf.lm("y ~ a + b + g", data, method=kind(first.alpha))
    np.testing.assert_allclose(later.coef, expected.coef, rtol=1e-13)
    assert "4-fold cross-validation on the first 80 rows" in str(later)


def test_the_summary_shows_the_choice_and_the_plot_the_curve():
    A, y, _ = sample()
    model = gf.fit(A, y, method=gf.Lasso())
    assert f"5-fold cross-validation chose alpha = {model.alpha:.4g}" in str(model)
    axes, _ = model.plot().axes
    curve, choice = axes.lines
    np.testing.assert_array_equal(curve.get_ydata(), curve_of(model).errors)
    assert choice.get_xdata()[0] == model.alpha
    assert model.plot(A, y).axes[-1].get_xlabel() == "alpha"


def test_command_line(tmp_path):
    A, y, _ = sample(60, 3)
    pl.DataFrame(A).with_columns(y=y).write_csv(path := tmp_path / "rows.csv")
    flags = "--method elastic-net --l1-ratio 0.9 --no-standardize --folds 3 --seed 7 --format json"
    report = json.loads(
        CliRunner().invoke(fit_command, ["y ~ .", str(path), *flags.split()]).stdout
    )
    model = gf.fit(A, y, method=gf.ElasticNet(None, 0.9, standardize=False, folds=3, seed=7))
    assert report["statistics"]["alpha"] == pytest.approx(model.alpha)
    assert [row["estimate"] for row in report["coefficients"]] == pytest.approx(model.coef)
    assert {row["p_value"] for row in report["coefficients"]} == {None}
