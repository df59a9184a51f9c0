import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gramfit import GramfitError
from gramfit.data import table as tables
from gramfit.data.columns import Request
from gramfit.data.opening import open_table

COLUMNS = {"x": [1.5, 2.0, 3.0], "other": [0, 0, 0], "Y ": ["a", None, "b"]}
HOLDERS = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "pandas on Arrow": lambda c: pd.DataFrame(c).convert_dtypes(dtype_backend="pyarrow"),
    "Series": lambda c: dict(pd.DataFrame(c, index=[7, 3, 5]).items()),
    "Polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "Arrow": pa.table,
    "Arrow stream": lambda c: pa.table(c).to_reader(),
    "records": lambda c: pl.DataFrame(c).to_dicts(),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_every_holder_gives_the_same_rows(holder, read, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 2)
    make = HOLDERS[holder]
    assert read(make(COLUMNS)) == {"x": [1.5, 2, 3], "y": ["a", None, "b"]}
    assert list(read(make(COLUMNS), ["y"], everything=True)) == ["x", "other", "y"]
    assert open_table(make(COLUMNS), Request([])).reduce(lambda b: b.frame.height, int.__add__) == 3
    copied = pl.concat(cells for _, cells in open_table(make(COLUMNS), Request(["x"])).verbatim())
    kept = {"x": COLUMNS["x"]} if holder == "Arrow stream" else COLUMNS
    assert copied.to_dict(as_series=False) == kept


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, dict])
def test_no_rows_is_one_empty_batch(make, read):
    assert read(make({"x": [], "y": []})) == {"x": [], "y": []}


NOON = datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    ("column", "dtype", "values"),
    [
        (np.array([1, 2], ">f4"), pl.Float32, [1, 2]),
        (np.array([1, 2], "i4"), pl.Int32, [1, 2]),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), pl.Float64, [1, None]),
        (np.array(["a", "b"]), pl.String, ["a", "b"]),
        (pd.array([2**53 + 1, None], "Int64"), pl.Int64, [2**53 + 1, None]),
        (pd.array([1.5, None], "Float32"), pl.Float32, [1.5, None]),
        (pd.array([True, None], "boolean"), pl.Boolean, [True, None]),
        (pd.array(["1", None], "string[python]"), pl.String, ["1", None]),
        (pd.arrays.SparseArray([0.0, 2.0]), pl.Float64, [0, 2]),
        (pd.Series([1.5, 2, None, pd.NA], dtype=object), pl.Float64, [1.5, 2, None, None]),
        (pd.Series([1.5, "2", "?"], dtype=object), pl.Float64, [1.5, 2, None]),
        (pd.Series(["a", np.nan], dtype=object), pl.String, ["a", None]),
        (pd.Series([True, np.nan], dtype=object), pl.Boolean, [True, None]),
        (pd.Categorical(["b", None], ["c", "b"]), pl.Enum(["c", "b"]), ["b", None]),
        (pd.Categorical([10, 2]), pl.Enum(["2", "10"]), ["10", "2"]),
        (pd.Series([NOON, None], dtype="M8[s]"), pl.Datetime("ms"), [NOON, None]),
        (pd.period_range("2024-01", periods=1, freq="M"), pl.Datetime, [datetime(2024, 1, 1)]),
        ([Decimal("1.5"), 2], pl.Float64, [1.5, 2]),
        (pl.Series([Decimal("1.5")]), pl.Float64, [1.5]),
        ([date(2024, 1, 2), None], pl.Date, [date(2024, 1, 2), None]),
        ([pd.Timestamp(NOON), pd.NaT], pl.Datetime("us"), [NOON, None]),
        (pa.DictionaryArray.from_arrays([1], ["c", "b"], ordered=True), pl.Enum(["c", "b"]), ["b"]),
        (6, pl.Int64, [6]),
    ],
)
def test_column_types(column, dtype, values, read):
    name = "^x$"  # which Polars would take for a pattern
    assert open_table({name: column}, Request([name])).schema[name] == dtype
    assert read({name: column}, [name]) == {name: values}


def test_a_time_zone_is_kept(read):
    times = pd.Series([NOON]).dt.tz_localize("Asia/Tokyo")
    [time] = read(pd.DataFrame({"x": times}), ["x"])["x"]
    assert (time.hour, time.timestamp()) == (12, times[0].timestamp())


def test_labels_need_not_be_text(read):
    assert read(pd.DataFrame([[1, 2]], columns=[2024, 0]), ["2024"]) == {"2024": [1]}


def test_a_stray_object_matters_only_if_it_is_read():
    frame = pd.DataFrame({"x": [1, 2, "12 kg"], "y": [1, 2, 3], "z": [[1], {}, None]})
    table = open_table(frame, Request(["y"], everything=True))
    assert next(table.select(["y"]).batches()).frame.height == 3
    with pytest.raises(GramfitError, match="'x' has '12 kg' in row"):
        next(table.batches())
    assert open_table(frame, Request(["x"], factors=["x"])).schema["x"] == pl.String


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], index=[1, 0])}, "different indexes"),
        ({"x": [1, 2], "y": [1]}, "equally long"),
        ({"x": np.ones((2, 2)), "y": [1, 2]}, "one dimension"),
        ({"x": {0: 1}, "y": [1]}, "must be a list"),
        ({"x": [1], "yy": [1]}, "Did you mean 'yy'"),
        (pd.DataFrame([[1, 2, 3]], columns=["x", "x", "y"]), "More than one"),
        (np.ones((2, 2)), "named columns"),
        (pl.LazyFrame({"x": ["a"], "y": [1]}).cast({"x": pl.Int64}), "query failed"),
    ],
)
def test_bad_frames_are_refused(data, message, read):
    with pytest.raises(GramfitError, match=message):
        read(data)


def test_file_options_are_not_ignored(read):
    with pytest.raises(GramfitError, match="na_values is an option for reading files"):
        read(COLUMNS, na_values="a")


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from gramfit.data.columns import Request
from gramfit.data.opening import open_table
frame = pd.DataFrame({"s": ["a", None], "c": pd.Categorical(["u", "v"]), "n": pd.array([1, None])})
print(next(open_table(frame, Request([], everything=True)).batches()).frame.rows())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.strip() == "[('a', 'u', 1), (None, 'v', None)]", done.stderr


@pytest.mark.parametrize("number", [int, float])
def test_categories_that_are_numbers_stay_categories(number, tmp_path, read):
    frame = pd.DataFrame({"X": pd.Categorical([number(10), number(2), None, number(1)])})
    frame.to_parquet(path := tmp_path / "[a].parquet")
    for data in frame, pa.Table.from_pandas(frame), path:
        assert open_table(data, Request(["x"])).schema == {"x": pl.Enum(["1", "2", "10"])}
        assert read(data, ["x"]) == {"x": ["10", "2", None, "1"]}


def test_an_order_that_parquet_loses_gets_a_note(tmp_path):
    frame = pd.DataFrame({"x": pd.Categorical([2, 1], [2, 1]), "y": ["a", "b"]})
    frame.to_parquet(path := tmp_path / "a.parquet")
    (note,) = open_table(path, Request(["x", "y"])).notes
    assert note.startswith("'x'") and "levels are sorted" in note


def test_categories_that_are_dates_stay_categories(tmp_path, read):
    frame = pd.DataFrame({"x": pd.Categorical([datetime(2024, 1, 31, 12)])})
    frame.to_parquet(path := tmp_path / "a.parquet")
    for data in frame, pa.Table.from_pandas(frame), path:
        assert read(data, ["x"]) == {"x": ["2024-01-31 12:00:00"]}
