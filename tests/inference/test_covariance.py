"""What every covariance estimator must do. A new one needs a line in covariance_cases.py."""

import json
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from inference.covariance_cases import ERRORS, TABLE_ERRORS, peer_fit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gramfit as gf
from gramfit.data import table as tables
from gramfit.inference.covariance.registry import COVARIANCE_ESTIMATORS

pytestmark = pytest.mark.parametrize("name", COVARIANCE_ESTIMATORS)

ROWS, LEVELS = 700, 70  # wide enough for sparse rows to stay sparse
rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "x": rng.normal(size=ROWS),
        "g": np.arange(ROWS) % LEVELS,
        "firm": rng.integers(0, 150, ROWS),
        "precision": rng.lognormal(size=ROWS),
        "frequency": rng.integers(0, 4, ROWS),
    }
)
DATA["y"] = DATA.x + DATA.g / 30 + rng.normal(size=ROWS) * (1 + abs(DATA.x))
X = np.column_stack([DATA.x, np.eye(LEVELS)[DATA.g, 1:]])


def fitted(name, form, kind=None):
    options = (ERRORS | TABLE_ERRORS)[name][0] | {"weight_kind": kind or "precision"}
    if form == "table" or name in TABLE_ERRORS:
        return gf.lm("y ~ x + factor(g)", DATA, kind, **options)
    if "cluster" in options:
        options["cluster"] = DATA[options["cluster"]]
    return gf.fit(sparse.csr_array(X) if form == "sparse" else X, DATA.y, DATA.get(kind), **options)


@pytest.mark.parametrize("kind", [None, "precision", "frequency"])
def test_it_agrees_with_statsmodels(monkeypatch, name, kind):
    monkeypatch.setattr(tables, "BATCH_ROWS", 150)
    rows = DATA.loc[DATA.index.repeat(DATA.frequency)] if kind == "frequency" else DATA
    if name in TABLE_ERRORS:
        if kind == "frequency":
            with pytest.raises(gf.GramfitError, match="frequency weights"):
                fitted(name, "table", kind)
            return
        rows = rows.sort_values("firm", kind="stable")  # as statsmodels needs them
    weights = rows.precision if kind == "precision" else 1.0
    peer = sm.WLS(rows.y.to_numpy(), sm.add_constant(X[rows.index]), weights)
    peer = peer_fit(peer, name, rows.firm.to_numpy())
    for form in "dense", "sparse", "table":
        model = fitted(name, form, kind)
        assert_allclose(model.cov, peer.cov_params(), 1e-9, 1e-13, err_msg=form)
        assert_allclose(model.p_value, peer.pvalues, 1e-8, err_msg=form)


@pytest.mark.parametrize("form", ["dense", "table"])
def test_it_survives_saving_and_pickling(tmp_path, name, form):
    model, path = fitted(name, form, "precision"), tmp_path / "model.json"
    model.save(path)
    assert json.loads(path.read_text())["model"]["options"]["covariance"]["name"] == name
    for loaded in gf.load(path), pickle.loads(pickle.dumps(model)):
        assert_array_equal(loaded.cov, model.cov)
        assert loaded.summary().render("json") == model.summary().render("json")


@pytest.mark.parametrize("form", ["dense", "table"])
def test_a_pickle_names_no_module_inside_gramfit(name, form):
    # Protocol 3 is the last that spells out each class as one argument, "module name".
    steps = pickletools.genops(pickle.dumps(fitted(name, form), protocol=3))
    named = {argument for opcode, argument, _ in steps if opcode.name == "GLOBAL"}
    assert {each for each in named if not each.startswith("numpy")} == {"gramfit Model"}
