"""Counting what the cells of a column look like. Counts from several batches or files add up."""

import re
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from gramfit.data.files.cells.dates import (
    are_compact_dates,
    is_season,
    offsets,
    parse_dates,
    parse_plain_dates,
    short_years,
)
from gramfit.data.files.cells.missing import MISSING_WORDS, is_missing
from gramfit.data.files.cells.numerals import CURRENCY_CODES, parse_digits, split_unit
from gramfit.data.files.cells.repeats import Tally, tally
from gramfit.data.files.cells.suffixes import is_multiplier, split_word, without_words
from gramfit.data.options import ReadOptions

# A label such as North or site_12 can be no number, date, truth or gap, and needs no cleaning.
_RESERVED = "|".join(
    map(re.escape, [*MISSING_WORDS, *CURRENCY_CODES, "true", "false", "inf", "infinity"])
)
# Latin, Greek and Cyrillic, in which no letter combines with another
_LETTER = r"a-z\u00c0-\u024f\u0391-\u03c9\u0400-\u045f"
_NAME = re.compile(rf"(?ai)(?!(?:{_RESERVED})[^a-z]*$)[{_LETTER}][-{_LETTER}_.,'&/ ]*[0-9]*(?<! )")
_RANGE = r"[0-9]\+|[0-9] ?(-|–|to) ?[0-9]"
_MEASURE = r"^([<>≤≥~] ?[0-9.,]+|[-+]?[0-9][0-9.,]* [^0-9 ]+)$"
_NONE: Counter[Any] = Counter()  # shared, so never changed in place


class CellCounts(NamedTuple):
    """How many of a column's cells are of each sort. A cell may be of several."""

    present: int = 0  # not missing, and not a spreadsheet's error such as #DIV/0!
    booleans: int = 0
    untidy: int = 0  # anything that Polars' parser wouldn't take as a number
    unclean: int = 0  # as text, it may need trimming, or be missing
    variety: int = 0  # distinct numbers, less distinct words
    levels: Counter[str] = _NONE  # a few cells that are no plain numbers
    partial: bool = False  # the file goes on past the cells that were examined

    numbers: int = 0  # under either decimal mark
    whole: int = 0  # bare digits
    codes: int = 0  # bare digits with a leading zero
    long: int = 0  # too many digits for a float, among cells that are not all whole
    marks: Counter[str] = _NONE  # a number under this decimal mark only
    doubtful_marks: Counter[str] = _NONE  # as in 1.234 and 1,234
    signs: Counter[str] = _NONE  # of a currency, or of percent
    largest_percent: float = 0.0

    measures: int = 0  # a number with a word or a bound, such as 12 kg or <0.5
    ranges: int = 0  # a label such as 3+ or 10-20
    suffixed: int = 0  # a number with a unit or a multiplier, such as 12 kg or 1.5K
    attached: int = 0  # a multiplier with no space before it
    multipliers: Counter[str] = _NONE  # K, M, million and the like
    words: Counter[str] = _NONE  # any other word after a number
    amounts: Counter[tuple[str, str]] = _NONE  # a word, and its number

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

    def merge(self, other: "CellCounts") -> "CellCounts":
        """The counts of the cells of both."""
        pairs: Any = zip(self, other, strict=True)
        return CellCounts(*(mine + its if its else mine for mine, its in pairs))._replace(
            partial=self.partial or other.partial,
            largest_percent=max(self.largest_percent, other.largest_percent),
        )

    @property
    def fractional(self) -> bool:
        """Whether any number has a point or a comma."""
        return bool(self.marks.total() or self.doubtful_marks.total())


def examine(cells: pl.Series, options: ReadOptions, loose: bool = False) -> CellCounts:
    """The counts of a column of text. If it is `loose`, only the numbers in its cells count."""
    if not loose:
        labels = _names(cells) if options.na_values is None else None
        return labels or _anything(tally(cells), options)
    text, times = tally(cells)
    text = text.str.strip_chars()
    found = _anything(Tally(without_words(text), times), options)
    suffixes = _suffixed(Tally(text, times))
    return found._replace(
        words=found.words | suffixes.words,
        multipliers=found.multipliers | suffixes.multipliers,
        attached=suffixes.attached,
    )


