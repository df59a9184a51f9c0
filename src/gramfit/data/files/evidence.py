"""Counting what the cells of a column look like. Counts from several pieces or files add up."""

import math
from collections import Counter
from collections.abc import Sequence

import polars as pl

from gramfit.data.files.dates import offsets, parse_dates, parse_iso, short_years
from gramfit.data.files.numerals import CURRENCY_CODES, parse_digits, split_unit
from gramfit.data.files.suffixes import is_multiplier, split_word, without_words
from gramfit.data.options import ReadOptions

QUOTED_NA = "NA\ufdd0"  # stands for a quoted "NA", which is text; U+FDD0 is never a character
_MISSING = ["", "na", "n/a", "nan", "nat", "null", "none", "?", "#n/a", "<na>", r"\n"]
_FILLER = r"^(\.{1,3}|…|:|\*+|[-–—])$"  # as statistical offices and overflowing fields write gaps
_RANGE = r"[0-9]\+|[0-9] ?(-|–|to) ?[0-9]"
_MEASURE = r"^([<>≤≥~] ?[0-9.,]+|[-+]?[0-9][0-9.,]* [^0-9 ]+)$"

# The keys, each a number of cells:
#   present            not missing, and not a spreadsheet's error such as #DIV/0!
#   number             a number under either decimal mark
#   whole, code        bare digits; and of those, the ones with a leading zero
#   long               too many digits for a float, among cells that are not all whole
#   ".", ","           a number under this decimal mark only
#   "doubt.", "doubt," 1.234 and 1,234: a different number under each mark
#   measure            a number with a word or a bound, such as 12 kg or <0.5
#   suffixed           a number with a unit or a multiplier, such as 12 kg or 1.5K
#   attached           of those, the ones with a multiplier and no space before it
#   range              a label such as 3+ or 10-20
#   variety            distinct numbers, less distinct words
#   date, timed        a date in some order; and of those, the ones with a time of day
#   dmy, mdy, doubt    a date in this order only; a different date in each order
#   short, dotted      a date that starts with two small numbers; one such as 31.01.2024
#   ymd                a short date that can have the year first, if that order is in question
#   zoned              a time with an offset, Z or UTC
#   last century       a date with a two-digit year from 69 to 99
#   boolean            true or false
#   untidy             anything that Polars' parser wouldn't take as a number
#   unseen             not zero if the file goes on past the cells that were examined
Evidence = Counter[str]

# These start a key for each thing that was seen. See `tally`.
SIGN = "sign "  # a currency or percent sign
WORD = "word "  # a word after a number
AMOUNT = "amount "  # the commonest such word, and a number or two that it follows
MULTIPLIER = "times "  # K, M, million and the like
LEVEL = "level "  # the first few distinct cells that are no plain numbers
SIZE = "size "  # the power of two just above the largest percentage, as a fraction


def tally(found: Evidence, prefix: str) -> dict[str, int]:
    return {key.removeprefix(prefix): n for key, n in found.items() if key.startswith(prefix)}


def is_missing(trimmed: pl.Series, na_values: Sequence[str] | None) -> pl.Series:
    """Which cells are missing, in a column that isn't text."""
    trimmed = trimmed.str.strip_suffix(QUOTED_NA[-1])
    if na_values is None:
        missing = trimmed.str.to_lowercase().is_in(_MISSING) | trimmed.str.contains(_FILLER)
        return missing.fill_null(True)
    return trimmed.is_in(["", *na_values]).fill_null(True)


def examine(columns: Sequence[pl.Series], options: ReadOptions) -> list[Evidence]:
    """The evidence in each of some equally long columns."""
    counts = _plain_numbers(columns)
    return [
        found
        if options.na_values is None and found["present"] == len(cells) - cells.null_count()
        else _anything(cells.drop_nulls(), options)
        for cells, found in zip(columns, counts, strict=True)
    ]


def examine_column(cells: pl.Series, options: ReadOptions, loose: bool) -> Evidence:
    """The evidence in one column. If it is `loose`, only the numbers in its cells count."""
    cells = cells.drop_nulls()
    if not loose:
        return _anything(cells, options)
    cells = cells.str.strip_chars()
    found = _anything(without_words(cells), options)
    for key, count in _suffixed(cells).items():
        if key.startswith((WORD, MULTIPLIER, "attached")):
            found[key] = count
    return found


