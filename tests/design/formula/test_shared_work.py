"""What passes and fits share must not change any of them."""

import gc

import numpy as np
import polars as pl
import pytest
from design.formula.frames import columns_of

import gramfit as gf
from gramfit.data import table
from gramfit.design.formula import encoding

RNG = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "y": RNG.normal(size=30),
        "x": RNG.normal(size=30),
        "g": RNG.choice(["a", "b", "c"], 30),
        "k": RNG.integers(0, 2, 30),
    }
)


@pytest.mark.parametrize("span", [7, 30])
def test_entries_are_made_span_by_span(span, monkeypatch):
    monkeypatch.setattr(encoding, "_SPAN_ROWS", span)
    found = columns_of("y ~ x * g * factor(k)", FRAME)
    x, g, k = (FRAME[name].to_numpy() for name in "xgk")
    assert found["g[b]"] == (g == "b").tolist()
    assert found["x:g[c]:factor(k)[1]"] == (x * (g == "c") * k).tolist()


@pytest.mark.parametrize(("room", "passes"), [(90, 1), (89, 3)])
def test_a_table_is_read_once_if_it_can_be_held(room, passes, monkeypatch):
    wanted, rows = gf.lm("y ~ x + g", FRAME, errors="HC1"), []
    monkeypatch.setattr(table, "_HELD_FRAME_CELLS", room)
    monkeypatch.setattr(table, "BATCH_ROWS", 40)

    def counted(part):
        rows.append(part.height)
        return part

    model = gf.lm("y ~ x + g", FRAME.lazy().map_batches(counted), errors="HC1")
    assert sum(rows) == passes * FRAME.height
    np.testing.assert_allclose(model.std_error, wanted.std_error, rtol=1e-13)


def test_one_formula_follows_each_tables_types_and_levels():
    tables = FRAME, FRAME.filter(pl.col("g") != "a"), FRAME.with_columns(g="k"), FRAME
    names = [gf.lm("y ~ g", each).names[1:] for each in tables]
    assert names == [["g[b]", "g[c]"], ["g[c]"], ["g"], ["g[b]", "g[c]"]]


def test_no_cache_keeps_a_columns_categories():
    names = ["a", "b", "c", "a name in no other test"]
    gf.lm("y ~ g", FRAME.with_columns(pl.col("g").cast(pl.Enum(names))))
    alive = [each for each in gc.get_objects() if type(each) is pl.Enum]
    assert names not in [each.categories.to_list() for each in alive]


def test_a_sum_that_overflows_is_no_infinity():
    large = FRAME.with_columns(x=(pl.col("x").abs() * 1e38).clip(0, 3e38).cast(pl.Float32))
    assert large["x"].sum() == np.inf
    assert gf.lm("y ~ x", large).n == 30


def test_infinities_that_cancel_are_not_missing_values():
    x = np.r_[np.nan, np.inf, -np.inf, FRAME["x"][3:]]
    with pytest.raises(gf.GramfitError, match="'x' is infinite at row 1"):
        gf.lm("y ~ x", FRAME.with_columns(x=x))
