"""Instruments, clusters in several ways and panel HAC errors, against the answers of record.R."""

import json
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.data import table as tables

HERE = Path(__file__).parent
FIRMS = pl.read_csv(HERE / "firms.csv")
OPTIONS = {
    **{kind: {"errors": kind} for kind in ("classical", "HC0", "HC1", "HC2", "HC3")},
    "HAC": {"errors": "HAC", "lags": 3},
    "panel": {"errors": "HAC", "lags": 3, "time": "year", "unit": "firm"},
}


def answers(peer):
    recorded = json.loads((HERE / f"{peer}.json").read_text())
    names = [f"{a['formula']}, {a['errors']}{', weighted' * a['weights']}" for a in recorded]
    return pytest.mark.parametrize("answer", recorded, ids=names)


def fitted(answer, monkeypatch):
    """The weighted fits are also those that come in several batches."""
    if answer["weights"]:
        monkeypatch.setattr(tables, "BATCH_ROWS", 100)
    options = OPTIONS.get(answer["errors"]) or {"cluster": answer["errors"].split()}
    model = gf.lm(answer["formula"], FIRMS, "w" if answer["weights"] else None, **options)
    assert_allclose(model.coef, answer["coef"], 1e-8)
    assert_allclose(model.std_error, answer["std_error"], 1e-8)
    if tests := answer["tests"]:
        assert_allclose(model.instrument_tests()["statistic"].to_numpy()[: len(tests)], tests, 1e-8)
    return model


@answers("aer")
def test_ivreg_and_sandwich(answer, monkeypatch):
    model = fitted(answer, monkeypatch)
    found = model.sigma, model.r_squared, model.adj_r_squared, model.f_value
    assert_allclose(found, answer["fit"], 1e-8)


@answers("fixest")
def test_fixest(answer, monkeypatch):
    model = fitted(answer, monkeypatch)
    if answer["p_value"]:
        assert_allclose(model.p_value, answer["p_value"], 1e-6)
