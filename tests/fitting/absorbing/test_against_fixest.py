"""Answers that `record.R` took from fixest 0.14."""

import json
from pathlib import Path

import polars as pl
import pytest

import gramfit as gf

HERE = Path(__file__).parent
PANEL = pl.read_csv(HERE / "panel.csv")
CASES = [json.loads(line) for line in (HERE / "fixest.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['formula']} {case['options']}")
def test_fixest(case):
    model = gf.lm(case["formula"], PANEL, **case["options"])
    order = [model.names.index(name) for name in case["names"]]
    assert len(model.names) == len(order)
    assert model.n + model.n_singletons == PANEL.height
    for name in ("coef", "std_error"):
        assert getattr(model, name)[order] == pytest.approx(case[name], rel=1e-8), name
    assert model.p_value[order] == pytest.approx(case["p_value"], rel=1e-6)
    for name in ("n", "df_resid", "r_squared", "adj_r_squared", "within_r_squared"):
        assert getattr(model, name) == pytest.approx(case[name], rel=1e-8), name
