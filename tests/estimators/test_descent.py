import _thread
import json
import re
import signal
import threading
import warnings
from dataclasses import FrozenInstanceError
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import X, Y, Z, conditioned, digits, exact_fit, nist

import gramfit as gf
from gramfit import scratch
from gramfit.cli import main

AUTO = gf.GradientDescent()
TEXTBOOK = (
    "0.019330 0.841056 0.414686 0.793716 0.789665 0.909581 "
    "0.186562 0.324858 0.745904 0.281371 0.544149"
)


def short(*data, method, **options):
    """A fit that stops short, and its warning."""
    with pytest.warns(gf.GramfitWarning, match="stopped short") as caught:
        model = gf.fit(*data, method=method, **options)
    return model, str(caught[0].message)


def row_by_row(X, y, rate, steps, weights=None, intercept=True):
    A = np.column_stack([np.ones(len(y))] * intercept + [X])
    shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    coef, losses = np.zeros(A.shape[1]), [shares @ y**2]
    for _ in range(steps):
        coef -= rate * 2 * A.T @ (shares * (A @ coef - y))
        losses.append(shares @ (A @ coef - y) ** 2)
    return coef, losses


@pytest.mark.parametrize("steps", [0, 1, 2, 256, 257, 1000])
@pytest.mark.parametrize("columns", [1, 3, 7, 10, 19])
@pytest.mark.parametrize(("weighted", "intercept"), [(0, True), (1, True), (1, False)])
def test_plain_iterates_equal_the_row_by_row_ones(steps, columns, weighted, intercept):
    X, y, _ = gf.simulate(60, columns, seed=columns)
    weights = np.arange(60.0) % 4 if weighted else None
    model, _ = short(X, y, weights, intercept, method=gf.GradientDescent(0.01, steps))
    coef, losses = row_by_row(X, y, 0.01, steps, weights, intercept)
    np.testing.assert_allclose(model.coef, coef, rtol=1e-11)
    np.testing.assert_allclose(model.loss_history, losses, rtol=1e-11)


def test_plain_descent_equals_the_one_on_lists():
    weights, bias = scratch.gradient_descent(np.c_[X, Z].tolist(), Y.tolist(), 0.02, 500)
    model, _ = short(np.c_[X, Z], Y, method=gf.GradientDescent(0.02, 500))
    np.testing.assert_allclose(model.coef, [bias, *weights], rtol=1e-11)


@pytest.mark.parametrize(
    ("x", "y", "rate"),
    [
        (1e40 * X, Y, 1e-83),
        (1e-160 * X, Y, 0.01),
        (1e140 * X, Y, 1e-283),
        (1e-40 * X, 1e60 * Y, 0.1),
        (1.7e9 + X, Y, 1e-19),
        (X, 1e9 + Y, 0.01),
    ],
)
def test_plain_descent_on_extreme_units(x, y, rate):
    model, _ = short(x, y, method=gf.GradientDescent(rate, 50))
    coef, losses = row_by_row(x, y, rate, 50)
    np.testing.assert_allclose(model.coef, coef, rtol=1e-9)
    np.testing.assert_allclose(model.loss_history, losses, rtol=1e-9)


def test_the_textbook_row(shared):
    path = shared / "textbook" / "descent.csv"
    data = np.loadtxt(path, delimiter=",", skiprows=1)
    model, _ = short(data[:, :-1], data[:, -1], method=gf.GradientDescent(0.01, 10_000))
    assert " ".join(f"{value:.6f}" for value in model.coef) == TEXTBOOK
    flags = "--method gd --learning-rate 0.01 --iterations 10000 --format json"
    done = CliRunner().invoke(main, ["fit", "y ~ .", str(path), *flags.split()])
    rows = json.loads(done.stdout)["coefficients"]
    assert " ".join(f"{row['estimate']:.6f}" for row in rows) == TEXTBOOK
    assert {row["std_error"] for row in rows} == {None}
    assert "stopped short" in done.stderr


def test_losses_keep_their_digits_near_a_perfect_fit():
    x, y, rate = [-1, 0, 2], [-1, 1, 5], Fraction(1, 8)
    bias, slope, expected = 0, 0, []
    for _ in range(81):
        errors = [bias + slope * a - b for a, b in zip(x, y, strict=True)]
        expected.append(float(sum(e * e for e in errors) / Fraction(3)))
        bias -= rate * 2 * sum(errors) / 3
        slope -= rate * 2 * sum(e * a for e, a in zip(errors, x, strict=True)) / 3
    with warnings.catch_warnings(action="ignore"):
        losses = gf.fit(x, y, method=gf.GradientDescent(0.125, 80)).loss_history
    assert expected[-1] < 1e-16 * expected[0]
    np.testing.assert_allclose(losses, expected, rtol=1e-5)


