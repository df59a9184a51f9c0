"""Other libraries' names get a pointer to ours, and are not aliases."""

import copy
import re

import pytest
from click.testing import CliRunner

import gramfit as gf
from gramfit.cli import main
from gramfit.core.habits import MODEL_ATTRIBUTES, PACKAGE_ATTRIBUTES

ROWS = {"x": [1, 2, 3, 4, 5], "y": [3, 2, 6, 5, 9], "g": ["a"] * 5}
FITS = {
    "fit": lambda **options: gf.fit(ROWS["x"], ROWS["y"], **options),
    "lm": lambda **options: gf.lm("y ~ x", ROWS, **options),
    "lm_by": lambda **options: gf.lm_by("y ~ x", ROWS, "g", **options),
    "lm_rolling": lambda **options: gf.lm_rolling("y ~ x", ROWS, 3, **options),
}
KEYWORDS = {"cov_type": "errors", "subset": "where", "min_periods": "min_rows"}


@pytest.fixture(params=["fit", "lm"])
def model(request):
    return FITS[request.param]()


@pytest.mark.parametrize(
    ("name", "pointer"),
    [("params", "`coef`"), ("resid", "residuals(data)"), ("pvalues", "p_value"), ("sigm", "sigma")],
)
def test_an_attribute_gets_a_pointer(model, name, pointer):
    with pytest.raises(AttributeError, match=re.escape(pointer)):
        getattr(model, name)


def test_no_habit_is_an_alias(model):
    assert not [name for name in MODEL_ATTRIBUTES if hasattr(model, name)]
    assert not [name for name in PACKAGE_ATTRIBUTES if hasattr(gf, name)]
    assert copy.deepcopy(model).names == model.names


def test_the_package_points_too():
    with pytest.raises(AttributeError, match="gf.lm"):
        gf.ols("y ~ x", ROWS)


@pytest.mark.parametrize("keyword", KEYWORDS)
@pytest.mark.parametrize("entry", FITS)
def test_a_keyword_gets_a_pointer(entry, keyword):
    with pytest.raises(gf.GramfitError, match=KEYWORDS[keyword] + "=") as caught:
        FITS[entry](**{keyword: 1})
    assert isinstance(caught.value, TypeError)


@pytest.mark.parametrize("keyword", KEYWORDS)
def test_a_flag_gets_a_pointer(keyword):
    flag, ours = (f"--{name.replace('_', '-')}" for name in (keyword, KEYWORDS[keyword]))
    result = CliRunner().invoke(main, ["fit", "y ~ x", "-", flag, "1"])
    assert result.exit_code == 2
    assert f"({ours}" in result.stderr


def test_methods_point_too(model):
    with pytest.raises(gf.GramfitError, match="level=0.95"):
        model.conf_int(alpha=0.05)
    with pytest.raises(gf.GramfitError, match="predict_interval"):
        model.predict(ROWS, interval="confidence")


@pytest.mark.parametrize(
    "method", ["predict", "predict_interval", "residuals", "diagnostics", "check", "score"]
)
def test_a_method_without_its_rows_says_that_the_model_has_none(model, method):
    with pytest.raises(gf.GramfitError, match=rf"holds no rows.*model\.{method}\("):
        getattr(model, method)()


def test_other_type_errors_are_left_alone(model):
    with pytest.raises(TypeError, match="positional"):
        model.predict(ROWS, 1, 2)


@pytest.mark.parametrize("entry", ["fit", "lm"])
def test_kinds_of_error_in_any_case(entry):
    assert list(FITS[entry](errors="hc1").std_error) == list(FITS[entry](errors="HC1").std_error)
    with pytest.raises(gf.GramfitError, match="errors='HC1'"):
        FITS[entry](errors="robust")


@pytest.mark.parametrize("formula", ["~ . - x", "~.-x", ". ~ . + z", "y~x+z", "y ~ Sepal.Length"])
def test_update_takes_no_formula(model, formula):
    with pytest.raises(gf.GramfitError, match="adds rows"):
        model.update(formula)


def test_a_path_with_a_tilde_is_no_formula(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "a ~ b.csv").write_text("x,y\n7,8\n")
    model = FITS["lm"]()
    assert model.update("~/a ~ b.csv").n == 6
    with pytest.raises(gf.GramfitError, match="absent.csv"):
        model.update("~/absent.csv")
