"""Where features meet: each formula with each option, source and question, against NumPy.

A combination gives the answer of hand-made columns, or is refused in words. Which are refused is
stated, so that a refusal of what once worked fails too.
"""

import io
import json
import pickle
from itertools import product
from pathlib import Path
from typing import NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import gramfit as gf
from gramfit.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::gramfit.GramfitWarning")


def panel():
    """Twelve firms for twelve years, shuffled, with gaps and missing values."""
    random = np.random.default_rng(5)
    firm, year = np.divmod(random.permutation(144)[:138], 12)
    x, z, q, r, o, u = random.normal(size=(6, 138))
    g, p = random.integers(3, size=138), q + r + u
    rows = pd.DataFrame(
        {"x": x, "z": z, "q": q, "r": r, "o": o, "p": p, "firm": firm, "year": year}
    )
    rows["y"] = 2 * x - z + p + g + o + np.sin(firm) + u + random.normal(size=138)
    rows["g"], rows["w"] = np.array(list("abc"))[g], random.integers(1, 4, size=138)
    rows["h"], rows["half"] = 1 / rows.w, firm % 2
    rows.loc[[7, 90], "x"] = rows.loc[[30], "y"] = np.nan
    return rows


ROWS = panel()
TIME = {"time": "year", "unit": "firm"}


def by_hand(rows):
    """The rows, with every column that the formulas make."""
    known = rows.set_index(["firm", "year"]).z
    before = known.reindex(list(zip(rows.firm, rows.year - 1, strict=True))).to_numpy()
    b, c = 1.0 * (rows.g == "b"), 1.0 * (rows.g == "c")
    spline = BSpline(np.r_[[-4] * 4, 0, [4] * 4], np.eye(5), 3)(rows.z)
    made = {f"s{j}": spline[:, j] for j in range(1, 5)}
    made |= {
        "one": 1.0,
        "lag": before,
        "diff": rows.z - before,
        "b": b,
        "c": c,
        "sa": 1 - b - 2 * c,
        "sb": b - c,
    }
    return rows.assign(**made, z2=rows.z**2, z3=rows.z**3, xb=rows.x * b, xc=rows.x * c)


class Case(NamedTuple):
    """A formula, and the hand-made columns that it means."""

    formula: str
    columns: str
    instruments: str = ""
    absorbed: str = ""

    @property
    def traits(self):
        marks = {"lag": "lag(", "offset": "offset(", "instruments": "p ~"}
        found = {trait for trait, mark in marks.items() if mark in self.formula}
        return found | ({"absorbed"} if self.absorbed else set())


TERMS = {
    "plain": ("z + x * g", "z x b c xb xc"),
    "lag": ("x + lag(z) + diff(z) + g", "x lag diff b c"),
    "spline": ("x + bs(z, knots = 0, Boundary.knots = c(-4, 4)) + g", "x s1 s2 s3 s4 b c"),
    "offset": ("x + z + g + offset(o)", "x z b c"),
    "sum": ('x + z + factor(g, contrasts = "sum")', "x z sa sb"),
    "powers": ("x + poly(z, 3, raw = TRUE) + g", "x z z2 z3 b c"),
}
CASES = {}
for name, (terms, columns) in TERMS.items():
    CASES[name] = Case(f"y ~ {terms}", f"one {columns}")
    CASES[f"{name}-absorbed"] = Case(f"y ~ {terms} | firm + year", columns, "", "firm year")
    CASES[f"{name}-iv"] = Case(f"y ~ {terms} | p ~ q + r", f"one {columns} p", "q r")
    CASES[f"{name}-both"] = Case(f"y ~ {terms} | firm | p ~ q + r", f"{columns} p", "q r", "firm")

OPTIONS = {
    "none": {},
    "weights": {"weights": "1 / h"},
    "frequency": {"weights": "w", "weight_kind": "frequency"},
    "hc1": {"weights": "w", "errors": "hc1"},
    "frequency-hc1": {"weights": "w", "weight_kind": "frequency", "errors": "HC1"},
    "cluster": {"weights": "w", "cluster": "w"},
    "where": {"where": "year != 5"},
}


