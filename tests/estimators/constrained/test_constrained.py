"""Least squares under restrictions: against R, exact fractions and the optimality conditions."""

import json
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog, nnls

import gramfit as gf
from gramfit.cli import main
from gramfit.estimators.constrained import active_set, guess

HERE = Path(__file__).parent
DATA = pl.read_csv(HERE / "returns.csv")
R = json.loads((HERE / "answers.json").read_text())
FORMULA = "y ~ a + b + c + d + e + f"
EQUALITIES = gf.Constrained("a + b = 1", "c = 2 * d", "f = 0.25")
PROGRAMS = {
    "long_only": gf.Constrained(lower=0, total=1),
    "capped": gf.Constrained(lower=0.05, upper=0.3, total=1),
    "ordered": gf.Constrained("a >= b & b >= c", ["c >= d", "d >= e", "f <= e"]),
    "mixed": gf.Constrained("(Intercept) + 2 * a = 1", "b + d <= 0.4", "3 * c >= e + 0.1"),
}


def fit(method, data=DATA, **options):
    return gf.lm(FORMULA, data, "w", method, **options)


@pytest.mark.parametrize("name", PROGRAMS)
def test_inequalities_match_quadprog(name):
    model = fit(PROGRAMS[name])
    assert_allclose(model.coef, R["quadprog"][name], 1e-11, 1e-13)
    assert np.isnan(model.std_error).all()


@pytest.mark.parametrize(
    ("kind", "options"),
    [("classical", {}), ("HC3", {"errors": "HC3"}), ("clustered", {"cluster": "firm"})],
)
def test_equalities_keep_their_errors_also_when_saved(kind, options):
    model, expected = fit(EQUALITIES, **options), R["equalities"]
    for each in model, pickle.loads(pickle.dumps(model)):
        assert_allclose(each.coef, expected["coef"], 1e-12)
        assert_allclose(each.cov[:6, :6], expected[kind], 1e-10)
        assert np.isnan(each.std_error[6])
        assert each.aliased == []
        assert "No std_error for 'f': the restrictions fix" in str(each)


def test_statistics_intervals_and_tests_match_r():
    model, expected = fit(EQUALITIES), R["equalities"]
    for name in "df_resid", "sigma", "aic":
        assert_allclose(getattr(model, name), expected[name], 1e-12)
    for name in "leverage", "cooks_distance":
        assert_allclose(model.diagnostics(DATA)[name], expected[name], 1e-10)
    assert_allclose(model.predict_interval(DATA, "confidence")["low"], expected["low"], 1e-11)
    assert_allclose(model.test("b = 0.5", "e").f_value, expected["joint_f"], 1e-11)
    assert_allclose(gf.compare(model, fit(None))["f_value"][1], expected["against_full"], 1e-11)
    assert_allclose(model.estimate("a - b")["std_error"], 2 * model.std_error[1], 1e-13)
    with pytest.warns(gf.GramfitWarning, match="restrictions fix"):
        assert model.estimate("a + b")["estimate"][0] == 1
    assert "restrictions" in model.check(DATA)["meaning"][-1]


def test_the_overall_f_exists_where_zero_slopes_are_allowed():
    model, same = gf.lm("y ~ a + b", DATA, method=gf.Constrained("a = b")), "y ~ I(a + b)"
    assert_allclose(model.f_value, gf.lm(same, DATA).f_value, 1e-12)
    assert np.isnan(fit(EQUALITIES).f_value)


def test_what_restrictions_would_make_wrong_is_refused():
    model = fit(EQUALITIES)
    for ask in model.anova, lambda: model.anova(2), lambda: model.anova(3), model.vif:
        with pytest.raises(gf.GramfitError, match="restrictions tie"):
            ask()
    with pytest.raises(gf.GramfitError, match="that the fit imposed"):
        model.test("a + b = 2")
    assert "has restrictions" in gf.compare(gf.lm("y ~ a", DATA, "w"), model)["note"][1]
    with pytest.raises(gf.GramfitError, match="'c >= 0' binds"):
        fit(gf.Constrained("c >= 0"), errors="HC1").test("a = 0")