def test_stopping_short_says_how_far_and_withholds_inference():
    model, message = short(X, Y, method=gf.GradientDescent(0.01, 100), errors="HC1")
    coef, losses = row_by_row(X, Y, 0.01, 100)
    assert f"off by {abs(coef[0] - 0.5):.3g} from the exact 0.5," in message
    assert f"is {losses[-1] - 1.5:.3g} above the least, 1.5." in message
    assert model.converged is False
    assert np.isnan([*model.std_error, *model.p_value, model.aic]).all()
    assert model.r_squared == pytest.approx(1 - losses[-1] / 6, rel=1e-12)
    assert model.predict([6.0]) == pytest.approx(coef @ [1, 6], rel=1e-12)
    assert "100 steps at rate 0.01" in str(model)
    with pytest.raises(gf.GramfitError, match="stopped short"):
        model.predict_interval([6.0])


def test_a_plain_descent_that_arrives_has_standard_errors():
    model = gf.fit(X, Y, method=gf.GradientDescent(0.05, 5000))
    assert model.converged and len(model.loss_history) == 5001
    assert (np.diff(model.loss_history) <= 0).all()
    assert model.std_error[1] == pytest.approx(0.5, rel=1e-12)


@pytest.mark.parametrize(("unit", "intercept"), [(1, True), (1, False), (1e3, True), (1e60, True)])
def test_a_divergent_rate_is_told_the_largest_stable_one(unit, intercept):
    A = np.column_stack([np.ones(5)] * intercept + [unit * X, Z])
    limit = 5 / np.linalg.norm(A, 2) ** 2
    data = A[:, -2:], Y, None, intercept
    with pytest.raises(gf.GramfitError, match="diverges") as caught:
        gf.fit(*data, gf.GradientDescent(limit * 1.001, 10))
    told = float(re.search(r"columns is (\S+)\. ", str(caught.value))[1])
    assert 0.999 * limit < told < limit
    losses = short(*data, method=gf.GradientDescent(told, 100))[0].loss_history
    assert (np.diff(losses) < 0).all()


def test_a_rate_alone_takes_as_many_steps_as_on_lists():
    weights, bias = scratch.gradient_descent(X[:, None].tolist(), Y.tolist(), learning_rate=1e-4)
    model, _ = short(X, Y, method=gf.GradientDescent(learning_rate=1e-4))
    np.testing.assert_allclose(model.coef, [bias, *weights], rtol=1e-11)


@pytest.mark.parametrize("steps", [100_000, 100_001, 3_000_000])
@pytest.mark.parametrize(
    ("x", "y", "rate"),
    [(X, Y, 1e-6), (1.7e9 + X, Y, 3e-19), (1.7e9 + X, 1e9 + Y, 3e-19), (1e3 + X, Y, 9e-7)],
)
def test_long_runs_keep_their_digits_and_a_bounded_history(x, y, rate, steps):
    def after(steps):
        """A step is a matrix on [bias, slope, 1], so many are its power."""
        with localcontext(prec=80):
            rows = np.array([[Decimal(1), Decimal(a), -Decimal(b)] for a, b in np.c_[x, y]])
            step = np.eye(3, dtype=object)
            step[:2] -= 2 * Decimal(rate) * (rows.T @ rows)[:2] / 5
            point = np.linalg.matrix_power(step, steps)[:, 2]
            return point[:2].astype(float), float(sum((rows @ point) ** 2) / 5)

    model, _ = short(x, y, method=gf.GradientDescent(rate, steps))
    history, (coef, loss) = model.loss_history, after(steps)
    np.testing.assert_allclose(model.coef, coef, rtol=1e-11)
    assert len(history) == min(steps, 100_001) + 1
    assert history[-1] == pytest.approx(loss, rel=1e-11)
    for step in (0, 1, 300, 100_000):
        assert history[step] == pytest.approx(after(step)[1], rel=1e-10)