class Answer(NamedTuple):
    coef: np.ndarray
    cov: np.ndarray
    fitted: pd.Series
    df: int
    bread: np.ndarray

    @property
    def std_error(self):
        return np.sqrt(self.cov.diagonal())


def answer(case, options, rows=ROWS):
    """Two-stage least squares with dummies, of which ordinary least squares is a case."""
    names = case.columns.split()
    rows = by_hand(rows).query(options.get("where", "year == year")).dropna(subset=["y", *names])
    w = rows.w.to_numpy(float) if "weights" in options else np.ones(len(rows))
    if options.get("weight_kind") == "frequency":
        rows, w = rows.loc[rows.index.repeat(rows.w)], np.ones(rows.w.sum())
    factors = enumerate(case.absorbed.split())
    dummies = [pd.get_dummies(rows[factor], drop_first=j > 0) for j, factor in factors]
    X = Z = np.column_stack([rows[names], *dummies]).astype(float)
    if case.instruments:
        Z = np.column_stack([np.delete(X, len(names) - 1, 1), rows[case.instruments.split()]])
    offset = rows.o.to_numpy() * ("offset" in case.traits)
    root, y = np.sqrt(w), rows.y.to_numpy() - offset
    Z = Z * root[:, None]
    projected = Z @ np.linalg.lstsq(Z, X * root[:, None])[0]
    bread = np.linalg.inv(projected.T @ projected)
    coef = np.linalg.lstsq(projected, y * root)[0]
    residuals, (n, k) = (y - X @ coef) * root, X.shape
    cov, scores = bread * (residuals @ residuals) / (n - k), projected * residuals[:, None]
    if "cluster" in options:
        sums = pd.DataFrame(scores).groupby(rows[options["cluster"]].to_numpy()).sum().to_numpy()
        cov = bread @ sums.T @ sums @ bread * len(sums) / (len(sums) - 1) * (n - 1) / (n - k)
    elif "errors" in options:
        cov = bread @ scores.T @ scores @ bread * n / (n - k)
    fitted = pd.Series(X @ coef + offset, rows.index).groupby(level=0).first()
    return Answer(coef[: len(names)], cov[: len(names), : len(names)], fitted, n - k, bread)


def fit(case, rows=ROWS, **options):
    return gf.lm(case.formula, rows, **options, **(TIME if "lag" in case.traits else {}))


def close(ours, theirs):
    assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), 1e-7, 1e-8)


def assert_fits(model, expected):
    close(model.coef, expected.coef)
    close(model.std_error, expected.std_error)
    close(model.predict(ROWS)[expected.fitted.index], expected.fitted)


def reloaded(model):
    model.save(file := io.StringIO())
    return gf.load(io.StringIO(file.getvalue()))


@pytest.mark.parametrize(("name", "option"), list(product(CASES, OPTIONS)))
def test_each_formula_with_each_option(name, option):
    case, options = CASES[name], OPTIONS[option]
    model, expected = fit(case, **options), answer(case, options)
    assert model.df_resid == expected.df
    for each in model, reloaded(model), pickle.loads(pickle.dumps(model)):
        assert_fits(each, expected)
    close(model.residuals(ROWS)[expected.fitted.index], (ROWS.y - expected.fitted).dropna())
    j = model.names.index("x")
    double = model.estimate("2 * x")
    close(double["estimate", "std_error"].row(0), [2 * expected.coef[j], 2 * expected.std_error[j]])
    close(model.test("x = 1").f_value, (expected.coef[j] - 1) ** 2 / expected.cov[j, j])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The rows as a CSV file and a Parquet file."""
    path = tmp_path_factory.mktemp("rows")
    ROWS[:50].to_csv(path / "a.csv", index=False)
    ROWS[50:].to_parquet(path / "b.parquet", index=False)
    return path


@pytest.fixture
def sources(folder):
    chunks = (ROWS[start : start + 40] for start in range(0, len(ROWS), 40))
    with dask.config.set(scheduler="synchronous"):
        partitions = dd.from_pandas(ROWS, npartitions=2)
        yield {"frame": ROWS, "files": folder, "chunks": chunks, "dask": partitions}


def drawn(*words):
    """One of the options, by a seed that the words make."""
    random = np.random.default_rng(list(" ".join(words).encode()))
    return OPTIONS[random.choice(list(OPTIONS))]


def command(*words, **options):
    """What the command prints, as JSON. Every option is a flag of the same name."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    done = CliRunner().invoke(main, [*map(str, words), *flags, "--format=json"])
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("source", ["files", "chunks", "dask"])
def test_each_formula_from_each_source(name, source, sources):
    case, options = CASES[name], drawn(name, source)
    if source == "dask" and "lag" in case.traits:
        with pytest.raises(gf.GramfitError, match="Dask"):
            fit(case, sources[source], **options)
    else:
        assert_fits(fit(case, sources[source], **options), answer(case, options))