def test_slack_inequalities_and_redundant_equalities_change_nothing():
    assert_array_equal(fit(gf.Constrained(lower=-5, upper=np.inf)).cov, fit(None).cov)
    more = "0.3 * a + 0.3 * b = 0.1 + 0.2", "0.3 * c = 0.6 * d", "f >= 0.25", "a <= 9"
    model = fit(gf.Constrained(*EQUALITIES.restrictions, *more))
    assert_allclose(model.cov, fit(EQUALITIES).cov, 1e-13)
    assert_allclose(fit(gf.Constrained(upper=1 / 6, total=1)).coef[1:], 1 / 6, 1e-15)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (gf.Constrained("a = 1", "b = 2", "a + b = 4", "c = 0"), "meet 'a = 1', 'b = 2' and 'a"),
        (gf.Constrained("a >= 1", "a <= 0.5"), "contradict"),
        (gf.Constrained(lower=0.2, total=1), "contradict"),
        (gf.Constrained("a - a >= 1"), "contradict"),
        (gf.Constrained("a > 0"), "write >="),
        (gf.Constrained("a * b = 1"), "linear"),
        (gf.Constrained("a"), "linear"),
        (gf.Constrained("1 = 1"), "no coefficient"),
        (gf.Constrained("aa = 1"), "no coefficient 'aa'"),
        (gf.Constrained("a = 1e300 * 1e300"), "range"),
    ],
)
def test_bad_restrictions_are_explained(method, message):
    with pytest.raises(gf.GramfitError, match=message):
        fit(method)


@pytest.mark.parametrize("given", [{"lower": [0, 1]}, {"total": np.inf}, {"restrictions": 3}])
def test_bad_settings_are_refused(given):
    with pytest.raises(gf.GramfitError):
        gf.Constrained(**given)


@pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")
@pytest.mark.parametrize("seed", range(60))
def test_random_problems_meet_the_optimality_conditions_or_are_infeasible(seed, monkeypatch):
    monkeypatch.setattr(guess, "_FEW", 0 if seed % 3 == 0 else 99)
    random = np.random.default_rng(seed)
    rows, width, count = random.choice([4, 30]), random.integers(2, 8), random.integers(1, 10)
    X, y = random.normal(size=(rows, width)), random.normal(size=rows)
    X[:, -1] = X[:, 0] if seed % 5 == 0 else X[:, -1]
    intercept, equal = seed % 2, random.random(count) < 0.2
    names = ["(Intercept)"] * intercept + [f"x{j + 1}" for j in range(width)]
    A, c = random.integers(-2, 3, (count, len(names))), random.integers(-2, 2, count)
    texts = [
        " + ".join(map("{} * {}".format, a, names)) + f" {'=' if is_equal else '>='} {bound}"
        for a, bound, is_equal in zip(A, c, equal, strict=True)
    ]
    A, c = np.vstack([A, -A[equal]]), np.append(c, -c[equal])
    method = gf.Constrained(texts)
    if not linprog(np.zeros(len(names)), -A, -c, bounds=(None, None)).success:
        with pytest.raises(gf.GramfitError, match="contradict"):
            gf.fit(X, y, None, intercept, method)
        return
    b = np.nan_to_num(gf.fit(X, y, None, intercept, method).coef)
    Z, slack = np.column_stack([np.ones((rows, intercept)), X]), A @ b - c
    assert slack.min() > -1e-12
    assert nnls(A.T * (slack < 1e-12), Z.T @ (Z @ b - y))[1] < 1e-10


def test_a_portfolio_of_more_assets_than_days():
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 1)) + random.normal(size=(30, 60))
    y = X[:, :5].mean(axis=1) + random.normal(size=30)
    b = gf.fit(X, y, intercept=False, method=gf.Constrained(lower=0, total=1)).coef
    gradient = X.T @ (X @ b - y)
    assert b.min() == 0
    assert_allclose(b.sum(), 1, 1e-15)
    assert_allclose(gradient[b > 0], gradient.min(), 0, 1e-12)


