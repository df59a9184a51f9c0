"""The same data means the same through every entry point, in every kind of container.

Expected values come from Python's own datetimes and from exact fractions.
"""

import csv
import io
import pickle
import re
import warnings
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple
from zoneinfo import ZoneInfo

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner
from dateutil import tz

import gramfit as gf
from gramfit.cli import main
from gramfit.data.columns import Request
from gramfit.data.opening import open_table
from gramfit.sklearn import LinearRegression

Y = [3.0, 2, 6, 5, 9, 4, 11, 8, 15, 10, 12, 19]
X = [float(x) for x in range(1, 13)]


def line(x, y):
    """The exact intercept and slope."""
    x, y = [*map(Fraction, x)], [*map(Fraction, y)]
    mean_x, mean_y = sum(x) / len(x), sum(y) / len(y)
    products = sum((a - mean_x) * b for a, b in zip(x, y, strict=True))
    slope = products / sum((a - mean_x) ** 2 for a in x)
    return [float(mean_y - slope * mean_x), float(slope)]


def close(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-12)


# Containers: each turns a pandas frame into something that holds the same table.


def to_parquet(frame, folder):
    frame.to_parquet(folder / "data.parquet", row_group_size=5)
    return str(folder / "data.parquet")


def to_csv(frame, folder):
    frame.to_csv(folder / "data.csv", index=False)
    return str(folder / "data.csv")


def to_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False)


CONTAINERS = {
    "pandas": lambda frame, _: frame,
    "series": lambda frame, _: dict(frame.items()),
    "objects": lambda frame, _: {name: column.tolist() for name, column in frame.items()},
    "arrow": lambda frame, _: to_arrow(frame),
    "arrow in pandas": lambda frame, _: to_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "stream": lambda frame, _: to_arrow(frame).to_reader(max_chunksize=5),
    "polars": lambda frame, _: pl.from_pandas(frame),
    "lazy": lambda frame, _: pl.from_pandas(frame).lazy(),
    "dask": lambda frame, _: dd.from_pandas(frame, npartitions=2),
    "parquet": to_parquet,
    "csv": to_csv,
}
FILES = ("parquet", "csv")
FRAMES = ("pandas", "series", "objects", "arrow", "arrow in pandas", "polars", "dask")


# Entry points for a formula: each fits all the rows at once, and tells what it found and said.


class Outcome(NamedTuple):
    coefficients: dict[str, float]
    said: str


def by_lm(formula, data, **options):
    model = gf.lm(formula, data, **options)
    return Outcome(dict(zip(model.names, model.coef, strict=True)), str(model.summary()))


def by_group(formula, data, **options):
    table = gf.lm_by(formula, data, "all", **options)
    return Outcome(dict(table[["term", "estimate"]].rows()), " ".join(table["note"].drop_nulls()))


def by_window(formula, data, **options):
    table = gf.lm_rolling(formula, data, "expanding", **options)
    table = pl.from_pandas(table) if isinstance(data, pd.DataFrame) else table
    return Outcome(table.row(-1, named=True), "")


def by_command(formula, path, **options):
    def run(format):
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        result = CliRunner().invoke(main, ["fit", formula, path, "--format", format, *flags])
        assert result.exit_code == 0, result.output
        return result

    rows = csv.DictReader(io.StringIO(run("csv").stdout))
    return Outcome({row["term"]: float(row["estimate"]) for row in rows}, run("text").output)


def outcomes(formula, frame, container, folder, **options):
    """Each entry point's name and outcome, with its warnings among what it said."""
    for entry in (by_lm, by_group, by_window, *[by_command] * (container in FILES)):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", gf.GramfitWarning)
            found = entry(formula, CONTAINERS[container](frame.assign(all=1), folder), **options)
        said = " ".join([found.said, *(str(warning.message) for warning in caught)])
        yield entry.__name__, found._replace(said=" ".join(said.split()))


def assert_all_give(expected, formula, frame, container, folder, **options):
    for name, found in outcomes(formula, frame, container, folder, **options):
        assert list(found.coefficients.values()) == close(expected), name


# Times


class Seasonal(tzinfo):
    """A zone without a name, whose clocks go forward on 2024-03-31 at two."""

    def utcoffset(self, moment):
        return timedelta(hours=1 + (moment.replace(tzinfo=None) >= datetime(2024, 3, 31, 2)))

    def dst(self, moment):
        return self.utcoffset(moment) - timedelta(hours=1)


ZONES = {
    "none": None,
    "Berlin": ZoneInfo("Europe/Berlin"),
    "+09:00": timezone(timedelta(hours=9)),
    "+05:30": timezone(timedelta(hours=5, minutes=30)),
    "dateutil": tz.tzoffset(None, -12_600),
    "varying": Seasonal(),
}


