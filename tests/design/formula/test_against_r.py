import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from design.formula.frames import batch, coefficients, design_of, matrix

HERE = Path(__file__).parent
RECORDED = [line.split("\t") for line in (HERE / "matrices.tsv").read_text().splitlines()]


def r_names(design):
    """R joins a level to its variable without brackets."""
    names = [re.sub(r"\[(.*?)\](?=:|$)", r"\1", name) for name in design.names]
    return ["(Intercept)"] * design.intercept + names


@pytest.mark.parametrize("size", [None, 5])
@pytest.mark.parametrize(("text", "names", "sums"), RECORDED, ids=[case[0] for case in RECORDED])
def test_columns_equal_those_of_model_matrix(text, names, sums, size):
    frame = pl.read_csv(HERE / "rows.csv")
    design = design_of(f"y ~ {text}", frame, size=size)
    assert r_names(design) == names.split(";")
    X = matrix(design.encode(batch(frame)).rows)
    X = np.column_stack([np.ones((len(X), int(design.intercept))), X])
    expected = [float(value) for value in sums.split(";")]
    assert np.sqrt(np.arange(1, len(X) + 1)) @ X == pytest.approx(expected, rel=1e-11, abs=1e-12)


@pytest.mark.parametrize("number", range(30))
def test_coefficients_equal_those_of_lm(shared, number):
    folder = shared / "r-reference"
    case = json.loads((folder / "expected.jsonl").read_text().splitlines()[number])
    frame = pl.read_csv(folder / case["data"], null_values="NA", infer_schema_length=None)
    design = design_of(case["formula"], frame, size=50, weights=case["weights"])
    assert r_names(design) == case["r_names"]
    assert design.encode(batch(frame)).rows.size == case["n"]
    expected = np.array(case["coef"], dtype=float)
    np.testing.assert_allclose(coefficients(design, frame), expected, rtol=1e-9)