def parsed_numbers(values: pl.Series, mark: str) -> CellCounts:
    """The counts of a column that Polars took for whole numbers, or for evident fractions."""
    present = len(values) - values.null_count()
    # The parser hides spaces and NA, which matter if the column turns out to be text after all.
    found = partial(CellCounts, present=present, numbers=present, unclean=len(values))
    if values.dtype.is_float():
        return found(marks=Counter({mark: 1}))
    whole = (values.drop_nulls() if values.has_nulls() else values).to_numpy()
    long = int(np.count_nonzero((whole >= 10**15) | (whole <= -(10**15))))
    compact = present * are_compact_dates(whole)
    return found(whole=present, long=long, compact=compact)


def _names(cells: pl.Series) -> CellCounts | None:
    """The counts of a column that has only labels and gaps, as most columns of text do."""
    gaps = (None, "NA")
    if not all(cell in gaps or _NAME.fullmatch(cell) for cell in cells.head(3).to_list()):
        return None
    times = dict(cells.alias("").value_counts().rows())  # which starts far sooner than `unique`
    levels = [level for level in times if level not in gaps]
    if not all(map(_NAME.fullmatch, levels)):
        return None
    present = sum(map(times.__getitem__, levels))
    return CellCounts(
        present=present,
        untidy=present,
        unclean=times.get("NA", 0),
        variety=-len(levels),
        levels=Counter(levels[:3]),
    )


def _anything(cells: Tally, options: ReadOptions) -> CellCounts:
    """Counts of cells in any spelling."""
    values = cells.text.cast(pl.Float64, strict=False)
    if options.na_values is None and not values.has_nulls() and values.is_not_nan().all():
        return _plain_numbers(cells)
    untidy, unclean = cells.total(values.is_null() & (cells.text != "NA")), cells.total()
    cells = Tally(cells.text.str.strip_chars(), cells.times)
    cells = cells.only(~is_missing(cells.text, options.na_values))
    values = cells.text.cast(pl.Float64, strict=False)
    plain = cells.only(values.is_not_nan())
    others = cells.only(values.is_null() & ~cells.text.str.contains("^#[A-Z/0]+[!?]$"))
    text, present = others.text, others.total()
    found = CellCounts(present=present, untidy=untidy, unclean=unclean)
    if plain.total():
        found = found.merge(_plain_numbers(plain))
    if not present:
        return found
    if text.str.contains("[0-9０-９]").any():
        found = found.merge(_dates(others, options.date_order))
        if found.dates:
            found = found._replace(seasons=others.total(is_season(text)))
        if found.dates < present:
            found = found.merge(_written_numbers(others)).merge(_suffixed(others))
            ranges, measures = (others.total(text.str.contains(f)) for f in (_RANGE, _MEASURE))
            found = found._replace(ranges=ranges, measures=measures)
    else:
        truths = text.str.to_lowercase().is_in(["true", "false"])
        found = found._replace(booleans=others.total(truths))
    levels = text.unique()
    variety = plain.text.n_unique() - len(levels)
    return found._replace(variety=variety, levels=Counter(levels.head(3)))


