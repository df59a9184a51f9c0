"""Counting what the cells of a column look like. Counts from several batches or files add up."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gramfit.data.files.cells.dates import (
    are_compact_dates,
    is_season,
    offsets,
    parse_dates,
    parse_iso,
    short_years,
)
from gramfit.data.files.cells.missing import MISSING_WORDS, is_missing
from gramfit.data.files.cells.numerals import CURRENCY_CODES, parse_digits, split_unit
from gramfit.data.files.cells.suffixes import is_multiplier, split_word, without_words
from gramfit.data.options import ReadOptions

# A label such as North or site_12 can be no number, date, truth or gap, and needs no cleaning.
_RESERVED = "|".join(
    map(re.escape, [*MISSING_WORDS, *CURRENCY_CODES, "true", "false", "inf", "infinity"])
)
_NAME = re.compile(rf"(?ai)(?!(?:{_RESERVED})[-. 0-9]*$)[a-z][-a-z_.'&/ ]*[0-9]*(?<! )")
_RANGE = r"[0-9]\+|[0-9] ?(-|–|to) ?[0-9]"
_MEASURE = r"^([<>≤≥~] ?[0-9.,]+|[-+]?[0-9][0-9.,]* [^0-9 ]+)$"


@dataclass(frozen=True)
class CellCounts:
    """How many of a column's cells are of each sort. A cell may be of several."""

    present: int = 0  # not missing, and not a spreadsheet's error such as #DIV/0!
    booleans: int = 0
    untidy: int = 0  # anything that Polars' parser wouldn't take as a number
    unclean: int = 0  # as text, it may need trimming, or be missing
    variety: int = 0  # distinct numbers, less distinct words
    levels: Counter[str] = field(default_factory=Counter)  # a few cells that are no plain numbers
    partial: bool = False  # the file goes on past the cells that were examined

    numbers: int = 0  # under either decimal mark
    whole: int = 0  # bare digits
    codes: int = 0  # bare digits with a leading zero
    long: int = 0  # too many digits for a float, among cells that are not all whole
    marks: Counter[str] = field(default_factory=Counter)  # a number under this decimal mark only
    doubtful_marks: Counter[str] = field(default_factory=Counter)  # as in 1.234 and 1,234
    signs: Counter[str] = field(default_factory=Counter)  # of a currency, or of percent
    largest_percent: float | None = None

    measures: int = 0  # a number with a word or a bound, such as 12 kg or <0.5
    ranges: int = 0  # a label such as 3+ or 10-20
    suffixed: int = 0  # a number with a unit or a multiplier, such as 12 kg or 1.5K
    attached: int = 0  # a multiplier with no space before it
    multipliers: Counter[str] = field(default_factory=Counter)  # K, M, million and the like
    words: Counter[str] = field(default_factory=Counter)  # any other word after a number
    amounts: Counter[tuple[str, str]] = field(default_factory=Counter)  # a word, and its number

    dates: int = 0  # in any order
    seasons: int = 0  # such as 2011-12, which may be a month or two years
    compact: int = 0  # whole numbers that all look as 20200131 or 202001 do
    timed: int = 0  # with a time of day
    zoned: int = 0  # with an offset, Z or UTC
    day_first: int = 0  # a date in this order only
    month_first: int = 0
    doubtful_order: int = 0  # a different date in each of those orders
    short: int = 0  # a date that starts with two small numbers
    year_first: int = 0  # a short date that can have the year first, if that is in question
    dotted: int = 0  # such as 31.01.2024
    last_century: int = 0  # a two-digit year from 69 to 99

    def __add__(self, other: "CellCounts") -> "CellCounts":
        sums = dict(vars(self))
        for name, value in vars(other).items():
            if value is None:
                continue
            is_count = name not in ("partial", "largest_percent")
            sums[name] = sums[name] + value if is_count else max(sums[name] or value, value)
        return CellCounts(**sums)

    @property
    def fractional(self) -> bool:
        """Whether any number has a point or a comma."""
        return bool(self.marks.total() or self.doubtful_marks.total())