def test_a_long_run_can_be_interrupted():
    gf.fit(X, Y, method=gf.GradientDescent(0.05, 5000))  # compiled before the interrupt
    timer = threading.Timer(0.1, _thread.interrupt_main)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            gf.fit(X, Y, method=gf.GradientDescent(1e-9, 10**30))
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def test_descent_never_takes_its_own_error_for_residuals():
    y = 2 * X + 1 + 1e-12 * Z
    with pytest.warns(gf.GramfitWarning, match="hides the residuals"):
        model = gf.fit(X, y, method=gf.GradientDescent(0.05, 1200), errors="HC1")
    assert model.converged and np.isnan(model.std_error).all()
    for method in (AUTO, gf.GradientDescent(0.05, 5000)):
        model = gf.fit(X, y, method=method, errors="HC1")
        assert digits(model.std_error, gf.fit(X, y, errors="HC1").std_error) > 8


def test_automatic_descent_on_many_dummies_and_a_polynomial():
    rng = np.random.default_rng(2)
    levels, x = np.minimum(rng.geometric(0.15, 400), 20), rng.uniform(0, 100, 400)
    columns = np.c_[levels[:, None] == np.unique(levels)[:-1], x[:, None] ** [1, 2, 3, 4, 5]]
    y = np.sin(x / 20) + rng.normal(size=400)
    model = gf.fit(columns, y, method=AUTO)
    assert model.converged and digits(model.coef, exact_fit(columns, y).coef) >= 13


def test_a_loss_beyond_float64_leaves_a_fit_without_a_history(tmp_path):
    model = gf.fit(X, 1e200 * Y, method=AUTO)
    assert digits(model.coef, [0.5e200, 1.5e200]) > 13 and model.loss_history is None
    model.save(tmp_path / "model.json")
    assert gf.load(tmp_path / "model.json").converged


def test_iterations_alone_limit_the_automatic_descent():
    X, y, _ = gf.simulate(50, 10)
    model, _ = short(X, y, method=gf.GradientDescent(iterations=3))
    assert len(model.loss_history) == 4
    assert model.loss_history[0] == pytest.approx(y.var(), rel=1e-13)
    assert model.loss_history[-1] == pytest.approx(np.mean((y - model.predict(X)) ** 2), rel=1e-13)
    assert gf.fit(X, y, method=gf.GradientDescent(iterations=1000)).converged


def test_the_first_automatic_step_is_along_the_standardised_gradient():
    X, y, _ = gf.simulate(50, 4)
    model, _ = short(X, y, method=gf.GradientDescent(iterations=1))
    ratios = model.coef[1:] / ((X - X.mean(0)).T @ y / X.var(0))
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("columns", "y"),
    [
        (1000 * X, Y),
        (X, Y / 1000),
        (1.7e9 + X, Y),
        (1.7e9 + X, 1.5 * 1.7e9 + Y),
        (np.c_[1.7e9 + X, 1.7e9 + Z], Y),
        (np.c_[1e15 * X, 1e-9 * Z], Y),
        (np.c_[1e160 * X, 1e-100 * Z], 1e100 * Y),
        (1e-300 * X, 1e-280 * Y),
        (1e300 * X, 1e300 * Y),
        ((2018 + X[:, None]) ** [1, 2, 3], Y * Y),
    ],
)
@pytest.mark.filterwarnings("ignore:.*nearly a combination")
def test_automatic_descent_in_any_units(columns, y, intercept):
    model = gf.fit(columns, y, intercept=intercept, method=AUTO)
    exact = exact_fit(columns, y, intercept=intercept)
    assert model.converged
    assert digits(model.coef, exact.coef) >= 8
    assert digits(model.std_error, exact.std_error) >= 8


@pytest.mark.parametrize("condition", [1e2, 1e5, 1e8])
@pytest.mark.filterwarnings("ignore:.*nearly a combination")
def test_automatic_descent_on_correlated_weighted_columns(condition):
    rng = np.random.default_rng(3)
    X = (conditioned(rng, 60, 12, condition) + rng.normal(size=12)) * 10.0 ** rng.integers(
        -9, 9, 12
    )
    y, weights = rng.normal(size=60), rng.uniform(0.1, 10, 60)
    model = gf.fit(X, y, weights, method=AUTO)
    assert model.converged and digits(model.coef, exact_fit(X, y, weights).coef) >= 8
    assert (np.diff(model.loss_history) <= 0).all()
    assert model.loss_history[0] == pytest.approx(np.cov(y, aweights=weights, ddof=0), rel=1e-9)


@pytest.mark.filterwarnings("ignore:.*nearly (a combination|redundant)", "ignore:Also nearly")
def test_automatic_descent_admits_defeat():
    rng = np.random.default_rng(0)
    model, message = short(conditioned(rng, 200, 100, 1e12), rng.normal(size=200), method=AUTO)
    assert model.converged is False and "use exact least squares" in message


