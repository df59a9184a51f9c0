"""Deciding what a column of cells holds, from their counts and from how a model read it before."""

import math
import re
from typing import Literal, NamedTuple

import polars as pl

from gramfit.core.errors import listing
from gramfit.core.tables import Reading
from gramfit.core.times import offset_type
from gramfit.data.columns import Request, as_term
from gramfit.data.files.cells.counts import CellCounts, commonest
from gramfit.data.files.cells.numerals import OTHER_MARK
from gramfit.data.files.cells.suffixes import KNOWN_UNIT
from gramfit.data.options import ReadOptions

POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹", "USD", "GBP")  # $1,234 is over a thousand
COMMA_CURRENCIES = ("€", "EUR")  # and so may 1.234 € be, whatever the other columns have
FEW_WORDS = 10  # so many different words may all stand for gaps among numbers
ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

Content = Literal["number", "date", "boolean", "code", "text"]  # a code is digits such as 007


class ColumnType(NamedTuple):
    """How to read a column's cells."""

    dtype: pl.DataType
    reading: Reading = Reading("text")
    tidy: bool = False  # Polars' typed parser is likely to take the cells; text is clean already
    note: str = ""  # for the summary; follows the column's name
    fitted: Reading | None = None  # how the model read this column, if there is a model
    early_words: tuple[str, ...] = ()  # if only a few words showed it to be text: some of them

    def remark(self, name: str) -> str:
        return f"{name!r} {self.note.replace('{term}', as_term(name))}."


class Dialect(NamedTuple):
    """How a file as a whole is written."""

    separator: str | None  # None for a workbook or a frame
    mark: str | None  # the decimal mark that its first rows show
    parsed_mark: str = "."  # the one that Polars' typed parser is told to expect


class ColumnRequest(NamedTuple):
    """What a formula or a model asks of a column."""

    factor: bool = False
    loose: bool = False  # it stands in number()
    fitted: Reading | None = None
    dated: bool = False  # it stands in date()


TEXT = ColumnType(pl.String())


def column_request(name: str, request: Request) -> ColumnRequest:
    fitted = request.fitted.get(name)
    loose = name in request.numbers or bool(fitted and fitted.loose)
    return ColumnRequest(name in request.factors, loose, fitted, name in request.dates)


def content(found: CellCounts, asked: ColumnRequest) -> Content:
    """What the column holds. A few stray words don't make it text."""
    if asked.loose:
        return "number"
    if asked.fitted and not asked.factor:
        return "date" if asked.fitted.kind == "date" else "number"
    present, numbers = found.present, found.numbers
    if found.codes and not found.fractional:
        return "code"
    if present and found.booleans == present:
        return "boolean"
    if asked.factor and max(numbers, found.dates) < present:
        return "text"
    if asked.factor and found.long and found.whole < numbers:  # as floats, keys would merge
        return "text"
    if present and found.seasons == present:
        return "text"
    if present and 2 * found.dates >= present:
        return "date"
    if 2 * numbers >= present or has_varied_numbers(found):
        return "number"
    if 2 * (numbers + found.suffixed) < present or found.ranges:
        return "text"
    # 1.5K alone may be thousands or kelvins, but is no label: conversion will ask.
    unsure = found.multipliers and found.fractional
    return "number" if unsure or _is_scaled(found) or _word(found) else "text"


def has_varied_numbers(found: CellCounts, more_words: int = 0) -> bool:
    """Whether the different numbers outnumber the different words; by far, if all are whole."""
    return found.variety - more_words > (0 if found.fractional else 20)