@pytest.mark.parametrize("name", CASES)
def test_each_formula_on_the_command_line(name, folder, tmp_path):
    case, options, saved = CASES[name], drawn(name), tmp_path / "model.json"
    timing, expected = TIME if "lag" in case.traits else {}, answer(case, options)
    printed = command("fit", case.formula, folder, **options, **timing, save=saved)
    table = pd.DataFrame(printed["coefficients"])
    close(table.estimate, expected.coef)
    close(table.std_error, expected.std_error)
    assert_fits(gf.load(saved), expected)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("how", ["update", "merge"])
def test_each_formula_in_two_shards(name, how):
    case, options = CASES[name], OPTIONS["weights"]
    first, second = (ROWS[ROWS.half == half] for half in (0, 1))

    def joined():
        model = fit(case, first, **options)
        if how == "update":
            return model.update(second)
        return gf.merge(model, fit(case, second, **options))

    if case.traits & {"absorbed", "lag", "instruments"}:
        with pytest.raises(gf.GramfitError):
            joined()
    else:
        assert_fits(joined(), answer(case, options))


@pytest.mark.parametrize("name", [name for name in CASES if "plain" not in name])
def test_each_formula_gives_its_slopes_and_contrasts(name, sources):
    """Without interactions, a slope and a difference of levels are coefficients."""
    case, options = CASES[name], drawn(name, "effects")
    model, expected = reloaded(fit(case, **options)), answer(case, options)
    if "lag" in case.traits:
        with pytest.raises(gf.GramfitError, match="lag"):
            model.slopes(ROWS, "x")
        return
    columns = np.array(case.columns.split())
    a_less_b = 1.0 * (columns == "sa") - np.isin(columns, ["b", "sb"])
    for source in sources["files"], sources["dask"]:
        tables = model.slopes(source, "x"), model.contrasts(source, "g")
        for table, form in zip(tables, (1.0 * (columns == "x"), a_less_b), strict=True):
            figures = form @ expected.coef, np.sqrt(form @ expected.cov @ form)
            close(table["estimate", "std_error"].row(0), figures)


def refused_for_many(case, source):
    is_lag_on_dask = source == "dask" and "lag" in case.traits
    return is_lag_on_dask or case.traits & {"absorbed", "instruments"} or '"sum"' in case.formula


@pytest.mark.parametrize("name", [*TERMS, "plain-absorbed", "plain-iv"])
@pytest.mark.parametrize("source", ["frame", "files", "chunks", "dask"])
def test_each_formula_by_group(name, source, sources):
    case, options = CASES[name], drawn(name, source) | (TIME if name == "lag" else {})
    if refused_for_many(case, source):
        with pytest.raises(gf.GramfitError):
            gf.lm_by(case.formula, sources[source], "half", **options)
        return
    table = gf.lm_by(case.formula, sources[source], "half", **options)
    for half in 0, 1:
        expected = answer(case, options, ROWS[ROWS.half == half])
        close(table.filter(half=half)["estimate"], expected.coef)
        close(table.filter(half=half)["std_error"], expected.std_error)


