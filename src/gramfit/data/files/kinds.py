"""Deciding what a column of cells holds, from the evidence and from how a model read it before."""

import math
import re
from typing import NamedTuple

import polars as pl

from gramfit.core.errors import listing
from gramfit.core.tables import Reading
from gramfit.core.times import offset_type
from gramfit.data.columns import Request
from gramfit.data.files.evidence import AMOUNT, LEVEL, MULTIPLIER, SIGN, SIZE, WORD, Evidence, tally
from gramfit.data.files.numerals import OTHER_MARK
from gramfit.data.files.suffixes import KNOWN_UNIT
from gramfit.data.options import ReadOptions

POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹", "USD", "GBP")  # $1,234 is over a thousand
COMMA_CURRENCIES = ("€", "EUR")  # and so may 1.234 € be, whatever the other columns have
FEW_WORDS = 10  # so many different words may all stand for gaps among numbers
ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Kind(NamedTuple):
    """How to read a column's cells."""

    dtype: pl.DataType
    reading: Reading = Reading("text")
    tidy: bool = False  # Polars' typed parser is likely to take the cells as they are
    note: str = ""  # for the summary; follows the column's name
    fitted: Reading | None = None  # how the model read this column, if there is a model
    early_words: tuple[str, ...] = ()  # if only a few words showed it to be text: some of them


class Habits(NamedTuple):
    """What is known of a file as a whole."""

    separator: str | None  # None for a workbook or a frame
    mark: str | None  # the decimal mark that its first rows show


class Demand(NamedTuple):
    """What a formula or a model asks of a column."""

    factor: bool = False
    loose: bool = False  # it stands in number()
    fitted: Reading | None = None


TEXT = Kind(pl.String())


def demand_on(name: str, request: Request) -> Demand:
    fitted = request.fitted.get(name)
    loose = name in request.numbers or bool(fitted and fitted.loose)
    return Demand(name in request.factors, loose, fitted)


def family(found: Evidence, demand: Demand) -> str:
    """'number', 'date', 'boolean', 'code' or 'text'. A few stray words don't make it text."""
    if demand.loose:
        return "number"
    if demand.fitted and not demand.factor:
        return demand.fitted.kind
    present, numbers = found["present"], found["number"]
    if found["code"] and not _fractions(found):
        return "code"
    if present and found["boolean"] == present:
        return "boolean"
    if demand.factor and max(numbers, found["date"]) < present:
        return "text"
    if demand.factor and found["long"] and found["whole"] < numbers:  # as floats, keys would merge
        return "text"
    if present and 2 * found["date"] >= present:
        return "date"
    if 2 * numbers >= present or has_varied_numbers(found):
        return "number"
    if 2 * (numbers + found["suffixed"]) < present or found["range"]:
        return "text"
    # 1.5K alone may be thousands or kelvins, but is no label: conversion will ask.
    unsure = tally(found, MULTIPLIER) and _fractions(found)
    return "number" if unsure or _is_scaled(found) or _word(found) else "text"


def has_varied_numbers(found: Evidence, more_words: int = 0) -> bool:
    """Whether the different numbers outnumber the different words; by far, if all are whole."""
    return found["variety"] - more_words > (0 if _fractions(found) else 20)


def is_settled(found: Evidence, habits: Habits, demand: Demand) -> bool:
    """Whether later cells can only fit the decision or be faults, and never overturn it."""
    match family(found, demand):
        case "text":  # a few words, however often, may stand for gaps among a column's numbers
            return found["present"] >= 100 and len(tally(found, LEVEL)) > 1 + bool(found["number"])
        case "date":
            return not demand.factor and bool(
                found["dmy"] or found["mdy"] or (found["date"] and not found["short"])
            )
        case "number" if not demand.factor:
            marked = _fractions(found) or _sign(found)
            return bool(marked) and _mark(found, found, habits, None) is not None
    return False


def decide(
    own: Evidence, pooled: Evidence, habits: Habits, options: ReadOptions, demand: Demand
) -> Kind:
    """The kind of a column in one file. `pooled` counts all the files that are read with it."""
    match family(pooled, demand):
        case "text" if 2 * pooled["measure"] > pooled["present"] and not demand.factor:
            note = "has numbers with words or signs, so it is read as text; number() takes them out"
            return Kind(pl.String(), note=note)
        case "text" if own["unseen"] and not demand.factor and -own["variety"] <= FEW_WORDS:
            return Kind(pl.String(), early_words=tuple(sorted(tally(own, LEVEL))))
        case "text":
            return TEXT
        case "code":
            return Kind(pl.String(), note="has codes with leading zeros, so it is read as text")
        case "boolean":
            return Kind(pl.Boolean())
        case "date":
            return _dates(own, pooled, options, demand.fitted)
    return _numbers(own, pooled, habits, options, demand)


def _dates(own: Evidence, pooled: Evidence, options: ReadOptions, fitted: Reading | None) -> Kind:
    before = fitted or Reading("date")
    if before.order == "ymd" and own["ymd"] == own["short"]:  # 24/01/02 seems to be day first
        order: str | None = "ymd"
    else:
        custom = "dmy" if own["dotted"] or pooled["dotted"] else None  # wherever dots are used
        order = _order(own) or _order(pooled) or before.order or custom
    order = options.date_order or order
    zoned = 2 * pooled["zoned"] >= pooled["date"] > 0
    last_century = before.last_century or bool(pooled["last century"])
    reading = Reading("date", order=order, last_century=last_century, zoned=zoned)
    timed = pooled["timed"] or pooled["unseen"]
    dtype = offset_type() if zoned else pl.Datetime("us") if timed else pl.Date()
    note = f"has dates read {ORDER_WORDS[order]}" if order and own["doubt"] else ""
    return Kind(dtype, reading, note=note, fitted=fitted)