def examine(columns: Sequence[pl.Series], options: ReadOptions) -> list[CellCounts]:
    """The counts of each of some equally long columns."""
    counts = [_names(cells) if options.na_values is None else None for cells in columns]
    others = [at for at, found in enumerate(counts) if found is None]
    if others and options.na_values is None:
        for at, found in zip(others, _plain_numbers([columns[at] for at in others]), strict=True):
            counts[at] = found if found.present == columns[at].count() else None
    return [
        found or _anything(cells.drop_nulls(), options)
        for cells, found in zip(columns, counts, strict=True)
    ]


def parsed_numbers(values: pl.Series, mark: str) -> CellCounts:
    """The counts of a column that Polars took for whole numbers, or for evident fractions."""
    present = len(values) - values.null_count()
    if values.dtype.is_float():
        return CellCounts(present=present, numbers=present, marks=Counter({mark: 1}))
    whole = (values.drop_nulls() if values.has_nulls() else values).to_numpy()
    long = int(np.count_nonzero((whole >= 10**15) | (whole <= -(10**15))))
    compact = present * are_compact_dates(whole)
    return CellCounts(present=present, numbers=present, whole=present, long=long, compact=compact)


def examine_column(cells: pl.Series, options: ReadOptions, loose: bool) -> CellCounts:
    """The counts of one column. If it is `loose`, only the numbers in its cells count."""
    cells = cells.drop_nulls()
    if not loose:
        return _anything(cells, options)
    cells = cells.str.strip_chars()
    found = _anything(without_words(cells), options)
    suffixes = _suffixed(cells)
    return replace(
        found,
        words=found.words | suffixes.words,
        multipliers=found.multipliers | suffixes.multipliers,
        attached=suffixes.attached,
    )


def _names(cells: pl.Series) -> CellCounts | None:
    """The counts of a column that has only labels, as most columns of text do."""
    if not all(map(_NAME.fullmatch, filter(None, cells.head(3).to_list()))):
        return None
    levels = [level for level in cells.unique().to_list() if level is not None]
    if not all(map(_NAME.fullmatch, levels)):
        return None
    present = len(cells) - cells.null_count()
    return CellCounts(present, untidy=present, variety=-len(levels), levels=Counter(levels[:3]))


