"""Keys are numbered as a Python dict would number them, by table or by hashing."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import gramfit as gf
from gramfit.core.numbering import distinct, factorize, places

KEYS = {
    "from zero": pl.Series([0, 1, 7]),
    "negative": pl.Series([-9, -1, 3]),
    "all of Int8": pl.Series([-128, 0, 127], dtype=pl.Int8),
    "all of Int64": pl.Series([-(2**63), 0, 2**63 - 1]),
    "top of UInt8": pl.Series([250, 254, 255], dtype=pl.UInt8),
    "top of UInt64": pl.Series([2**64 - 3, 2**64 - 2, 2**64 - 1], dtype=pl.UInt64),
    "bottom of Int64": pl.Series([-(2**63), 1 - 2**63, 2 - 2**63]),
    "highest in a table": pl.Series([2**62 - 2, 2**62 - 1, 2**62]),
    "lowest in a table": pl.Series([-(2**62), 1 - 2**62, 2 - 2**62]),
    "small Int128": pl.Series([-1, 0, 1], dtype=pl.Int128),
    "large Int128": pl.Series([2**100, 2**100 + 1, 2**100 + 2], dtype=pl.Int128),
    "date": pl.Series([-1, 0, 400]).cast(pl.Date),
    "boolean": pl.Series([False, True, True]),
    "float": pl.Series([-0.0, 0.0, 0.5]),
    "text": pl.Series(["", "a", "é"]),
}
NAMES = ["", "index", "0", "*", "^a$"]  # Polars reads some as patterns, and makes up others


def keyed(kind, name="key"):
    picks = np.random.default_rng(0).integers(0, 3, 60)
    return KEYS[kind].gather(picks).alias(name).to_frame()


@pytest.mark.parametrize("kind", KEYS)
def test_each_row_finds_its_key(kind):
    frame = keyed(kind)
    keys = distinct(frame)
    assert keys.schema == frame.schema
    assert sorted(keys.rows()) == sorted(set(frame.rows()))
    assert places(frame, keys).tolist() == [keys.rows().index(row) for row in frame.rows()]
    assert distinct(frame.clear()).is_empty() and not len(places(frame.clear(), keys))
    assert set(places(frame, keys.clear())) == {-1}


def test_keys_outside_the_rows_range_and_rows_outside_the_keys():
    frame, keys = (
        pl.Series(values, dtype=pl.UInt64).to_frame()
        for values in ([5, 6, 7, 5], [2**64 - 1, 7, 4, None, 8, 5])
    )
    assert places(frame, keys).tolist() == [5, -1, 1, 5]


def test_null_has_no_place_and_nan_has_one():
    frame = pl.DataFrame({"a": [1, None, 1, 2], "b": [np.nan, 1.0, np.nan, None]})
    assert places(frame[["a"]], distinct(frame[["a"]])).tolist() == [0, -1, 0, 2]
    assert places(frame, distinct(frame)).tolist() == [0, -1, 0, -1]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kind", ["negative", "all of Int64", "text"])
def test_a_key_s_name_changes_nothing(kind, name):
    x, y = np.random.default_rng(1).normal(size=(2, 60))
    numbers = [pl.Series("x", x), pl.Series("y", y)]
    plain, odd = (keyed(kind, key).hstack(numbers) for key in ("key", name))
    for fit in (
        lambda data, key: gf.lm_by("y ~ x", data, by=[key])["estimate"],
        lambda data, key: gf.lm_rolling("y ~ x", data, 8, by=[key])["x"],
        lambda data, key: gf.lm("y ~ x", data, cluster=key).std_error,
    ):
        assert_allclose(fit(odd, name), fit(plain, "key"), 1e-14)
    assert gf.lm_by("y ~ x", odd, by=[name]).columns[0] == name


@pytest.mark.parametrize("name", NAMES[1:])
def test_a_text_factor_s_name_changes_nothing(name):
    y = np.random.default_rng(1).normal(size=60)
    data = pl.DataFrame({name: ["a", "b", "c"] * 20, "y": y})
    assert_allclose(gf.lm(f"y ~ 0 + `{name}`", data).coef, y.reshape(20, 3).mean(axis=0), 1e-13)


def test_a_float_key_named_like_a_pattern_beside_another():
    data = pl.DataFrame({"*": [1.5, 0.5] * 2, "k": [1, 1, 1, 1], "y": [1.0, 2, 3, 6]})
    assert gf.lm_by("y ~ 1", data, by=["*", "k"])["estimate"].to_list() == [4, 2]


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Decimal(38, 0)])
def test_long_ids_stay_apart_as_levels_and_keys(dtype):
    ids = pl.Series([2**60, 2**60 + 1] * 2).cast(dtype)
    frame = pl.DataFrame({"id": ids, "y": [1.0, 5, 3, 9]})
    assert gf.lm("y ~ factor(id)", frame).coef.tolist() == [2, 5]
    assert gf.lm_by("y ~ 1", frame, "id")["estimate"].to_list() == [2, 7]
    with pytest.raises(gf.GramfitError, match="beyond 64 bits"):
        gf.lm("y ~ factor(id)", frame.with_columns(id=pl.Series([2**70] * 4, dtype=dtype)))


def test_float_keys_and_dates_may_have_names_like_patterns():
    frame = pl.DataFrame({"^a$": [0.5, 1.5] * 2, "y": [1.0, 5, 3, 9]})
    assert gf.lm_by("y ~ 1", frame, "^a$")["estimate"].to_list() == [2, 7]
    assert gf.fit([0, 1, 0, 1], frame["y"], cluster=frame["^a$"]).coef.tolist() == [2, 5]
    dated = pl.DataFrame({"^a$": pl.Series([1, 2] * 2).cast(pl.Date), "y": frame["y"]})
    assert gf.lm("y ~ factor(`^a$`)", dated).coef.tolist() == [2, 5]


def test_categories_are_numbered_as_text():
    keys, groups = factorize(pl.Series(["b", "a", "b"], dtype=pl.Enum(["a", "b"])))
    assert keys.dtype == pl.String and keys.to_list() == ["b", "a"]
    assert groups.tolist() == [0, 1, 0]


@pytest.mark.parametrize(
    "dtype", [pl.String, pl.Categorical, pl.Enum(["unused", *map(str, range(9000))])]
)
@pytest.mark.parametrize(("rows", "count"), [(50, 5), (3000, 5), (70_000, 300), (70_000, 9000)])
def test_text_is_numbered_whatever_a_sample_shows(rows, count, dtype):
    picks = np.random.default_rng(0).integers(2, count, rows)
    picks[[1, -1]] = 0, 1  # rare values, in rows that a sample passes over
    text = pl.Series("^a$", picks).cast(pl.String)
    values, found = factorize(text.cast(dtype))
    assert values.name == "^a$" and len(values) == len(set(picks.tolist()))
    assert np.array_equal(np.array(values.to_list())[found].astype(int), picks)


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.UInt32, pl.String, pl.Categorical, pl.Enum([*"013"])]
)
def test_clusters_of_any_type_give_the_same_errors(dtype):
    random = np.random.default_rng(2)
    x, y = random.normal(size=(2, 1500))
    numbered = pl.DataFrame({"x": x, "y": y, "g": random.choice([0, 1, 3], 1500)})
    retyped = numbered.with_columns(pl.col("g").cast(pl.String).cast(dtype))
    errors = [gf.lm("y ~ x", data, cluster="g").std_error for data in (retyped, numbered)]
    assert_allclose(*errors, 1e-13)
