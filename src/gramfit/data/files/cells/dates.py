"""Dates and times in their usual spellings."""

import re
from functools import cache

import numpy as np
import polars as pl

_MONTHS = "jan(uary)? feb(ruary)? mar(ch)? apr(il)? may june? july? aug(ust)? sep(t|tember)?"
_MONTHS += " oct(ober)? nov(ember)? dec(ember)?"
_PART = "[0-9]{1,4}|[a-z]{3,9}"
_SPELLING = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?<a>{_PART})(?:st|nd|rd|th)?(?<mark>[-/.]|\.? )(?<b>{_PART})(?:st|nd|rd|th)?"
    r"(?:[-/.]|[,.]? )(?<c>[0-9]{1,4})"
    r"(?:(?:t|,? +)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?"
    r" ?(?<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?<sign>[+-])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_ZONE = (
    r"(?i)(?<time>[0-9]:[0-9]{2})[0-9:.,]* ?(?:[ap]m)? ?"
    r"(?:z|utc|gmt|(?:z|utc|gmt)?(?<sign>[+-])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?)$"
)
_MONTH = "[12][0-9]{3}-[0-9]{2}"
_PLAIN_DAYS: dict[str | None, list[str]] = {
    "dmy": ["%d/%m/%Y", "%d.%m.%Y"],
    "mdy": ["%m/%d/%Y", "%m.%d.%Y"],
}
_TIMES = "", " %H:%M", " %H:%M:%S", "T%H:%M:%S", " %H:%M:%S%.f", "T%H:%M:%S%.f"
_FIELDS = {
    "%Y": "[0-9]{4}",
    "%m": "[0-9]{1,2}",
    "%d": "[0-9]{1,2}",
    "%H": "(?:[01][0-9]|2[0-3])",
    "%M": "[0-5][0-9]",
    "%S": "[0-5][0-9]",
    "%.f": r"(?:\.[0-9]{1,6})?",
    ".": r"\.",
}
_LONG_YEAR = "(^|[^0-9])[12][0-9]{3}([^0-9]|$)"


def parse_plain_dates(cells: pl.Series, order: str | None = None) -> pl.Series:
    """The quick way, for the cells that are in the first one's plain form; null for the rest."""
    return _in_first_form(cells, order)[0]


def _in_first_form(cells: pl.Series, order: str | None) -> tuple[pl.Series, bool]:
    """`parse_plain_dates`, and whether all are in that form. Polars alone would take others too."""
    first = str(cells.first(ignore_nulls=True))
    forms = (day + time for day in ["%Y-%m-%d", *_PLAIN_DAYS.get(order, ())] for time in _TIMES)
    if re.fullmatch(_MONTH, first):
        cells, first = _with_day(cells), f"{first}-01"
    form = next((form for form in forms if re.match(_pattern(form), first)), None)
    if form is None:
        return pl.Series(dtype=pl.Datetime("us")).clear(len(cells)), False
    values = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    is_plain = cells.str.contains(_pattern(form))
    return (values, True) if is_plain.all() else (values.set(~is_plain, None), False)


@cache
def _pattern(form: str) -> str:
    return "^" + re.sub(r"%\.f|%.|\.", lambda field: _FIELDS[field[0]], form) + "$"


def is_season(cells: pl.Series) -> pl.Series:
    """Which cells may be a year and the next one, as 2011-12 is."""
    first, second = (cells.str.slice(at, 2).cast(pl.Int32, strict=False) for at in (2, 5))
    return (cells.str.len_bytes() == len("2011-12")) & ((first + 1) % 100 == second)


def are_compact_dates(numbers: np.ndarray) -> bool:
    """Whether whole numbers all look as 20200131 does, or all as 202001."""
    if not len(numbers) or not 1800_01 <= numbers[0] <= 2099_12_31:
        return False
    months, days = np.divmod(numbers, 100) if numbers[0] > 9999_99 else (numbers, 1)
    years, months = np.divmod(months, 100)
    valid = (years >= 1800) & (years < 2100) & (months >= 1) & (months <= 12)
    return bool(np.all(valid & (days >= 1) & (days <= 31)))