def _plain_numbers(columns: Sequence[pl.Series]) -> list[CellCounts]:
    """Counts of the cells that need no cleaning. All at once, as each call to Polars takes time."""

    def count(flags: pl.Series) -> list[int]:
        return flags.fill_null(False).to_numpy().reshape(len(columns), -1).sum(axis=1).tolist()

    cells = pl.concat(columns)
    integers = cells.cast(pl.Int64, strict=False)
    numbers = wholes = count(integers.is_not_null())
    each = (integers.slice(at * len(c), len(c)).drop_nulls() for at, c in enumerate(columns))
    compact = [len(whole) * are_compact_dates(whole.to_numpy()) for whole in each]
    pointed = doubtful = long = [0] * len(columns)
    if sum(wholes) < len(cells) - cells.null_count():
        is_number = cells.cast(pl.Float64, strict=False).is_not_nan()
        numbers = count(is_number)
        pointed = count(is_number & cells.str.contains(".", literal=True))
        doubtful = count(cells.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"))
        long = count(cells.str.contains("^-?[0-9]{16,}$"))
    codes = count(cells.str.contains("^0[0-9]+$"))
    return [
        CellCounts(
            present=numbers[at],
            numbers=numbers[at],
            whole=wholes[at],
            compact=compact[at],
            codes=codes[at],
            long=long[at],
            marks=Counter({".": pointed[at] - doubtful[at]}),
            doubtful_marks=Counter({".": doubtful[at]}),
        )
        for at in range(len(columns))
    ]


def _anything(cells: pl.Series, options: ReadOptions) -> CellCounts:
    """Counts of cells in any spelling."""
    untidy = _count(cells.cast(pl.Float64, strict=False).is_null() & (cells != "NA"))
    unclean = len(cells)
    cells = cells.str.strip_chars()
    cells = cells.filter(~is_missing(cells, options.na_values))
    values = cells.cast(pl.Float64, strict=False)
    plain = cells.filter(values.is_not_nan())
    others = cells.filter(values.is_null() & ~cells.str.contains("^#[A-Z/0]+[!?]$"))
    found = CellCounts(present=len(others), untidy=untidy, unclean=unclean)
    if len(plain):
        found += _plain_numbers([plain])[0]
    if others.is_empty():
        return found
    if others.str.contains("[0-9０-９]").any():
        found += _dates(others, options.date_order)
        if found.dates:
            found = replace(found, seasons=_count(is_season(others)))
        if found.dates < len(others):
            found += _written_numbers(others) + _suffixed(others)
            ranges, measures = (_count(others.str.contains(form)) for form in (_RANGE, _MEASURE))
            found = replace(found, ranges=ranges, measures=measures)
    else:
        found = replace(found, booleans=_count(others.str.to_lowercase().is_in(["true", "false"])))
    levels = others.unique()
    return replace(found, variety=plain.n_unique() - len(levels), levels=Counter(levels.head(3)))


def _written_numbers(cells: pl.Series) -> CellCounts:
    digits, units = split_unit(cells)
    point, comma = parse_digits(digits, "."), parse_digits(digits, ",")
    number = point.is_not_null() | comma.is_not_null()
    doubtful = digits.filter(point != comma)
    percent = point.fill_null(comma).filter(units.eq_missing("%")).abs().drop_nulls().to_numpy()
    return CellCounts(
        numbers=_count(number),
        marks=Counter(
            {".": _count(number & comma.is_null()), ",": _count(number & point.is_null())}
        ),
        doubtful_marks=Counter({m: _count(doubtful.str.contains(m, literal=True)) for m in ".,"}),
        signs=_counter(units.filter(number)),
        largest_percent=float(percent.max()) if len(percent) else None,
    )


def _suffixed(cells: pl.Series) -> CellCounts:
    rest, words = split_word(cells)
    if words.null_count() == len(words):
        return CellCounts()
    digits, _ = split_unit(rest)
    number = parse_digits(digits, ".").is_not_null() | parse_digits(digits, ",").is_not_null()
    chosen = number & words.is_not_null() & ~words.is_in(CURRENCY_CODES)
    cells, rest, words = (each.filter(chosen) for each in (cells, rest, words))
    if cells.is_empty():
        return CellCounts()
    found, multiplies = _written_numbers(rest), is_multiplier(words)
    usual = words.mode().sort()[0]  # two of its amounts are enough to show that they vary
    return replace(
        found,
        numbers=0,
        suffixed=found.numbers,
        attached=_count(multiplies & ~cells.str.contains(r"[0-9]\s+\p{L}")),
        multipliers=_counter(words.filter(multiplies)),
        words=_counter(words.filter(~multiplies)),
        amounts=Counter((usual, amount) for amount in rest.filter(words == usual).unique().head(2)),
    )


def _dates(cells: pl.Series, order: str | None) -> CellCounts:
    others = cells.filter(parse_iso(cells).is_null())
    iso = len(cells) - len(others)
    if not others.str.contains("[0-9a-zA-Z][-/. ].*[-/. ][0-9]").any():
        return CellCounts(dates=iso)
    dmy, mdy = parse_dates(others, "dmy"), parse_dates(others, "mdy")
    date = dmy.is_not_null() | mdy.is_not_null()
    short, times = others.str.contains("^[0-9]{1,2}[-/.][0-9]"), dmy.fill_null(mdy)
    year_first = 0
    if order == "ymd":
        ymd = parse_dates(others, order)
        date |= ymd.is_not_null()
        times, year_first = ymd.fill_null(times), _count(ymd.is_not_null() & short)
    return CellCounts(
        dates=iso + _count(date),
        timed=_count(date & others.str.contains(":", literal=True)),
        zoned=_count(date & offsets(others).is_not_null()),
        day_first=_count(dmy.is_not_null() & mdy.is_null()),
        month_first=_count(mdy.is_not_null() & dmy.is_null()),
        doubtful_order=_count(dmy != mdy),
        short=_count(date & short),
        year_first=year_first,
        dotted=_count(date & others.str.contains(r"^[0-9]+\.[0-9]+\.")),
        last_century=_count(short_years(others, times, 1969, 1999)),
    )


def _count(flags: pl.Series) -> int:
    return int(flags.sum())


def _counter(cells: pl.Series) -> Counter[str]:
    return Counter(dict(cells.alias("").drop_nulls().value_counts().rows()))