def is_settled(found: CellCounts, dialect: Dialect, asked: ColumnRequest) -> bool:
    """Whether later cells can only fit the decision or be faults, and never overturn it."""
    match content(found, asked):
        case "text" if found.seasons:  # the next month would show that these are months
            return False
        case "text":  # a few words, however often, may stand for gaps among a column's numbers
            return found.present >= 100 and len(found.levels) > 1 + bool(found.numbers)
        case "date":
            return not asked.factor and bool(
                found.day_first or found.month_first or (found.dates and not found.short)
            )
        case "number" if not asked.factor:
            marked = found.fractional or _sign(found)
            return bool(marked) and _mark(found, found, dialect, None) is not None
    return False


def choose_type(
    own: CellCounts,
    pooled: CellCounts,
    dialect: Dialect,
    options: ReadOptions,
    asked: ColumnRequest,
) -> ColumnType:
    """The type of a column in one file. `pooled` counts all the files that are read with it."""
    match content(pooled, asked):
        case "text" if 2 * pooled.measures > pooled.present and not asked.factor:
            note = "has numbers with words or signs, so it is read as text; number() takes them out"
            return ColumnType(pl.String(), note=note)
        case "text" if own.partial and not asked.factor and -own.variety <= FEW_WORDS:
            return ColumnType(pl.String(), early_words=tuple(sorted(own.levels)))
        case "text":
            return ColumnType(pl.String(), tidy=not (own.partial or own.unclean))
        case "code":
            note = "has codes with leading zeros, so it is read as text"
            return ColumnType(pl.String(), note=note)
        case "boolean":
            return ColumnType(pl.Boolean())
        case "date":
            return _dates(own, pooled, options, asked.fitted)
    return _numbers(own, pooled, dialect, options, asked)


def _dates(
    own: CellCounts, pooled: CellCounts, options: ReadOptions, fitted: Reading | None
) -> ColumnType:
    before = fitted or Reading("date")
    if before.order == "ymd" and own.year_first == own.short:  # 24/01/02 seems to be day first
        order: str | None = "ymd"
    else:
        custom = "dmy" if own.dotted or pooled.dotted else None  # wherever dots are used
        order = _order(own) or _order(pooled) or before.order or custom
    order = options.date_order or order
    zoned = 2 * pooled.zoned >= pooled.dates > 0
    last_century = before.last_century or bool(pooled.last_century)
    reading = Reading("date", order=order, last_century=last_century, zoned=zoned)
    timed = pooled.timed or pooled.partial
    dtype = offset_type() if zoned else pl.Datetime("us") if timed else pl.Date()
    note = f"has dates read {ORDER_WORDS[order]}" if order and own.doubtful_order else ""
    return ColumnType(dtype, reading, note=note, fitted=fitted)


def _numbers(
    own: CellCounts,
    pooled: CellCounts,
    dialect: Dialect,
    options: ReadOptions,
    asked: ColumnRequest,
) -> ColumnType:
    before = asked.fitted or Reading("number")
    loose = asked.loose
    scaled = before.scaled or _is_scaled(pooled) or (loose and bool(pooled.attached))
    unit = _unit(pooled, dialect, asked.fitted, loose)
    mark = options.decimal or _mark(own, pooled, dialect, asked.fitted)
    reading = Reading(
        "number",
        mark=mark,
        own_mark=dialect.mark not in (None, mark),
        unit=unit,
        ceiling=_ceiling(pooled) if unit == "%" else 0.0,
        scaled=scaled,
        loose=loose,
    )
    bare = not (unit or scaled or loose)
    whole = bare and 0 < pooled.whole == pooled.numbers
    tidy = (
        bare
        and (mark == dialect.parsed_mark or not own.fractional)
        and not own.untidy
        and options.na_values is None
    )
    note = ", and ".join(_remarks(reading, own))
    has_role = asked.factor or asked.dated or asked.fitted
    if whole and pooled.compact == pooled.numbers and not has_role:
        note = "has numbers that look like dates. To read them as dates, write date({term})"
    return ColumnType(pl.Int64() if whole else pl.Float64(), reading, tidy, note, asked.fitted)


