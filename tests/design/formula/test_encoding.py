from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from design.formula.frames import BASE, batch, coefficients, columns_of, design_of, encoded, matrix

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.design.formula import UnseenLevel


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Int16, pl.UInt64])
def test_plain_columns_are_views_in_their_own_type(dtype):
    frame = BASE.cast(dtype)
    rows, kept, dropped = encoded("y ~ x", frame)
    assert np.shares_memory(rows.dense[0], frame["x"].to_numpy())
    assert np.shares_memory(rows.y, frame["y"].to_numpy())
    assert kept is None and dropped == Dropped() and rows.sparse is None
    gappy = encoded("y ~ x", frame.with_columns(pl.col("x").shift())).rows.dense[0]
    assert gappy.dtype == rows.dense[0].dtype and gappy.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("dtype", [pl.Int128, pl.Float16])
def test_types_that_the_kernels_lack_are_widened(dtype):
    (column,) = encoded("y ~ x", BASE.cast(dtype)).rows.dense
    assert column.dtype in (np.float32, np.int64) and column.tolist() == [1, 2, 3, 4, 5]


def test_arithmetic_does_not_overflow_integers():
    frame = BASE.select(y=pl.col("x") ** 2, u=(20000 * pl.col("x")).cast(pl.Int32))
    assert coefficients(design_of("y ~ I(u^2)", frame), frame)[1] == pytest.approx(2.5e-9)
    assert columns_of("y ~ u:v", frame.with_columns(v="u"))["u:v"][-1] == 1e10


def test_powers_of_years_are_exact():
    years = list(range(1900, 2100))
    found = columns_of("y ~ poly(x, 4, raw = TRUE) + I(x^3)", {"y": years, "x": years})
    assert list(found.values()) == [[year**k for year in years] for k in (1, 2, 3, 4, 3)]


def test_a_factor_costs_by_its_non_zeros():
    row = np.arange(4000)
    rows = encoded("y ~ x * factor(g)", {"y": row, "x": row / 7, "g": row % 2000}).rows
    assert (rows.width, len(rows.sparse.values), rows.dense_at.tolist()) == (3999, 8000, [0])


def test_the_tally_of_rows_left_out():
    frame = pl.DataFrame(
        [
            (1, 1.0, 1.0, "a", 20),
            (None, np.nan, 1.0, "a", 20),
            (1, None, 1.0, "a", 20),
            (1, 1.0, None, "a", 20),
            (1, 1.0, 1.0, None, 20),
            (1, 1.0, 1.0, "a", None),
            (None, np.inf, -1.0, "a", 10),
            (None, np.inf, 0.0, "a", 20),
            (2, 3.0, 4.0, "b", 20),
        ],
        schema=["y", "x", "w", "k", "age"],
        orient="row",
    )
    design = design_of("y ~ x", frame, where="age > 18", weights="w", keys=["k"])
    rows, kept, dropped = design.encode(batch(frame))
    assert (kept.tolist(), rows.y.tolist(), rows.weights.tolist()) == ([0, 8], [1, 2], [1, 4])
    assert dropped == Dropped(5, {"y": 1, "x": 2, "w": 1, "k": 1, "age": 1}, 1, 1)
    first, second = (design.encode(batch(part)).dropped for part in (frame[:2], frame[2:]))
    assert first.merge(second) == dropped


@pytest.mark.parametrize(
    ("text", "weights", "message"),
    [
        ("y ~ f", None, "'f' is infinite at row 103"),
        ("y ~ I(1 / f)", None, "'f' is infinite at row 103"),
        ("y ~ 1", "f", "'f' is infinite at row 103"),
        ("y ~ log(x)", None, r"log\(x\) is infinite at row 102"),
        ("sqrt(x) ~ 1", None, r"sqrt\(x\) is undefined at row 104"),
        ("y ~ I(sqrt(x) > 1)", None, "undefined at row 104"),
        ("y ~ big:I(big)", None, r"big:I\(big\) is infinite at row 101"),
        ("y ~ 1", "x", "'x' is -1 at row 104"),
    ],
)
def test_bad_values_are_named_with_their_row(text, weights, message):
    frame = {"y": [None, 1, 2, 3, 4], "x": [None, 1, 0, 2, -1], "f": [1, 1, 1, np.inf, 1.0]}
    frame = pl.DataFrame(frame, strict=False).with_columns(big=1e200)
    with pytest.raises(GramfitError, match=message):
        design_of(text, frame, weights=weights).encode(batch(frame, start=100))


PEOPLE = pl.DataFrame(
    {
        "y": [0, 1, 2, 3],
        "age": [17, 18, None, 40],
        "region": pl.Series(["north", "south", "south", None], dtype=pl.Enum(["south", "north"])),
        "rate": pl.Series([0.1, 0.2, 0.1, -1.0], dtype=pl.Float32),
        "id": [2**60, 2**60 + 1, None, 5],
        "member": [True, False, True, None],
        "day": [date(2024, 1, 1), date(2024, 2, 29), date(2023, 12, 31), None],
        "at": pl.Series([datetime(2024, 1, 1, hour) for hour in (0, 1, 9, 23)])
        .dt.cast_time_unit("ns")
        .dt.replace_time_zone("Asia/Tokyo"),
    }
)