def can_hold(container, zone):
    if zone == "varying":
        return container in ("pandas", "objects", "csv")
    return container not in ("polars", "lazy") or zone in ("none", "Berlin", "+09:00")


def times_in(zone):
    """Across a change of the clocks and the end of a month."""
    clock = [datetime(2024, 3, 30, 19, 30) + timedelta(hours=3 * step) for step in range(12)]
    return [moment.replace(tzinfo=ZONES[zone]) for moment in clock]


def timed_frame(zone):
    times = pd.Series(times_in(zone), dtype=object if zone == "varying" else None)
    return pd.DataFrame({"t": times, "x": X, "y": Y})


def days(moment):
    return Fraction(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), 86_400)


def pairs(containers):
    return [(each, zone) for each in containers for zone in ZONES if can_hold(each, zone)]


@pytest.mark.parametrize(("container", "zone"), pairs(CONTAINERS))
def test_a_time_is_its_instant_and_its_calendar_is_as_written(container, zone, tmp_path):
    times, given = times_in(zone), (timed_frame(zone), container, tmp_path)
    assert_all_give(line(map(days, times), Y), "y ~ t", *given)
    calendar = [moment.month + moment.isoweekday() for moment in times]
    first = sum(moment.day == 30 for moment in times)
    expected = line(calendar[first:], Y[first:])
    assert_all_give(expected, "y ~ I(month(t) + weekday(t))", *given, where="t >= '2024-03-31'")


@pytest.mark.parametrize(("container", "zone"), pairs(FRAMES))
def test_arrays_and_estimators_take_a_time_as_its_instant(container, zone):
    table = CONTAINERS[container](timed_frame(zone)[["t"]], None)
    expected = line(map(days, times_in(zone)), Y)
    assert gf.fit(table, Y).coef == close(expected)
    assert gf.fit(table["t"], Y).coef == close(expected)
    assert gf.fit(X, table["t"]).coef == close(line(X, map(days, times_in(zone))))
    if container not in ("series", "objects", "dask"):
        estimator = LinearRegression().fit(table, Y)
        assert [estimator.intercept_, *estimator.coef_] == close(expected)
        estimator.fit(np.c_[X], table["t"])
        assert estimator.coef_[0] == close(line(X, map(days, times_in(zone)))[1])


def test_an_hour_is_an_hour_when_the_clocks_change():
    index = pd.date_range("2024-03-30 20:00", periods=12, freq="h", tz="Europe/Berlin")
    for times in index, index.array, index.to_series(), index.to_pydatetime():
        assert gf.fit(times, np.arange(12.0)).coef[1] == close(24)


@pytest.mark.parametrize("zone", ["Berlin", "+05:30", "varying"])
def test_naive_times_and_zoned_ones_do_not_stand_in_for_each_other(zone, tmp_path):
    zoned, naive = timed_frame(zone), timed_frame("none")
    in_utc = zoned.assign(t=pd.to_datetime(zoned["t"], utc=True))
    for fitted, other in (zoned, naive), (naive, zoned):
        models = [gf.lm("y ~ t", fitted), gf.fit(fitted[["t"]], Y)]
        for at, model in enumerate(models[:]):
            model.save(tmp_path / f"{at}.json")
            models.append(gf.load(tmp_path / f"{at}.json"))
        models.append(pickle.loads(pickle.dumps(LinearRegression().fit(fitted[["t"]], Y))))
        for model in models:
            with pytest.raises(gf.GramfitError, match="zone"):
                model.predict(other[["t"]])
            if fitted is zoned:
                assert model.predict(in_utc[["t"]]) == close(model.predict(zoned[["t"]]))


def test_a_column_may_not_mix_naive_times_and_zoned_ones():
    times = times_in("none")[:6] + times_in("+05:30")[6:]
    for attempt in lambda: gf.fit(times, Y), lambda: gf.lm("y ~ t", {"t": times, "y": Y}):
        with pytest.raises(gf.GramfitError, match="mixes times"):
            attempt()