@pytest.mark.parametrize("intercept", [False, True])
def test_hundreds_of_bounds_take_one_exact_step(intercept, monkeypatch):
    random = np.random.default_rng(1)
    X = 100 + random.normal(size=(300, 1)) + random.normal(size=(300, 120))
    y = X @ random.dirichlet(np.full(120, 0.1)) + random.normal(size=300)
    steps, reduced = [], active_set.reduced
    monkeypatch.setattr(active_set, "reduced", lambda *a: steps.append(a) or reduced(*a))
    method = gf.Constrained(lower=0, upper=0.05, total=1)
    model = gf.fit(X, y, intercept=intercept, method=method)
    b, gradient = model.coef[intercept:], X.T @ (model.predict(X) - y)
    level = gradient[(b > 0) & (b < 0.05)]
    assert len(steps) == 1
    assert_allclose([b.min(), b.max(), b.sum()], [0, 0.05, 1], 1e-15)
    assert_allclose(level, level[0], 1e-9)
    assert gradient[b == 0.05].max() < level[0] < gradient[b == 0].min()


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_wrong_guess_is_corrected(name, monkeypatch):
    def all_of_them(full, ridge, restrictions):
        return [k for k, each in restrictions.items() if not each.is_equality]

    monkeypatch.setattr(active_set, "likely_binding", all_of_them)
    assert_allclose(fit(PROGRAMS[name]).coef, R["quadprog"][name], 1e-11, 1e-13)


@pytest.mark.parametrize("held", [40, 20])
def test_a_capped_portfolio_that_many_weights_track_perfectly(held):
    """No gradient is left, so any such weights are optimal. Bounds bind only where they must."""
    random = np.random.default_rng(0)
    X = random.normal(size=(15, 1)) + random.normal(size=(15, 40))
    y, method = X[:, :held].mean(axis=1), gf.Constrained(lower=0, upper=0.05, total=1)
    with pytest.warns(gf.GramfitWarning, match="other coefficients may"):
        b = gf.fit(X, y, intercept=False, method=method).coef
    assert_allclose([b.sum(), *X @ b], [1, *y], 0, 1e-14)
    if held == 40:  # the shortest weights are about equal, and so far from their bounds
        assert_allclose(b, 1 / 40, 0, 0.02)
    else:
        assert (b.min(), b.max()) == (0, 0.05)


def test_a_column_of_zeros_may_take_up_the_rest_of_a_total():
    for seed in range(10):
        random = np.random.default_rng(seed)
        X = random.normal(size=(8, 1)) + random.normal(size=(8, 20))
        X[:, 2] = 0.0
        y = X @ random.dirichlet(np.full(20, 0.3))
        with pytest.warns(gf.GramfitWarning, match="other coefficients may"):
            model = gf.fit(X, y, method=gf.Constrained(lower=0, total=1))
        assert model.coef[1:].min() >= 0
        assert_allclose([model.coef[1:].sum(), *model.predict(X)], [1, *y], 0, 1e-14)


def exact(X, y, A, c):
    """The solution of Lagrange's equations, in fractions."""
    X, y, A, c = (np.vectorize(Fraction, [object])(np.array(a, float)) for a in (X, y, A, c))
    system = np.block([[X.T @ X, A.T, (X.T @ y)[:, None]], [A, 0 * A @ A.T, c[:, None]]])
    for k in range(len(system)):
        pivot = k + np.flatnonzero(system[k:, k])[0]
        system[[k, pivot]] = system[[pivot, k]]
        row = system[k] / system[k, k]
        system -= np.outer(system[:, k], row)
        system[k] = row
    return system[: X.shape[1], -1].astype(float)


@pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")
@pytest.mark.parametrize("unit", [1.0, 2.0**-400, 2.0**400])
@pytest.mark.parametrize("text", ["x1 + x2 + 3 * x5 = 1", "(Intercept) + x1 = 2", "x5 >= 1"])
def test_every_digit_on_powers_of_a_year(text, unit):
    years = np.arange(1990.0, 2020)
    X, y = years[:, None] ** np.arange(6) * unit, np.sin(years) * unit
    X[:, 0] = 1
    A, c = {"x": ([0, 1, 1, 0, 0, 3], 1), "(": ([1, 1, 0, 0, 0, 0], 2)}[text[0]]
    A = [0, 0, 0, 0, 0, 1] if ">" in text else A
    model = gf.fit(X[:, 1:], y, method=gf.Constrained(text))
    assert_allclose(model.coef, exact(X, y, [A], [c]), 4e-16)


def test_a_perfect_mixture_is_exact():
    X = np.random.default_rng(0).integers(0, 99, (20, 3))
    model = gf.fit(X, X @ [0.25, 0.75, 0], method=gf.Constrained(lower=0, total=1))
    assert model.coef.tolist() == [0, 0.25, 0.75, 0]
    assert model.sigma == 0