def _numbers(
    own: Evidence, pooled: Evidence, habits: Habits, options: ReadOptions, demand: Demand
) -> Kind:
    before = demand.fitted or Reading("number")
    loose = demand.loose
    scaled = before.scaled or _is_scaled(pooled) or (loose and bool(pooled["attached"]))
    unit = _unit(pooled, habits, demand.fitted, loose)
    mark = options.decimal or _mark(own, pooled, habits, demand.fitted)
    reading = Reading(
        "number",
        mark=mark,
        own_mark=habits.mark not in (None, mark),
        unit=unit,
        ceiling=_ceiling(pooled) if unit == "%" else 0.0,
        scaled=scaled,
        loose=loose,
    )
    bare = not (unit or scaled or loose)
    whole = bare and 0 < pooled["whole"] == pooled["number"]
    tidy = (
        bare
        and (mark == "." or not _fractions(own))
        and not own["untidy"]
        and options.na_values is None
    )
    note = ", and ".join(_remarks(reading, own))
    return Kind(pl.Int64() if whole else pl.Float64(), reading, tidy, note, demand.fitted)


def _remarks(reading: Reading, found: Evidence) -> list[str]:
    remarks, words = [], sorted(tally(found, WORD))
    if reading.unit == "%":
        remarks.append("is in percent, read as fractions (50% is 0.5)")
    elif reading.loose and words:
        remarks.append(f"is read without the {listing(words)} after its numbers")
    elif reading.unit in words:
        remarks.append(f"is read as numbers in {reading.unit}")
    if reading.scaled and tally(found, MULTIPLIER):
        remarks.append("has multipliers (1.5K is 1500; M is a million, and B a billion)")
    if reading.mark and found[f"doubt{OTHER_MARK[reading.mark]}"]:
        remarks.append(f"has thousands separators (1{OTHER_MARK[reading.mark]}234 is 1234)")
    return remarks


def _fractions(found: Evidence) -> int:
    return found["."] + found[","] + found["doubt."] + found["doubt,"]


def _commonest(counts: dict[str, int]) -> str:
    return max(sorted(counts), key=counts.__getitem__, default="")


def _unit(found: Evidence, habits: Habits, fitted: Reading | None, loose: bool) -> str:
    """The unit that cells may have. A model's holds, so that another is an error."""
    unit = _sign(found) or _word(found)
    if loose and unit != "%":
        unit = ""
    if fitted is None:
        return unit
    if fitted.unit == "%" and habits.separator is None and not unit:
        return ""  # a sheet holds 5% as 0.05, which `check_fractions` admits
    return fitted.unit or ("" if unit == "%" else unit)


def _sign(found: Evidence) -> str:
    """The currency or percent sign."""
    signs = tally(found, SIGN)
    if 2 * signs.get("%", 0) < found["number"]:
        signs.pop("%", None)
    return _commonest(signs)


def _word(found: Evidence) -> str:
    """The unit after most of the numbers. In `1 Low`, `2 High` or `9 Jan` the word is none."""
    words = tally(found, WORD)
    word, total = _commonest(words), sum(words.values())
    if total <= found["number"]:
        return ""
    prevails = 4 * words[word] >= 3 * total and len(tally(found, f"{AMOUNT}{word} ")) > 1
    return word if prevails or re.fullmatch(KNOWN_UNIT, word, re.IGNORECASE) else ""


def _is_scaled(found: Evidence) -> bool:
    """Whether K, M and B surely multiply. Alone they may be kelvins, months, or labels like 2B."""
    used = tally(found, MULTIPLIER)
    if not used or tally(found, WORD):
        return False
    if tally(found, SIGN) or any(len(word) > 1 for word in used):  # $2M, or 2 million
        return True
    scales = {word.upper() for word in used}
    steps = len(scales) + bool(found["number"] and found["attached"])
    return steps > 1 and ("K" in scales or bool(_fractions(found)))


def _ceiling(found: Evidence) -> float:
    """A round bound, well above the percentages as fractions, and 100% at most if they are."""
    exponent = max(map(int, tally(found, SIZE)), default=0)
    return math.ldexp(1, min(exponent + bool(exponent), 1000))


def _mark(own: Evidence, pooled: Evidence, habits: Habits, fitted: Reading | None) -> str | None:
    """The column's own cells count first, then its file's, the other files', and the model."""
    if own["."] or own[","]:
        return "." if own["."] >= own[","] else ","
    sign, remembered = _sign(own), fitted.mark if fitted else None
    # The separator or the currency speaks for one mark, and another column for the other.
    disputed = bool(own["doubt."]) and (
        habits.separator == "," if habits.mark == "," else sign in COMMA_CURRENCIES
    )
    if habits.mark and not disputed and not (remembered and fitted and fitted.own_mark):
        return habits.mark
    if bool(pooled["."]) != bool(pooled[","]):
        return "." if pooled["."] else ","
    if remembered or disputed or not _fractions(own):
        return remembered
    if sign in POINT_CURRENCIES:
        return "."
    return None if own["doubt,"] or habits.separator == ";" else "."


def _order(found: Evidence) -> str | None:
    if found["dmy"] or found["mdy"]:
        return "dmy" if found["dmy"] >= found["mdy"] else "mdy"
    return None