def _remarks(reading: Reading, found: CellCounts) -> list[str]:
    remarks, words = [], sorted(found.words)
    if reading.unit == "%":
        remarks.append("is in percent, read as fractions (50% is 0.5)")
    elif reading.loose and words:
        remarks.append(f"is read without the {listing(words)} after its numbers")
    elif reading.unit in words:
        remarks.append(f"is read as numbers in {reading.unit}")
    if reading.scaled and found.multipliers:
        remarks.append("has multipliers (1.5K is 1500; M is a million, and B a billion)")
    if reading.mark and found.doubtful_marks[OTHER_MARK[reading.mark]]:
        remarks.append(f"has thousands separators (1{OTHER_MARK[reading.mark]}234 is 1234)")
    return remarks


def _unit(found: CellCounts, dialect: Dialect, fitted: Reading | None, loose: bool) -> str:
    """The unit that cells may have. A model's holds, so that another is an error."""
    unit = _sign(found) or _word(found)
    if loose and unit != "%":
        unit = ""
    if fitted is None:
        return unit
    if fitted.unit == "%" and dialect.separator is None and not unit:
        return ""  # a sheet holds 5% as 0.05, which `check_fractions` admits
    return fitted.unit or ("" if unit == "%" else unit)


def _sign(found: CellCounts) -> str:
    """The currency or percent sign."""
    signs = dict(found.signs)
    if 2 * signs.get("%", 0) < found.numbers:
        signs.pop("%", None)
    return commonest(signs)


def _word(found: CellCounts) -> str:
    """The unit after most of the numbers. In `1 Low`, `2 High` or `9 Jan` the word is none."""
    words = found.words
    word, total = commonest(words), sum(words.values())
    if total <= found.numbers:
        return ""
    amounts = sum(unit == word for unit, _ in found.amounts)
    prevails = 4 * words[word] >= 3 * total and amounts > 1
    return word if prevails or re.fullmatch(KNOWN_UNIT, word, re.IGNORECASE) else ""


def _is_scaled(found: CellCounts) -> bool:
    """Whether K, M and B surely multiply. Alone they may be kelvins, months, or labels like 2B."""
    used = found.multipliers
    if not used or found.words:
        return False
    if found.signs or any(len(word) > 1 for word in used):  # $2M, or 2 million
        return True
    scales = {word.upper() for word in used}
    steps = len(scales) + bool(found.numbers and found.attached)
    return steps > 1 and ("K" in scales or found.fractional)


def _ceiling(found: CellCounts) -> float:
    """A round bound, well above the percentages as fractions, and 100% at most if they are."""
    exponent = math.frexp(0.00999 * found.largest_percent)[1]  # of the next power of two
    return 2.0 ** min(exponent + 1, 1000) if exponent else 1.0


def _mark(
    own: CellCounts, pooled: CellCounts, dialect: Dialect, fitted: Reading | None
) -> str | None:
    """The column's own cells count first, then its file's, the other files', and the model."""
    if own.marks["."] or own.marks[","]:
        return "." if own.marks["."] >= own.marks[","] else ","
    sign, remembered = _sign(own), fitted.mark if fitted else None
    # The separator or the currency speaks for one mark, and another column for the other.
    disputed = bool(own.doubtful_marks["."]) and (
        dialect.separator == "," if dialect.mark == "," else sign in COMMA_CURRENCIES
    )
    if dialect.mark and not disputed and not (remembered and fitted and fitted.own_mark):
        return dialect.mark
    if bool(pooled.marks["."]) != bool(pooled.marks[","]):
        return "." if pooled.marks["."] else ","
    if remembered or disputed or not own.fractional:
        return remembered
    if sign in POINT_CURRENCIES:
        return "."
    return None if own.doubtful_marks[","] or dialect.separator == ";" else "."


def _order(found: CellCounts) -> str | None:
    if found.day_first or found.month_first:
        return "dmy" if found.day_first >= found.month_first else "mdy"
    return None