def parse_dates(cells: pl.Series, order: str) -> pl.Series:
    """Times in UTC, or null. `order` settles only what a month's name or a long year doesn't."""
    values, are_all_plain = _in_first_form(cells, order)
    if are_all_plain:  # at a tenth of the cost
        return values
    parts = _with_day(cells).str.to_lowercase().str.extract_groups(_SPELLING).struct.unnest()
    if parts["a"].null_count() == len(cells):
        return parts["a"].cast(pl.Datetime("us")).alias(cells.name)
    return (
        parts.lazy()
        .with_columns(_calendar(order))
        .select((_day().cast(pl.Datetime("us")) + _time_of_day()).alias(cells.name))
        .collect(engine="in-memory")
        .to_series()
    )


def offsets(cells: pl.Series) -> pl.Series:
    """The seconds east of UTC that trimmed times end in; null where they name no zone."""
    if not cells.str.contains(":", literal=True).any():
        return pl.Series(dtype=pl.Int32).clear(len(cells))
    parts = cells.str.extract_groups(_ZONE).struct.unnest()
    hours, minutes = (parts[name].cast(pl.Int32).fill_null(0) for name in ("hours", "minutes"))
    east = 1 - 2 * parts["sign"].eq_missing("-").cast(pl.Int32)
    return (east * 60 * (60 * hours + minutes)).set(parts["time"].is_null(), None)


def short_years(cells: pl.Series, times: pl.Series, first: int, last: int) -> pl.Series:
    """Which cells have two digits for a year that was read as one from `first` to `last`."""
    within = times.dt.year().is_between(first, last).fill_null(False)
    return within & ~cells.str.contains(_LONG_YEAR) if within.any() else within


def _with_day(cells: pl.Series) -> pl.Series:
    return cells.str.replace(f"^({_MONTH})$", "${1}-01")


def _calendar(order: str) -> list[pl.Expr]:
    """Which of the three parts is the year, the month and the day."""
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named_a, named_b = a.str.contains("^[a-z]"), b.str.contains("^[a-z]")
    short = c.str.len_bytes() <= 2
    year_first = ~named_a & ((a.str.len_bytes() == 4) | (short & pl.lit(order == "ymd")))
    month_first = ~year_first & (named_a | (~named_b & pl.lit(order == "mdy")))
    spaced = (pl.col("mark") == " ") & ~named_a & ~named_b  # 10 11 12 is no date
    unordered = ~year_first & ~named_a & ~named_b & pl.lit(order == "ymd")
    return [
        pl.when(year_first).then(a).when(~spaced & ~unordered).then(c).alias("year"),
        pl.when(month_first).then(a).otherwise(b).alias("month"),
        pl.when(year_first).then(c).when(month_first).then(b).otherwise(a).alias("day"),
    ]


def _day() -> pl.Expr:
    year, month = pl.col("year"), pl.col("month")
    century = pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))  # as in POSIX
    digits = year.str.len_bytes()
    year = pl.when(digits == 4).then(year).when(digits == 2).then(century + year)
    for number, name in enumerate(_MONTHS.split(), 1):
        month = month.str.replace(f"^{name}$", str(number))
    iso = pl.concat_str(year, month, pl.col("day"), separator="-")
    return iso.str.to_date("%Y-%m-%d", strict=False)


def _time_of_day() -> pl.Expr:
    hour, minute, zone_hour, zone_minute = (
        pl.col(name).cast(pl.Int64).fill_null(0)
        for name in ("hour", "minute", "zone_hour", "zone_minute")
    )
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    half = pl.col("half")
    valid = (hour <= pl.when(half == "am").then(12).otherwise(24)) & (minute < 60) & (second < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    minutes = 60 * hour + minute - east * (60 * zone_hour + zone_minute)
    microseconds = 60_000_000 * minutes + (1e6 * second).round().cast(pl.Int64)
    return pl.when(valid).then(microseconds).cast(pl.Duration("us"))