@pytest.mark.parametrize("name", ["Longley", "Pontius", "Filip", "Wampler1", "Wampler5", "NoInt1"])
@pytest.mark.filterwarnings("ignore:.*nearly a combination")
def test_automatic_descent_on_nist(shared, name):
    X, y, _, intercept = nist(shared, name)
    model = gf.fit(X, y, intercept=intercept, method=AUTO)
    assert model.converged and digits(model.coef, exact_fit(X, y, None, intercept).coef) >= 8


def test_automatic_descent_on_wine(shared):
    path = shared / "real-files" / "winequality-red.csv"
    data = np.loadtxt(path, delimiter=";", skiprows=1)
    model = gf.lm("quality ~ .", path, method=AUTO)
    assert digits(model.coef, exact_fit(data[:, :-1], data[:, -1]).coef) >= 8


@pytest.mark.parametrize("method", [AUTO, gf.GradientDescent(0.05, 20_000)])
@pytest.mark.parametrize(
    ("y", "coef"), [(2 * X, [0, 2, 0]), (0 * X + 0.7, [0.7, 0, 0]), (0 * X, [0, 0, 0])]
)
def test_coefficients_of_zero_are_reached(method, y, coef):
    model = gf.fit(np.c_[X, Z], y, method=method)
    assert model.converged and model.sigma == 0
    np.testing.assert_allclose(model.coef, coef, atol=1e-14)


def test_redundant_columns():
    columns = np.c_[X, 2 * X + 1, np.full(5, 0.5), np.zeros(5)]
    model = gf.fit(columns, Y, method=AUTO)
    assert model.aliased == ["x2", "x3", "x4"] and model.df_resid == 3
    np.testing.assert_allclose(model.coef[:2], [0.5, 1.5], rtol=1e-10)
    with pytest.warns(gf.GramfitWarning, match="one of many"):
        plain = gf.fit(columns, Y, method=gf.GradientDescent(0.01, 20_000))
    assert plain.converged and np.isnan(plain.std_error).all()
    shortest = np.linalg.pinv(np.c_[np.ones(5), columns]) @ Y
    np.testing.assert_allclose(plain.coef, shortest, atol=1e-12)


@pytest.mark.parametrize("options", [{}, {"errors": "HC3"}, {"cluster": "g"}, {"weights": "w"}])
def test_formulas_and_robust_errors_match_the_exact_fit(options):
    rng = np.random.default_rng(1)
    data = {name: rng.uniform(1, 2, 90) for name in "xyw"} | {"g": np.arange(90) // 9}
    data["f"] = np.array(list("abc") * 30)
    model, exact = (gf.lm("y ~ x * f", data, method=m, **options) for m in (AUTO, None))
    np.testing.assert_allclose(model.coef, exact.coef, rtol=1e-9)
    np.testing.assert_allclose(model.std_error, exact.std_error, rtol=1e-9)


def test_update_descends_on_all_the_rows():
    X, y, _ = gf.simulate(80, 3)
    model = gf.fit(X[:30], y[:30], method=AUTO).update(X[30:], y[30:])
    assert model.converged and digits(model.coef, exact_fit(X, y).coef) >= 8
    first, _ = short(X[:30], y[:30], method=gf.GradientDescent(0.1, 20))
    with pytest.warns(gf.GramfitWarning, match="stopped short"):
        assert digits(first.update(X[30:], y[30:]).coef, row_by_row(X, y, 0.1, 20)[0]) > 11


@pytest.mark.parametrize("method", [AUTO, gf.GradientDescent(0.01, np.int64(20))])
@pytest.mark.filterwarnings("ignore:.*stopped short")
def test_saving(method, tmp_path):
    model = gf.fit(1e-3 * X + 3, Y, method=method)
    model.save(tmp_path / "model.json")
    loaded = gf.load(tmp_path / "model.json")
    assert str(loaded) == str(model) and loaded.predict(X).tolist() == model.predict(X).tolist()
    assert loaded.loss_history.tolist() == model.loss_history.tolist()
    assert str(loaded.update(Z, Y)) == str(model.update(Z, Y))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("learning_rate", [0, -1, np.nan, np.inf, "0.1", True]),
        ("iterations", [-1, 2.5, "9", True]),
    ],
)
def test_bad_settings_are_refused(name, values):
    for value in values:
        with pytest.raises(gf.GramfitError, match=name):
            gf.GradientDescent(**{name: value})
    with pytest.raises(FrozenInstanceError):
        setattr(AUTO, name, 1)
