"""Every function of the registry, from a formula's text to a saved model's predictions."""

import numpy as np
import polars as pl
import pytest
from design.formula.frames import batch, design_of, matrix

import gramfit as gf
from gramfit.design.formula import parse_expression
from gramfit.design.formula.functions import FUNCTIONS, call_of

rng = np.random.default_rng(7)
x, z, y = rng.uniform(0.5, 4, 60), rng.normal(size=60), rng.normal(size=60)
k, days = rng.integers(1, 4, 60), rng.integers(17_000, 20_000, 60)
d = days.astype("M8[D]")
FRAME = pl.DataFrame({"y": y, "x": x, "z": z, "k": k, "d": d}).with_columns(
    t=d.astype("M8[ms]") + (days % 24).astype("m8[h]"),
    ymd=pl.col("d").dt.strftime("%Y%m%d").cast(int),
    ym=pl.col("d").dt.strftime("%Y%m"),
)


def orthogonal(degree):
    q, r = np.linalg.qr(np.vander(x - x.mean(), degree + 1, increasing=True))
    return list((q * np.sign(np.diag(r))).T[1:])


share = (x - x.min()) / np.ptp(x)
third = np.minimum(3 * (x - x.min()) // np.ptp(x), 2)

ROLES = {"lag", "lead", "diff", "offset"}  # they change the rows or the response, and have files

# For each function, terms that call it, with the columns that they must give.
CASES = {
    "I": {"I(x^2 - z)": [x * x - z], "I(-k%%3 + pi)": [np.array([0, 2, 1, 0])[k] + np.pi]},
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
    "quarter": {"quarter(d)": [d.astype("M8[M]").astype(int) % 12 // 3 + 1]},
    "hour": {"hour(t)": [days % 24]},
    "date": {"date(ymd)": [days], "date(ym)": [d.astype("M8[M]").astype("M8[D]").astype(int)]},
    "asinh": {"asinh(z)": [np.log(z + np.sqrt(z * z + 1))]},
    "floor": {"floor(x)": [x // 1]},
    "round": {"round(x)": [(x + 0.5) // 1], "round(z, 1)": [(10 * z + 0.5) // 1 / 10]},
    "pmin": {"pmin(x, 2)": [np.where(x < 2, x, 2)]},
    "pmax": {"pmax(z, center(x), 0)": [np.max([z, x - x.mean(), 0 * z], axis=0)]},
    "ifelse": {
        "ifelse(z > 0, log(z), x)": [
            [np.log(a) if a > 0 else b for a, b in zip(z, x, strict=True)]
        ],
        'ifelse(z > 0, "up", ifelse(k == 1, "one", "down"))': [(z <= 0) & (k == 1), z > 0],
    },
    "bs": {"bs(x, degree = 2)": [2 * share * (1 - share), share**2]},  # Bernstein's polynomials
    "ns": {"ns(x)": [share * 3 / np.sqrt(14)]},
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
    "factor": {
        "factor(k)": [k == 2, k == 3],
        'factor(k, contrasts = "sum")': [1.0 * (k == 1) - (k == 3), 1.0 * (k == 2) - (k == 3)],
    },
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


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - ROLES))
def test_a_function_from_text_to_saved_model(name, tmp_path):
    assert CASES.get(name), f"{name}() needs a case"
    for term, columns in CASES[name].items():
        node = parse_expression(term)
        assert (node.value, node.code) == (name, term)
        check_term(term, columns, tmp_path)


@pytest.mark.parametrize("term", [term for cases in CASES.values() for term in cases])
def test_derivatives_match_differences(term):
    design, node = design_of(f"y ~ {term}", FRAME), parse_expression(term)
    function, call = FUNCTIONS[node.value], call_of(node, design.constants)
    if function.takes not in (("numbers",), ("numbers", "numbers")):
        return
    others, at = [z] * (len(call.arguments) - 1), 1.5 * x - 0.6  # beyond any knots too
    if (found := function.derivatives(call, at, *others)) is None:
        assert node.value in {"floor", "round", "cut"}
        return
    values = getattr(function, "columns", lambda *given: [function.apply(*given)])
    above, below = (np.array(values(call, at + h, *others)) for h in (1e-6, -1e-6))
    for slope, difference in zip(found, (above - below) / 2e-6, strict=False):
        np.testing.assert_allclose(slope, difference, rtol=1e-6, atol=1e-7)