def test_restrictions_identify_collinear_columns():
    groups = np.arange(60) % 3
    model = gf.fit(np.eye(3)[groups], DATA["y"], method=gf.Constrained(total=0))
    coded = gf.lm('y ~ factor(g, contrasts = "sum")', DATA.with_columns(g=groups))
    assert model.aliased == []
    assert_allclose(model.coef[:3], coded.coef, 1e-14)
    assert_allclose(model.cov[:3, :3], coded.cov, 1e-12, 1e-16)
    assert_allclose(model.test("x1", "x2", "x3"), coded.test(coded.names[1:]), 1e-12)
    with pytest.raises(gf.GramfitError, match="that the fit imposed"):
        model.test("x1", "x2", "x3 = 1")


def test_what_stays_unsettled_is_said():
    data = DATA.with_columns(twin=pl.col("a") + 1e6)
    model = gf.lm("y ~ a + twin + b + c", data, method=gf.Constrained("b + c = 1"))
    assert model.aliased == ["twin"]
    assert model.coefficients()["estimable"].to_list() == [False, False, False, True, True]
    assert_allclose(model.residuals(data), data["y"] - model.predict(data), 0, 1e-14)
    with pytest.warns(gf.GramfitWarning, match="can't be estimated"):
        model.predict(data.with_columns(twin=0.0))
    assert len(gf.lm("y ~ a + twin", data, method=gf.Constrained(total=1)).aliased) == 1
    with pytest.warns(gf.GramfitWarning, match="other coefficients may"):
        gf.lm("y ~ a + twin", data, method=gf.Constrained(lower=0.1))


@pytest.mark.parametrize("errors", ["classical", "HC1"])
def test_every_coefficient_may_be_fixed(errors):
    model = gf.lm("y ~ 0 + a", DATA, method=gf.Constrained("a = 2"), errors=errors)
    assert (model["a"], model.df_resid) == (2, 60)
    assert_allclose(model.sigma**2, ((DATA["y"] - 2 * DATA["a"]) ** 2).mean(), 1e-14)
    assert "the restrictions fix" in str(model)
    assert_array_equal(model.predict_interval(DATA, "confidence")["low"], 2 * DATA["a"])


@pytest.mark.parametrize("method", [EQUALITIES, PROGRAMS["capped"]])
def test_update_and_merge_are_one_fit(method):
    first, second, whole = fit(method, DATA[:25]), fit(method, DATA[25:]), fit(method)
    for model in first.update(DATA[25:]), gf.merge(first, second):
        assert_allclose(model.coef, whole.coef, 1e-14)
        assert_allclose(model.std_error, whole.std_error, 1e-13)


def test_the_command_line(tmp_path):
    flags = ["--method", "constrained", "--restrict", "a <= 0.3", "--restrict", "b <= 0.3"]
    flags += ["--lower", "0.05", "--upper", "0.3", "--total", "1", "--weights", "w"]
    arguments = ["fit", FORMULA, str(HERE / "returns.csv"), "--save", str(tmp_path / "m.json")]
    assert "bind" in CliRunner().invoke(main, arguments + flags).output
    assert_allclose(gf.load(tmp_path / "m.json").coef, R["quadprog"]["capped"], 1e-11)
    assert "goes with --method" in CliRunner().invoke(main, arguments + flags[2:]).output


def test_an_equality_on_a_repeated_column():
    twins = DATA.with_columns(b=pl.col("a"))
    model = gf.lm("y ~ a + b + c", twins, method=gf.Constrained("a + b = 1"))
    expected = gf.lm("y ~ c + offset(a)", twins)
    assert np.nansum(model.coef[1:3]) == 1
    assert_allclose(model.std_error[[0, 3]], expected.std_error, 1e-13)
    assert "a + b = 1" in str(model)


@pytest.mark.filterwarnings("ignore:The columns are linearly dependent")
@pytest.mark.parametrize("seed", range(5))
def test_slopes_that_rest_on_a_bound_never_cross_it(seed):
    X = np.random.default_rng(seed).normal(size=(4, 6))
    X[:, 1] = X[:, 0]
    model = gf.fit(X, X[:, 0], method=gf.Constrained(lower=0, total=1))
    assert np.nanmin(model.coef[1:]) >= 0
    assert_allclose(model.predict(X), X[:, 0], 1e-13)
