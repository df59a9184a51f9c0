import copy
import json
import random

import numpy as np
import polars as pl
import pytest
from design.formula.frames import BASE, batch, design_of, load, matrix

from gramfit.core.errors import GramfitError
from gramfit.design.formula.saved import to_json

FRAME = BASE.with_columns(
    g=pl.Series(["a", 'b"', "é", "a", "a"]), d=pl.col("x").cast(pl.Date), f=pl.col("x") / 7
)
TEXT = "scale(y) ~ poly(f, 2) * g + cut(f, 2) + factor(d):factor(f) + I(z > 0) + factor(z == 1)"


def test_a_saved_design_encodes_the_same_bits():
    design = design_of(TEXT, FRAME, where="g != 'q'", weights="x", keys=["z"])
    loaded = load(json.loads(json.dumps(to_json(design), allow_nan=False)))
    assert loaded == design and loaded.names == design.names
    before, after = (each.encode(batch(FRAME)).rows for each in (design, loaded))
    assert matrix(before).tobytes() == matrix(after).tobytes()
    assert before.y.tobytes() == after.y.tobytes()


def test_the_first_format_stays_readable():
    design = load(
        {
            "formula": "y ~ scale(x):g + poly(x, 1) + cut(x, 2)",
            "response": "y",
            "intercept": True,
            "variables": [
                {"expression": "scale(x)"},
                {"expression": "g", "levels": ["b", "a"]},
                {"expression": "poly(x, 1)"},
                {"expression": "cut(x, 2)", "levels": [0, 1]},
            ],
            "terms": [{"variables": [2]}, {"variables": [3]}, {"variables": [0, 1], "full": [1]}],
            "constants": {
                "scale(x)": [3.0, 0.5, 2.0],
                "poly(x, 1)": [3.0, 4.0, 0.5, 0.25],
                "cut(x, 2)": [0.0, 10.0],
            },
            "where": None,
            "weights": None,
            "keys": [],
            "columns": {"y": "number", "x": "number", "g": "text"},
            "notes": [],
        }
    )
    assert design.names == ("poly(x, 1)", "cut(x, 2)[(5,10]]", "scale(x):g[b]", "scale(x):g[a]")
    assert matrix(design.encode_new(batch({"x": [7.5], "g": ["a"]})).rows).tolist() == [
        [8, 1, 0, 2]
    ]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_damaged_design_gives_our_error_or_still_works():
    saved = to_json(design_of(TEXT, FRAME, where="g != 'q'", weights="x", keys=["z"]))
    junk = [None, True, -1, 0, 1, 10**400, 0.5, 1e308, np.nan, np.inf, [], [[]], {}, "", "\ud800"]
    junk += ["x", "g", "d", "text", "date", "logical", "print(x)", "scale(x)", "x +", ".", "1"]
    rng, refused = random.Random(3), 0
    for _ in range(1000):
        damaged = copy.deepcopy(saved)
        holder, key = rng.choice(list(places(damaged)))
        if rng.random() < 0.2:
            del holder[key]
        else:
            holder[key] = rng.choice(junk)
        try:
            design = load(damaged)
            assert all(design.terms) and np.isfinite(matrix(design.encode(batch(FRAME)).rows)).all()
        except GramfitError:
            refused += 1
    assert refused > 700


@pytest.mark.parametrize("data", [None, [], "y ~ x", {}])
def test_what_is_no_design_is_refused(data):
    with pytest.raises(GramfitError, match="damaged"):
        load(data)