@pytest.mark.parametrize("name", [*TERMS, "plain-absorbed", "plain-iv"])
@pytest.mark.parametrize("source", ["frame", "files", "chunks", "dask"])
def test_each_formula_in_a_fading_window(name, source, sources):
    case, options = CASES[name], {"weights": "1 / h"} | (TIME if name == "lag" else {})
    options |= {"halflife": 50, "statistics": True}
    if refused_for_many(case, source):
        with pytest.raises(gf.GramfitError):
            gf.lm_rolling(case.formula, sources[source], "expanding", **options)
        return
    on = "year" if name == "lag" else None  # in the rows' own order, a lag could be a later row
    order = ROWS.sort_values(on, kind="stable").index if on else ROWS.index
    table = gf.lm_rolling(case.formula, sources[source], "expanding", on=on, **options)
    ages = np.argsort(order[::-1])
    expected = answer(case, options, ROWS.assign(w=ROWS.w * 0.5 ** (ages / 50)))
    close(np.asarray(table)[order[-1], bool(on) :][: len(expected.coef)], expected.coef)
    close(np.asarray(table["fit"])[order[-1]], expected.fitted.get(order[-1], np.nan))


def by_method(method, case):
    """The method, its flags, and its coefficients: each follows from those of least squares."""
    free, j = answer(case, OPTIONS["weights"]), 1 + case.columns.split()[1:].index("x")
    if method == "constrained":
        coef = free.coef - free.cov[j] * (free.coef[j] - 1) / free.cov[j, j]
        return gf.Constrained("x = 1"), {"restrictions": "x = 1"}, coef
    gram, penalty = np.linalg.inv(free.bread), np.sign(np.arange(len(free.coef)))
    if method == "ridge":
        coef = np.linalg.solve(gram + np.diag(3 * penalty), gram @ free.coef)
        return gf.Ridge(3, standardize=False), {"alpha": 3}, coef
    # So light a lasso changes no sign.
    coef = free.coef - 1e-5 * ROWS.w[free.fitted.index].sum() * free.bread @ (
        penalty * np.sign(free.coef)
    )
    return gf.Lasso(1e-5, standardize=False), {"alpha": 1e-5}, coef


@pytest.mark.parametrize("name", TERMS)
@pytest.mark.parametrize("method", ["constrained", "ridge", "lasso"])
def test_each_formula_with_each_method(name, method, sources):
    case, (estimator, flags, expected) = CASES[name], by_method(method, CASES[name])
    options = {"weights": "1 / h", "method": estimator}
    models = [fit(case, sources[source], **options) for source in ("frame", "chunks")]
    if name != "lag":
        first, second = fit(case, ROWS[:70], **options), fit(case, ROWS[70:], **options)
        models += [reloaded(first).update(ROWS[70:]), gf.merge(first, reloaded(second))]
        models += [fit(case, sources["dask"], **options)]
    for model in models:
        close(reloaded(model).coef, expected)
    words = ["fit", case.formula, sources["files"], *["--no-standardize"] * ("alpha" in flags)]
    flags |= {"weights": "1 / h", "method": method} | (TIME if name == "lag" else {})
    close([row["estimate"] for row in command(*words, **flags)["coefficients"]], expected)


@pytest.mark.parametrize("name", TERMS)
def test_each_formula_selected_is_the_fit_of_the_terms_left(name):
    case = CASES[name]._replace(formula=CASES[name].formula + " + I(sin(7 * year))")
    model = reloaded(fit(case, weights="1 / h").select("bic"))
    rows = by_hand(ROWS).dropna(subset=["y", *case.columns.split()])
    terms = model.summary().title
    assert "sin" not in terms
    # Unused rows stay in the table for their lags, without a response.
    refit = fit(case._replace(formula=terms), ROWS.assign(y=rows.y), weights="1 / h")
    close(model.coef, refit.coef)
    close(model.predict(ROWS)[rows.index], refit.predict(ROWS)[rows.index])


@pytest.mark.parametrize("name", ["spline-both", "lag-absorbed", "offset-iv"])
def test_files_of_format_2_open(name):
    """Each was saved from fit(CASES[name], **OPTIONS["cluster"]). Never write them again."""
    model = gf.load(Path(__file__).parent / "storage" / "saved" / f"{name}.json")
    assert_fits(model, answer(CASES[name], OPTIONS["cluster"]))
