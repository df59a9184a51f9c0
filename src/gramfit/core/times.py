"""Columns of times, and their two meanings: the instant, and the clock as it was written.

As a number or a key, a time is its instant. Calendar terms and conditions follow its clock.

Polars holds dates, naive times, and times in a zone of the IANA database. Any other zoned times,
such as those at +05:30 or with offsets that vary by row, are *offset times*: a struct of the
instant in UTC and the clock's offset from UTC. Only this module looks inside one.
"""

from functools import cache

import numpy as np
import polars as pl

from gramfit.core.days import Unit, in_days

_INSTANT, _OFFSET = "instant", "seconds east of UTC"


def offset_type(unit: Unit = "us") -> pl.Struct:
    """The type of offset times."""
    return pl.Struct({_INSTANT: pl.Datetime(unit, "UTC"), _OFFSET: pl.Int32})


def has_offsets(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Struct) and [f.name for f in dtype.fields] == [_INSTANT, _OFFSET]


def is_time(dtype: pl.DataType) -> bool:
    """Whether this is a type of dates or of times, zoned or not."""
    return isinstance(dtype, pl.Date | pl.Datetime) or has_offsets(dtype)


def is_zoned(dtype: pl.DataType) -> bool:
    return has_offsets(dtype) or (isinstance(dtype, pl.Datetime) and dtype.time_zone is not None)


def unit_of(dtype: pl.DataType) -> Unit:
    """The unit of a type of times. Dates can be held in any, and get the usual one."""
    inner = dtype.fields[0].dtype if isinstance(dtype, pl.Struct) else dtype
    return inner.time_unit if isinstance(inner, pl.Datetime) else "us"


@cache
def knows_zone(name: str) -> bool:
    """Whether Polars can hold times in the zone of this name."""
    try:
        pl.Series([0]).cast(pl.Datetime("us")).dt.convert_time_zone(name)
    except pl.exceptions.ComputeError:
        return False
    return True


def offset_times(utc: pl.Series, seconds_east: pl.Series | int) -> pl.Series:
    """Offset times from Datetimes, which are in UTC if naive, and each one's offset or all's."""
    instant = pl.lit(utc.alias(_INSTANT).to_physical())
    fields = pl.struct(
        instant.cast(pl.Datetime(unit_of(utc.dtype), "UTC")),
        pl.lit(seconds_east).cast(pl.Int32).alias(_OFFSET),
    )
    return pl.select(pl.when(instant.is_not_null()).then(fields)).to_series().alias(utc.name)


def as_offset_times(zoned: pl.Series, unit: Unit = "us") -> pl.Series:
    """Zoned times of any type as `offset_type(unit)`, so that different zones can be stacked."""
    utc = _bare(instants(zoned)).dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    east = (_bare(wall_clock(zoned)) - utc).dt.total_seconds()
    return offset_times(utc.dt.cast_time_unit(unit), east).alias(zoned.name)


def instants(column: pl.Series) -> pl.Series:
    """A column that Polars compares and sorts rightly: offset times in UTC, and others as given."""
    if not has_offsets(column.dtype):
        return column
    return _bare(column).struct.field(_INSTANT).alias(column.name)


def wall_clock(times: pl.Series) -> pl.Series:
    """The dates, or the times as they were written, without their zone."""
    if not is_zoned(times.dtype):
        return times
    clock = _bare(instants(times)).dt.replace_time_zone(None)
    if has_offsets(times.dtype):
        east = (_bare(times).struct.field(_OFFSET).cast(pl.Int64) * 1000).cast(pl.Duration("ms"))
        clock += east.dt.cast_time_unit(unit_of(times.dtype))
    return clock.alias(times.name)


def on_clock_of(column: pl.Series, times: pl.Series) -> pl.Series:
    """Times in the zone of a zoned column. Naive ones are readings of its clock.

    In a column of offset times, each takes the offset of the nearest time there.
    """
    if isinstance(column.dtype, pl.Datetime) and (zone := column.dtype.time_zone):
        if is_zoned(times.dtype):
            return times.dt.convert_time_zone(zone)
        return times.dt.replace_time_zone(zone, ambiguous="earliest")
    known, meaning = _bare(column).drop_nulls(), instants if is_zoned(times.dtype) else wall_clock
    wanted, near = (meaning(each).dt.epoch("us") for each in (_bare(times), known))
    offsets = pl.DataFrame({"at": near, "east": known.struct.field(_OFFSET)}).sort("at")
    midpoints = offsets["at"][:-1] + offsets["at"].diff()[1:] // 2
    east = offsets["east"].gather(midpoints.search_sorted(wanted))
    utc = wanted if is_zoned(times.dtype) else wanted - east.cast(pl.Int64) * 1_000_000
    return offset_times(utc.cast(pl.Datetime("us")), east)


def days(column: pl.Series) -> np.ndarray:
    """Instants as days since 1970-01-01, and durations as days. NaN where missing."""
    if column.dtype == pl.Date:
        return column.to_physical().cast(pl.Float64).to_numpy()
    return in_days(instants(column).to_numpy())


def as_text(times: pl.Series) -> pl.Series:
    """Offset times as ISO 8601 writes them."""
    east = _bare(times).struct.field(_OFFSET)
    written = {seconds: _offset_text(seconds) for seconds in east.drop_nulls().unique()}
    clock = _bare(wall_clock(times)).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    return (clock + east.replace_strict(written, return_dtype=pl.String)).alias(times.name)


def _offset_text(seconds_east: int) -> str:
    hours, minutes = divmod(abs(seconds_east) // 60, 60)
    return f"{'-' if seconds_east < 0 else '+'}{hours:02}:{minutes:02}"


def _bare(column: pl.Series) -> pl.Series:
    """Without its name, since Polars reads one such as ^a$ as a pattern."""
    return column.alias("")