def _plain_numbers(columns: Sequence[pl.Series]) -> list[Evidence]:
    """Counts of the cells that need no cleaning. All at once, as each call to Polars takes time."""

    def count(flags: pl.Series) -> list[int]:
        return flags.fill_null(False).to_numpy().reshape(len(columns), -1).sum(axis=1).tolist()

    cells = pl.concat(columns)
    numbers = wholes = count(cells.cast(pl.Int64, strict=False).is_not_null())
    pointed = doubtful = long = [0] * len(columns)
    if sum(wholes) < len(cells) - cells.null_count():
        is_number = cells.cast(pl.Float64, strict=False).is_not_nan()
        numbers = count(is_number)
        pointed = count(is_number & cells.str.contains(".", literal=True))
        doubtful = count(cells.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"))
        long = count(cells.str.contains("^-?[0-9]{16,}$"))
    codes = count(cells.str.contains("^0[0-9]+$"))
    keys = "present", "number", "whole", "code", "long", ".", "doubt."
    certain = map(int.__sub__, pointed, doubtful)
    rows = zip(numbers, numbers, wholes, codes, long, certain, doubtful, strict=True)
    return [Counter(dict(zip(keys, row, strict=True))) for row in rows]


def _anything(cells: pl.Series, options: ReadOptions) -> Evidence:
    untidy = _count(cells.cast(pl.Float64, strict=False).is_null() & (cells != "NA"))
    cells = cells.str.strip_chars()
    cells = cells.filter(~is_missing(cells, options.na_values))
    values = cells.cast(pl.Float64, strict=False)
    plain = cells.filter(values.is_not_nan())
    others = cells.filter(values.is_null() & ~cells.str.contains("^#[A-Z/0]+[!?]$"))
    found: Evidence = _plain_numbers([plain])[0] if len(plain) else Counter()
    found.update(present=len(others), untidy=untidy)
    if others.is_empty():
        return found
    if others.str.contains("[0-9０-９]").any():
        found.update(_dates(others, options.date_order))
        if found["date"] < len(others):
            found.update(_written_numbers(others))
            found.update(_suffixed(others))
            found["range"] = _count(others.str.contains(_RANGE))
            found["measure"] = _count(others.str.contains(_MEASURE))
    else:
        found["boolean"] = _count(others.str.to_lowercase().is_in(["true", "false"]))
    levels = others.unique()
    found["variety"] = plain.n_unique() - len(levels)
    found.update(LEVEL + level for level in levels.head(3))
    return found


def _written_numbers(cells: pl.Series) -> dict[str, int]:
    digits, units = split_unit(cells)
    point, comma = parse_digits(digits, "."), parse_digits(digits, ",")
    number = point.is_not_null() | comma.is_not_null()
    doubtful = digits.filter(point != comma)
    percent = point.fill_null(comma).filter(units.eq_missing("%")).abs().drop_nulls().to_numpy()
    size = {f"{SIZE}{math.frexp(0.00999 * percent.max())[1]}": 1} if len(percent) else {}
    return {
        "number": _count(number),
        ".": _count(number & comma.is_null()),
        ",": _count(number & point.is_null()),
        "doubt.": _count(doubtful.str.contains(".", literal=True)),
        "doubt,": _count(doubtful.str.contains(",", literal=True)),
        **_each(SIGN, units.filter(number)),
        **size,
    }


def _suffixed(cells: pl.Series) -> dict[str, int]:
    rest, words = split_word(cells)
    if words.null_count() == len(words):
        return {}
    digits, _ = split_unit(rest)
    number = parse_digits(digits, ".").is_not_null() | parse_digits(digits, ",").is_not_null()
    chosen = number & words.is_not_null() & ~words.is_in(CURRENCY_CODES)
    cells, rest, words = (each.filter(chosen) for each in (cells, rest, words))
    if cells.is_empty():
        return {}
    found, multiplies = _written_numbers(rest), is_multiplier(words)
    usual = words.mode().sort()[0]
    return {
        "suffixed": found.pop("number"),
        "attached": _count(multiplies & ~cells.str.contains(r"[0-9]\s+\p{L}")),
        **found,
        **_each(WORD, words.filter(~multiplies)),
        **_each(f"{AMOUNT}{usual} ", rest.filter(words == usual).unique().head(2)),
        **_each(MULTIPLIER, words.filter(multiplies)),
    }


def _each(prefix: str, things: pl.Series) -> dict[str, int]:
    counts = things.alias("").drop_nulls().value_counts()
    return {prefix + thing: n for thing, n in counts.rows()}


def _dates(cells: pl.Series, order: str | None) -> dict[str, int]:
    others = cells.filter(parse_iso(cells).is_null())
    iso = len(cells) - len(others)
    if not others.str.contains("[0-9a-zA-Z][-/. ].*[-/. ][0-9]").any():
        return {"date": iso}
    dmy, mdy = parse_dates(others, "dmy"), parse_dates(others, "mdy")
    date = dmy.is_not_null() | mdy.is_not_null()
    short, times = others.str.contains("^[0-9]{1,2}[-/.][0-9]"), dmy.fill_null(mdy)
    year_first = 0
    if order == "ymd":
        ymd = parse_dates(others, order)
        date |= ymd.is_not_null()
        times, year_first = ymd.fill_null(times), _count(ymd.is_not_null() & short)
    return {
        "date": iso + _count(date),
        "dmy": _count(dmy.is_not_null() & mdy.is_null()),
        "mdy": _count(mdy.is_not_null() & dmy.is_null()),
        "doubt": _count(dmy != mdy),
        "short": _count(date & short),
        "ymd": year_first,
        "zoned": _count(date & offsets(others).is_not_null()),
        "last century": _count(short_years(others, times, 1969, 1999)),
        "dotted": _count(date & others.str.contains(r"^[0-9]+\.[0-9]+\.")),
        "timed": _count(date & others.str.contains(":", literal=True)),
    }


def _count(flags: pl.Series) -> int:
    return int(flags.sum())
