"""Every function of the registry, from a formula's text to a saved model's predictions."""

import numpy as np
import polars as pl
import pytest
from design.formula.frames import batch, design_of, matrix

import gramfit as gf
from gramfit.design.formula import parse_expression
from gramfit.design.formula.functions import FUNCTIONS
from gramfit.design.formula.functions.base import Factor
from gramfit.design.formula.functions.rowwise import Elementwise

rng = np.random.default_rng(7)
x, z, y = rng.uniform(0.5, 4, 60), rng.normal(size=60), rng.normal(size=60)
k, days = rng.integers(1, 4, 60), rng.integers(17_000, 20_000, 60)
d = days.astype("M8[D]")
FRAME = pl.DataFrame({"y": y, "x": x, "z": z, "k": k, "d": d})


def orthogonal(degree):
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return list((q * np.sign(np.diag(r))).T[1:])


third = np.minimum(3 * (x - x.min()) // np.ptp(x), 2)

# For each function, terms that call it, with the columns that they must give.
CASES = {
    "I": {"I(x^2 - z)": [x * x - z]},
    "log": {"log(x)": [np.log(x)]},
    "log2": {"log2(x)": [np.log(x) / np.log(2)]},
    "log10": {"log10(x)": [np.log(x) / np.log(10)]},
    "log1p": {"log1p(x)": [np.log(1 + x)]},
    "exp": {"exp(z)": [np.e**z]},
    "sqrt": {"sqrt(x)": [x**0.5]},
    "abs": {"abs(z)": [np.maximum(z, -z)]},
    "sin": {"sin(x)": [np.sin(x)]},
    "cos": {"cos(x)": [np.cos(x)]},
    "year": {"year(d)": [d.astype("M8[Y]").astype(int) + 1970]},
    "month": {"month(d)": [d.astype("M8[M]").astype(int) % 12 + 1]},
    "weekday": {"weekday(d)": [(days + 3) % 7 + 1]},  # day 0 was a Thursday
    "number": {"number(x)": [x]},
    "center": {"center(x)": [x - x.mean()]},
    "scale": {
        "scale(x)": [(x - x.mean()) / x.std(ddof=1)],
        "scale(x, center = FALSE)": [x / np.sqrt(x @ x / 59)],
        "scale(x, scale = FALSE)": [x - x.mean()],
    },
    "poly": {"poly(x, 3)": orthogonal(3), "poly(x, 2, raw = TRUE)": [x, x * x]},
    "cut": {
        "cut(x, 3)": [third == 1, third == 2],
        "cut(k, c(0, 2, Inf))": [k == 3],
        "cut(k, c(0, 2, Inf), right = FALSE)": [k >= 2],
    },
    "factor": {"factor(k)": [k == 2, k == 3]},
    "C": {"C(k, 3)": [k == 1, k == 2]},
    "as.factor": {"as.factor(k)": [k == 2, k == 3]},
    "relevel": {"relevel(factor(k), ref = 2)": [k == 1, k == 3]},
}


def check_term(term, columns, tmp_path):
    expected = np.column_stack(columns).astype(float)
    for size in (None, 7):
        design = design_of(f"y ~ {term}", FRAME, size=size)
        found = matrix(design.encode(batch(FRAME)).rows)
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-13)
    X = np.column_stack([np.ones(60), expected])
    coefficients = np.linalg.lstsq(X, y)[0]
    model = gf.lm(f"y ~ {term}", FRAME)
    np.testing.assert_allclose(model.coef, coefficients, rtol=1e-8)
    predicted = model.predict(FRAME[:5])  # too few rows to learn the same constants again
    np.testing.assert_allclose(predicted, X[:5] @ coefficients, rtol=1e-8)
    model.save(tmp_path / "model.json")
    loaded = gf.load(tmp_path / "model.json")
    assert loaded.names == model.names
    np.testing.assert_array_equal(loaded.predict(FRAME[:5]), predicted)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_from_text_to_saved_model(name, tmp_path):
    assert CASES.get(name), f"{name}() needs a case"
    for term, columns in CASES[name].items():
        node = parse_expression(term)
        assert (node.value, node.code) == (name, term)
        check_term(term, columns, tmp_path)


def test_a_function_of_several_arguments_is_one_entry(monkeypatch, tmp_path):
    class Largest(Elementwise):
        takes, variadic = ("numbers", "numbers"), True

    entry = Largest(lambda *values: np.max(np.broadcast_arrays(*values), axis=0))
    monkeypatch.setitem(FUNCTIONS, "largest", entry)
    expected = np.maximum(np.maximum(z, x - x.mean()), 0)
    check_term("largest(z, center(x), 0)", [expected], tmp_path)
    with pytest.raises(gf.GramfitError, match="needs 2 columns"):
        design_of("y ~ largest(z)", FRAME)


class SumToZero:
    def column_levels(self, count):
        return range(count - 1)

    def entries(self, codes, count):
        last = 1.0 * (codes == count - 1)
        return [(np.full_like(codes, j), (codes == j) - last) for j in range(count - 1)]


def test_another_contrast_coding_is_one_value(monkeypatch, tmp_path):
    class Summed(Factor):
        def contrast(self, call):
            return SumToZero()

    monkeypatch.setitem(FUNCTIONS, "summed", Summed())
    powers, coded = [x, x * x], [1.0 * (k == j) - (k == 3) for j in (1, 2)]
    products = [code * power for power in powers for code in coded]
    check_term("summed(k) * poly(x, 2, raw = TRUE)", coded + powers + products, tmp_path)
