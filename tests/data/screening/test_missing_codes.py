"""A value such as -999 must not pass for a measurement, nor a measurement for such a code."""

import re

import polars as pl
import pytest

import gramfit as gf

HEIGHTS = [1.62, 1.8, 1.75, 1.58, 1.91, 1.66]


@pytest.fixture
def column(save):
    return lambda values: save("x,y\n" + "".join(f"{x},{y}\n" for x, y in enumerate(values)))


@pytest.mark.parametrize(
    ("others", "code"),
    [
        (HEIGHTS, "-99.99"),
        (HEIGHTS, "9999"),
        ([-12.5, 3, 18, -4, 25, 9], "-999"),
        ([52000, 0, 31000, 78000, 12500, 45000], "-99"),
        ([23, 67, 45, 81, 19, 38], "999"),
        ([1, 5, 3, 2, 4, 4], "99"),
    ],
)
def test_a_code_is_refused_and_each_way_out_works(others, code, column):
    path = column([*others, code, "NA", code])
    with pytest.raises(gf.GramfitError, match=f"{code} in line 8 .*codes='keep'") as error:
        gf.lm("y ~ x", path)
    assert re.search(rf"na_values=\[{code}, 'NA'\]", str(error.value))
    assert gf.lm("y ~ x", path, na_values=[float(code), "NA"]).n == 6
    assert gf.lm("y ~ x", path, where=f"y != {code}").n == 6
    assert gf.lm("y ~ x", path, codes="keep").n == 8


@pytest.mark.parametrize(
    "values",
    [
        [*HEIGHTS, -1, -1, 0, 0],
        [4.99, 2.49, 9.99, 7.95, 3.99, 99.99],
        [29, 49, 19, 79, 59, 999],
        [450, 720, 310, 880, 640, 999],
        [1013, 1008, 1021, 1011, 1016, 999],
        [1, 0, 2, 1, 0, 3, 140, 1, 12, 999],
        [-40, 65, -71, 12, 30, -99],
    ],
)
def test_ordinary_values_are_fitted(values, column):
    assert gf.lm("y ~ x", column(values)).n == len(values)


def test_a_level_or_a_group_is_no_code(column):
    path = column([1, 2, 3, 999] * 3)
    assert gf.lm("x ~ factor(y)", path).n == 12
    assert gf.lm_by("x ~ 1", path, "y").height == 4


def test_two_codes_late_in_a_long_file(column, small_blocks):
    path = column([*HEIGHTS * 500, -999, -9999, *HEIGHTS * 200])
    with pytest.raises(gf.GramfitError, match="-9999 in line 3003"):
        gf.lm("y ~ x", path)
    with pytest.raises(gf.GramfitError, match="-999 in line 3002"):
        gf.lm("y ~ x", path, na_values=[-9999])


def test_a_code_in_single_precision(tmp_path):
    frame = pl.DataFrame({"x": range(7), "y": pl.Series([*HEIGHTS, -99.99], dtype=pl.Float32)})
    frame.write_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(gf.GramfitError, match="-99.99 in row 6"):
        gf.lm("y ~ x", path)
    assert gf.lm("y ~ x", frame).n == 7  # a frame is as its maker left it