@pytest.mark.parametrize(
    ("where", "rows", "missing"),
    [
        ("age >= 18 & region != 'north'", [1], {"age": 1, "region": 1}),
        ("age >= 18 | region == 'south'", [1, 2, 3], {}),
        ("'east' == region", [], {"region": 1}),
        ("region %in% c('north', 'east')", [0], {"region": 1}),
        ("!age %in% c(17, 40)", [1], {"age": 1}),
        ("rate == 0.1", [0, 2], {}),
        ("rate > 0 && log(rate) < -2", [0, 2], {}),
        (f"id == {2**60 + 1}", [1], {"id": 1}),
        ("member", [0, 2], {"member": 1}),
        ("member == False", [1], {"member": 1}),
        ("day >= '2024-01-01'", [0, 1], {"day": 1}),
        ("'2024-01-01 01:00' < at", [2, 3], {}),
        ("at == '2024-01-01T00:00Z'", [2], {}),
        ("year(at) == 2024 & weekday(day) == 4 & month(day) == 2", [1], {"day": 1}),
    ],
)
def test_where(where, rows, missing):
    found = encoded("y ~ 1", PEOPLE, where=where)
    assert found.rows.y.tolist() == rows
    assert found.dropped.by_column == missing


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("age = 18", "write =="),
        ("age > 1 and age < 9", "Write &"),
        ("age", "must be a condition"),
        ("region == north", "no column 'north'"),
        ("age == '18'", "can't be compared"),
        ("day > 2024-01-01", "date in quotes"),
        ("day > '1/2/2024'", "Write a date as"),
        ("scale(age) < 2", "each row alone"),
        ("log(rate) < 0", "undefined at row 3"),
    ],
)
def test_mistakes_in_where(where, message):
    with pytest.raises(GramfitError, match=message):
        encoded("y ~ 1", PEOPLE, where=where)


def test_dates_are_days_and_the_design_says_so():
    assert columns_of("y ~ day", PEOPLE) == {"day": [19723, 19782, 19722]}
    assert columns_of("y ~ at", PEOPLE)["at"][::2] == [19722.625, 19723]
    assert design_of("y ~ day", PEOPLE).notes == ("Dates are days since 1970-01-01.",)
    assert design_of("y ~ month(day) + factor(day) + I(day > '2024-01-01')", PEOPLE).notes == ()


def test_new_rows_need_only_the_predictors_in_any_order():
    design = design_of("y ~ center(x) + z", BASE.with_columns(w=1), where="y > 2", weights="w")
    rows, kept, _ = design.encode_new(batch({"z": [1, None, 0], "x": [10.0, 1.0, 3.0]}))
    assert kept.tolist() == [0, 2] and rows.y is None and rows.weights is None
    np.testing.assert_allclose(matrix(rows), [[7, 1], [0, 0]], atol=1e-15)
    with pytest.raises(GramfitError, match="no column 'z'. Did you mean 'Z'"):
        design.encode_new(batch({"Z": [1], "x": [1]}))


@pytest.mark.parametrize("new", [[4, 1], [4.0, 1.0], ["4", " 1"], ["4.0", "1"]])
def test_a_factor_of_numbers_matches_them_however_they_are_held(new):
    rows = design_of("y ~ factor(x)").encode_new(batch({"x": new})).rows
    assert matrix(rows).tolist() == [[0, 0, 1, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("term", "new", "level"),
    [
        ("g", {"g": [None, "a", "c"]}, "'g' has the level 'c'"),
        ("g", {"g": pl.Series(["b", "a", "c"], dtype=pl.Categorical)}, "'g' has the level 'c'"),
        ("factor(x)", {"x": [None, 1.0, 2.5]}, "'x' has the level '2.5'"),
        ("factor(x)", {"x": ["1", "2", "six"]}, "'x' has the level 'six'"),
    ],
)
def test_an_unseen_level_is_named(term, new, level):
    design = design_of(f"y ~ {term}", BASE.with_columns(g=pl.Series(list("ababa"))))
    with pytest.raises(UnseenLevel, match=f"{level} at row 2"):
        design.encode_new(batch(new))


@pytest.mark.parametrize(
    ("term", "new"),
    [("age", ["18"]), ("age + factor(age)", ["18"]), ("region", [1]), ("day", [19723])],
)
def test_a_column_of_another_kind_is_refused(term, new):
    with pytest.raises(GramfitError, match="when the model was fitted, but here"):
        design_of(f"y ~ {term}", PEOPLE).encode_new(batch({term.split()[0]: new}))


@pytest.mark.parametrize("empty", [[None], [np.nan], pl.Series([None], dtype=pl.String), []])
@pytest.mark.parametrize("name", ["age", "region", "day", "member"])
def test_an_empty_column_of_any_type_is_missing(name, empty):
    rows = design_of(f"y ~ {name}", PEOPLE).encode_new(batch({name: empty})).rows
    assert matrix(rows).shape == (0, 1)


def test_remainders_of_unsigned_integers_beyond_63_bits():
    hashes = [3, 2**63 - 1, 2**63, 10**19 + 7, 2**64 - 1]
    frame = BASE.with_columns(x=pl.Series(hashes, dtype=pl.UInt64))
    (column,) = encoded("y ~ I(x %% 10)", frame).rows.dense
    assert column.tolist() == [value % 10 for value in hashes]
