"""The one-standard-error rule, and the picture of the coefficient path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model

import gramfit as gf

RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(120, 10)) * np.geomspace(0.01, 100, 10) + 5
Y = X[:, :4] @ (np.array([3, -2, 1, 0.5]) / X[:, :4].std(axis=0)) + 2 * RANDOM.normal(size=120)


def panel(model, title):
    (axes,) = (each for each in model.plot().axes if each.get_title() == title)
    return axes


@pytest.mark.parametrize("kind", [gf.Ridge, gf.Lasso, gf.ElasticNet])
def test_one_standard_error_rule(kind, tmp_path):
    least = gf.fit(X, Y, method=kind())
    gf.fit(X, Y, method=kind(one_se=True)).save(tmp_path / "model.json")
    model, curve = gf.load(tmp_path / "model.json"), least._result.solution.cross_validation
    limit = curve.errors.min() + curve.std_errors[curve.errors.argmin()]
    assert model.alpha == curve.alphas[curve.errors <= limit].max() > least.alpha
    assert_allclose(model.coef, gf.fit(X, Y, method=kind(model.alpha)).coef, rtol=1e-12)
    assert "by the one-standard-error rule" in " ".join(str(model.summary()).split())
    assert "by the least error" in " ".join(str(least.summary()).split())
    marked = [line.get_xdata()[0] for line in panel(model, "Cross-validation").lines[1:]]
    assert marked == [model.alpha, least.alpha]


@pytest.mark.parametrize("alpha", [None, 1e-9, 50.0])
def test_path_is_that_of_scikit_learn(alpha, tmp_path):
    gf.fit(X, Y, method=gf.Lasso(alpha)).save(tmp_path / "model.json")
    model = gf.load(tmp_path / "model.json")
    axes = panel(model, "Coefficient path")
    alphas, drawn = axes.lines[0].get_xdata(), [line.get_ydata() for line in axes.lines[:10]]
    assert alphas[-1] <= model.alpha <= alphas[0]
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    expected = linear_model.lasso_path(standard, Y - Y.mean(), alphas=alphas, tol=1e-12)[1]
    order = np.argsort(-abs(expected).sum(axis=1))
    assert_allclose(drawn, expected[np.roll(order, 2)], atol=1e-6)
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert names == [model.names[1 + j] for j in order[:8]]