@pytest.mark.parametrize("container", ["pandas", "objects", "dask", "csv"])
def test_one_instant_is_one_key_whatever_its_offset(container, tmp_path):
    instants = [datetime(2024, 1, 1 + row // 4, tzinfo=UTC) for row in range(12)]
    keys = [t.astimezone(timezone(timedelta(minutes=-90 * row))) for row, t in enumerate(instants)]
    frame = pd.DataFrame({"k": pd.Series(keys, dtype=object), "x": X, "y": Y})
    with dask.config.set({"dataframe.convert-string": False}):
        data = CONTAINERS[container](frame, tmp_path)
    groups = gf.lm_by("y ~ x", data, "k")
    assert groups["k"].to_list()[::2] == instants[::4]
    expected = [value for at in (0, 4, 8) for value in line(X[at : at + 4], Y[at : at + 4])]
    assert groups["estimate"].to_list() == close(expected)
    assert gf.lm("y ~ 0 + factor(k)", data).coef == close(np.reshape(Y, (3, 4)).mean(axis=1))
    errors = clustered_slope_error([row // 4 for row in range(12)])
    assert gf.lm("y ~ x", data, cluster="k").std_error[1] == close(errors)
    assert gf.fit(X, Y, cluster=keys).std_error[1] == close(errors)
    means = gf.lm_rolling("y ~ 1", data, "1d", on="k")["(Intercept)"]
    assert means.to_list() == close([np.mean(Y[row // 4 * 4 : row + 1]) for row in range(12)])


@pytest.mark.parametrize(("container", "zone"), pairs(["pandas", "parquet", "csv"]))
def test_a_window_of_a_month_follows_the_calendar_as_written(container, zone, tmp_path):
    times = [datetime(2024, month, 1, tzinfo=ZONES[zone]) for month in range(1, 13)]
    frame = pd.DataFrame({"t": pd.Series(times, dtype=object if zone == "varying" else None)})
    data = CONTAINERS[container](frame.assign(y=Y), tmp_path)
    means = gf.lm_rolling("y ~ 1", data, "2mo", on="t")["(Intercept)"]
    assert means.to_list() == close([np.mean(Y[max(row - 1, 0) : row + 1]) for row in range(12)])


@pytest.mark.parametrize("container", [name for name in CONTAINERS if name != "csv"])
def test_a_duration_is_days(container, tmp_path):
    frame = pd.DataFrame({"d": pd.to_timedelta(X, unit="h"), "y": Y})
    expected = line([Fraction(x) / 24 for x in X], Y)
    assert_all_give(expected, "y ~ d", frame, container, tmp_path)
    if container in FRAMES:
        assert gf.fit(CONTAINERS[container](frame[["d"]], None), Y).coef == close(expected)
    assert LinearRegression().fit(frame[["d"]], Y).coef_ == close(expected[1:])


# Labels


def clustered_slope_error(labels):
    """Stata's and R's HC1 form, for y ~ x."""
    intercept, slope = line(X, Y)
    centred = np.array(X) - np.mean(X)
    scores = centred * (np.array(Y) - intercept - slope * np.array(X))
    sums, n = np.bincount(labels, scores), len(X)
    correction = len(sums) / (len(sums) - 1) * (n - 1) / (n - 2)
    return (correction * (sums**2).sum()) ** 0.5 / (centred**2).sum()


@pytest.mark.parametrize("third", [3, "c"])
def test_equal_labels_are_one_cluster(third):
    labels = [1, 1.0, Decimal("1.0"), np.int8(1), 2, 2.0, np.float32(2), 2, *[third] * 4]
    expected = clustered_slope_error([row // 4 for row in range(12)])
    for held in labels, np.array(labels, object), pd.Series(labels, dtype=object):
        assert gf.fit(X, Y, cluster=held).std_error[1] == close(expected)
        data = {"x": X, "y": Y, "g": held}
        assert gf.lm("y ~ x", data, cluster="g").std_error[1] == close(expected)
        assert gf.lm_by("y ~ x", data, "g")["n"].to_list() == [4] * 6


def test_one_row_is_matched_by_name():
    frame = pd.DataFrame({"a": X, "b": Y})
    y = 1 + 10 * frame["a"] + 100 * frame["b"]
    models = gf.fit(frame, y), gf.lm("y ~ a + b", frame.assign(y=y))
    for model in *models, LinearRegression().fit(frame, y):
        for row in {"b": 1, "a": 2}, pd.Series({"b": 1, "note": "new", "a": 2}):
            assert model.predict(row) == close([121])
        assert model.predict(frame[["b", "a"]].iloc[3]) == close([y[3]])
        with pytest.raises(gf.GramfitError, match="no column 'b'"):
            model.predict(pd.Series({"a": 2, "c": 1}))


def test_a_series_is_still_the_column_of_a_model_with_one_predictor():
    frame = pd.DataFrame({"a": X, "y": Y}, index=list("abcdefghijkl"))
    model, (intercept, slope) = gf.fit(frame[["a"]], Y), line(X, Y)
    assert model.predict(frame["a"]) == close([intercept + slope * x for x in X])
    assert model.predict(frame.iloc[2]) == close([intercept + slope * 3])


def test_series_in_different_orders_are_refused():
    x, y = pd.Series(X), pd.Series(Y)[::-1]
    for attempt in (
        lambda: gf.fit({"a": x}, y),
        lambda: gf.fit({"a": x, "b": y}, Y),
        lambda: gf.fit({"a": x}, Y, cluster=y),
        lambda: gf.fit({"a": X, "b": Y}, Y).predict({"a": x, "b": y}),
        lambda: gf.lm("y ~ a", {"a": x, "y": y}),
        lambda: LinearRegression().fit(x.to_frame(), y),
        lambda: LinearRegression().fit(x.to_frame(), Y).score(x.to_frame(), y),
    ):
        with pytest.raises(gf.GramfitError, match="index"):
            attempt()


# Masks and gaps


@pytest.mark.parametrize("container", CONTAINERS)
def test_formulas_leave_out_a_gap_and_arrays_refuse_it(container, tmp_path):
    frame = pd.DataFrame({"x": pd.array([*X[:4], None, *X[5:]], "Int64"), "y": Y})
    assert_all_give(line(X[:4] + X[5:], Y[:4] + Y[5:]), "y ~ x", frame, container, tmp_path)
    if container in FRAMES:
        with pytest.raises(gf.GramfitError, match="missing value .* row 4"):
            gf.fit(CONTAINERS[container](frame[["x"]], None), Y)


@pytest.mark.parametrize("dtype", [float, int, object, "M8[D]"])
def test_a_masked_value_is_missing(dtype):
    masked = np.ma.array(np.arange(1, 13).astype(dtype), mask=np.arange(12) == 4)
    data, expected = {"x": masked, "y": Y, "all": 1}, line(X[:4] + X[5:], Y[:4] + Y[5:])
    for entry in by_lm, by_group:
        assert list(entry("y ~ x", data).coefficients.values()) == close(expected)
    with pytest.warns(gf.GramfitWarning, match="1 row with missing"):
        assert list(by_window("y ~ x", data).coefficients.values()) == close(expected)
    estimator = LinearRegression().fit(np.c_[X], Y)
    for attempt in (
        lambda: gf.fit(masked, Y),
        lambda: gf.fit(list(masked[:, None]), Y),
        lambda: gf.fit(X, masked),
        lambda: gf.fit(X, Y, masked),
        lambda: gf.fit(X, Y, cluster=masked),
        lambda: LinearRegression().fit(masked[:, None], Y),
        lambda: LinearRegression().fit(np.c_[X], masked),
        lambda: LinearRegression().fit(np.c_[X], Y, masked),
        lambda: estimator.predict(masked[:, None]),
    ):
        with pytest.raises(gf.GramfitError, match="missing value.* row 4"):
            attempt()
    with pytest.raises(gf.GramfitError, match="NaN"):
        estimator.score(np.c_[X], masked)
    assert np.isnan(gf.fit(X, Y).predict(masked)).tolist() == masked.mask.tolist()


# Declared orders


@pytest.mark.parametrize(
    "container", ["pandas", "series", "arrow", "arrow in pandas", "stream", "dask", "parquet"]
)
def test_a_declared_order_is_kept(container, tmp_path):
    sizes = pd.Categorical(["mid", "high", "low"] * 4, ["low", "mid", "high"], ordered=True)
    mid, high, low = np.reshape(Y, (4, 3)).mean(axis=0)
    expected = {"(Intercept)": low, "g[mid]": mid - low, "g[high]": high - low}
    for name, found in outcomes("y ~ g", pd.DataFrame({"g": sizes, "y": Y}), container, tmp_path):
        assert list(found.coefficients) == list(expected), name
        assert found.coefficients == close(expected), name
        assert "sorted" not in found.said, name


def test_a_polars_enum_keeps_its_order_in_parquet(tmp_path):
    sizes = pl.Series(["mid", "high", "low"] * 4, dtype=pl.Enum(["low", "mid", "high"]))
    pl.DataFrame({"g": sizes, "y": Y}).write_parquet(path := tmp_path / "a.parquet")
    assert gf.lm("y ~ g", path).names[1:] == ["g[mid]", "g[high]"]


# Notes and warnings

NEARLY = "nearly (a combination|redundant)"


def test_every_entry_point_says_how_it_read_percentages(tmp_path):
    frame = pd.DataFrame({"x": [f"{x:g}%" for x in X], "y": Y})
    (note,) = open_table(to_csv(frame, tmp_path), Request(["x"])).notes
    for name, found in outcomes("y ~ x", frame, "csv", tmp_path):
        assert list(found.coefficients.values()) == close(line(np.array(X) / 100, Y)), name
        assert note in found.said, name


@pytest.mark.parametrize("container", ["pandas", "polars", "dask", *FILES])
def test_every_entry_point_warns_of_nearly_redundant_columns(container, tmp_path):
    frame = pd.DataFrame({"a": X, "b": np.array(X) + 2.0**-30 * np.array(Y)})
    y = 1 + frame["a"] + frame["b"] + [1, -1, -1, 1] * 3
    for name, found in outcomes("y ~ a + b", frame.assign(y=y), container, tmp_path):
        assert re.search(NEARLY, found.said), name
    for attempt in lambda: gf.fit(frame, y), lambda: LinearRegression().fit(frame, y):
        with pytest.warns(gf.GramfitWarning, match=NEARLY):
            attempt()


# Rare types


WHOLE = [row // 4 + 1 for row in range(12)]
NUMBERS = {
    "Int128": pl.Series(WHOLE, dtype=pl.Int128),
    "Float16": pl.Series(WHOLE).cast(pl.Float16),
    "Decimal": pl.Series(WHOLE).cast(pl.Decimal(38, 2)),
    "wide decimal": pa.array(map(Decimal, WHOLE), pa.decimal256(60, 2)),
    "sparse": pd.Series(WHOLE, dtype="Sparse[int]"),
}
OTHERS = {
    "List": pl.Series([[value] for value in WHOLE]),
    "Struct": pl.Series([{"a": value} for value in WHOLE]),
    "Time": pl.Series(WHOLE).cast(pl.Time),
    "Binary": pl.Series([b"a" * value for value in WHOLE]),
    "Object": pl.Series([object() for _ in WHOLE], dtype=pl.Object),
    "interval": pd.Series(pd.interval_range(0, 3)[np.array(WHOLE) - 1]),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_rare_types_of_number_are_numbers(kind):
    data = {"v": NUMBERS[kind], "x": X, "y": Y}
    for model in gf.lm("y ~ v", data), gf.fit(data["v"], Y):
        assert model.coef == close(line(WHOLE, Y))
    for model in gf.lm("y ~ x", data, cluster="v"), gf.fit(X, Y, cluster=data["v"]):
        assert model.std_error[1] == close(clustered_slope_error(np.array(WHOLE) - 1))
    assert gf.lm_by("y ~ x", data, "v")["n"].to_list() == [4] * 6


@pytest.mark.parametrize("kind", OTHERS)
def test_other_types_are_refused_as_numbers_and_ignored_when_unused(kind):
    data = {"v": OTHERS[kind], "x": X, "y": Y}
    assert gf.lm("y ~ x", data).coef == close(line(X, Y))
    for attempt in (
        lambda: gf.lm("y ~ v", data),
        lambda: gf.lm("v ~ x", data),
        lambda: gf.lm("y ~ x", data, "v"),
        lambda: gf.lm_rolling("y ~ x", data, "1d", on="v"),
        lambda: gf.fit(data["v"], Y),
        lambda: gf.fit(X, Y, data["v"]),
        lambda: LinearRegression().fit(np.c_[X], data["v"]),
    ):
        with pytest.raises(gf.GramfitError):
            attempt()


def test_parquet_that_polars_cannot_read_is_fitted_and_copied(tmp_path):
    path, saved = str(tmp_path / "data.parquet"), str(tmp_path / "model.json")
    times = times_in("+05:30")
    pq.write_table(pa.table({"t": times, "v": NUMBERS["wide decimal"], "x": X, "y": Y}), path)
    assert gf.lm("y ~ v", path).coef == close(line(WHOLE, Y))
    gf.lm("y ~ x", path).save(saved)
    copied = CliRunner().invoke(main, ["predict", saved, path]).stdout
    assert [row["t"] for row in csv.DictReader(io.StringIO(copied))] == [
        moment.isoformat() for moment in times
    ]


def test_a_difference_of_long_integers_is_exact():
    start = 1_700_000_000_000_000_000 + np.arange(12) * 10**9
    data = {"start": start, "end": start + np.arange(1, 13), "y": Y}
    assert gf.lm("y ~ I(end - start)", data).coef == close(line(X, Y))
    data["t"] = start[0] + np.arange(1, 13)
    assert gf.lm(f"y ~ I(t - {start[0]})", data).coef == close(line(X, Y))
    sums = [6 * int(value) for value in start]  # beyond 64 bits
    formula = "I(start + start + start + start + start + start) ~ 1"
    assert gf.lm(formula, data).coef == close([sum(sums) / 12])