def _plain_numbers(cells: Tally) -> CellCounts:
    """Counts of cells that are numbers, and need no cleaning."""
    text, numbers = cells.text, cells.total()
    integers = text.cast(pl.Int64, strict=False)
    whole = cells.total(integers.is_not_null())
    pointed = doubtful = 0
    if whole < numbers:
        pointed = cells.total(text.str.contains(".", literal=True))
        doubtful = cells.total(text.str.contains(r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"))
    return CellCounts(
        present=numbers,
        numbers=numbers,
        whole=whole,
        compact=whole * are_compact_dates(integers.drop_nulls().to_numpy()),
        codes=cells.total(text.str.contains("^0[0-9]+$")),
        long=cells.total(text.str.contains("^-?[0-9]{16,}$")),
        marks=Counter({".": pointed - doubtful}),
        doubtful_marks=Counter({".": doubtful}),
    )


def _written_numbers(cells: Tally) -> CellCounts:
    digits, units = split_unit(cells.text)
    point, comma = parse_digits(digits, "."), parse_digits(digits, ",")
    number, doubtful = point.is_not_null() | comma.is_not_null(), point != comma
    percent = point.fill_null(comma).filter(units.eq_missing("%")).abs().drop_nulls().to_numpy()
    return CellCounts(
        numbers=cells.total(number),
        marks=Counter(
            {".": cells.total(number & comma.is_null()), ",": cells.total(number & point.is_null())}
        ),
        doubtful_marks=Counter(
            {m: cells.total(doubtful & digits.str.contains(m, literal=True)) for m in ".,"}
        ),
        signs=cells.only(number).counter(units.filter(number)),
        largest_percent=float(percent.max(initial=0.0)),
    )


def _suffixed(cells: Tally) -> CellCounts:
    cells = cells.only(cells.text.str.contains(r"[^0-9.]\.?$|[a-z][23]\.?$"))  # a word's end
    rest, words = split_word(cells.text)
    if words.null_count() == len(words):
        return CellCounts()
    digits, _ = split_unit(rest)
    number = parse_digits(digits, ".").is_not_null() | parse_digits(digits, ",").is_not_null()
    chosen = number & words.is_not_null() & ~words.is_in(CURRENCY_CODES)
    cells, rest, words = cells.only(chosen), rest.filter(chosen), words.filter(chosen)
    if words.is_empty():
        return CellCounts()
    found, multiplies = _written_numbers(Tally(rest, cells.times)), is_multiplier(words)
    usual = commonest(cells.counter(words))  # two of its amounts are enough to show that they vary
    return found._replace(
        numbers=0,
        suffixed=found.numbers,
        attached=cells.total(multiplies & ~cells.text.str.contains(r"[0-9]\s+\p{L}")),
        multipliers=cells.only(multiplies).counter(words.filter(multiplies)),
        words=cells.only(~multiplies).counter(words.filter(~multiplies)),
        amounts=Counter((usual, amount) for amount in rest.filter(words == usual).unique().head(2)),
    )


def _dates(cells: Tally, order: str | None) -> CellCounts:
    is_iso = parse_plain_dates(cells.text).is_not_null()
    timed = is_iso & (cells.text.str.len_bytes() > len("2024-01-31"))
    iso = CellCounts(dates=cells.total(is_iso), timed=cells.total(timed))
    others = cells.only(~is_iso)
    text, count = others.text, others.total
    if not text.str.contains("[0-9a-zA-Z][-/. ].*[-/. ][0-9]|^[0-9]{4}-[0-9]{2}$").any():
        return iso
    dmy, mdy = parse_dates(text, "dmy"), parse_dates(text, "mdy")
    date = dmy.is_not_null() | mdy.is_not_null()
    short, times = text.str.contains("^[0-9]{1,2}[-/.][0-9]"), dmy.fill_null(mdy)
    year_first = 0
    if order == "ymd":
        ymd = parse_dates(text, order)
        date |= ymd.is_not_null()
        times, year_first = ymd.fill_null(times), count(ymd.is_not_null() & short)
    spelt = CellCounts(
        dates=count(date),
        timed=count(date & text.str.contains(":", literal=True)),
        zoned=count(date & offsets(text).is_not_null()),
        day_first=count(dmy.is_not_null() & mdy.is_null()),
        month_first=count(mdy.is_not_null() & dmy.is_null()),
        doubtful_order=count(dmy != mdy),
        short=count(date & short),
        year_first=year_first,
        dotted=count(date & text.str.contains(r"^[0-9]+\.[0-9]+\.")),
        last_century=count(short_years(text, times, 1969, 1999)),
    )
    return iso.merge(spelt)


def commonest(counts: Mapping[str, int]) -> str:
    return max(sorted(counts), key=counts.__getitem__, default="")
