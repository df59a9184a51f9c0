"""Deciding what a column of cells holds, from the evidence."""

from typing import NamedTuple

import polars as pl

from gramfit.sources.evidence import UNIT, Evidence
from gramfit.sources.numerals import OTHER_MARK
from gramfit.sources.options import ReadOptions

POINT_CURRENCIES = ("$", "US$", "£", "¥", "₹", "USD", "GBP")  # $1,234 is over a thousand
ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Kind(NamedTuple):
    """How to read a column's cells."""

    dtype: pl.DataType
    mark: str | None = None  # the decimal mark; None if nothing settles it
    unit: str = ""  # a currency or percent sign
    order: str | None = None  # of day, month and year; None if nothing settles it
    tidy: bool = False  # Polars' typed parser is likely to take the cells as they are
    note: str = ""  # for the summary; follows the column's name


class Habits(NamedTuple):
    """What is known of a file as a whole."""

    separator: str | None  # None for a workbook
    mark: str | None  # the decimal mark that its first rows show


TEXT = Kind(pl.String())


def family(found: Evidence, factor: bool = False) -> str:
    """'number', 'date', 'boolean', 'code' or 'text'. A few stray words don't make it text."""
    present, numbers = found["present"], found["number"]
    fractions = found["."] + found[","] + found["doubt."] + found["doubt,"]
    if found["code"] and not fractions:
        return "code"
    if present and found["boolean"] == present:
        return "boolean"
    if factor and max(numbers, found["date"]) < present:
        return "text"
    if factor and found["long"] and found["whole"] < numbers:  # as floats, keys would merge
        return "text"
    if present and 2 * found["date"] >= present:
        return "date"
    if 2 * numbers >= present or (fractions and found["variety"] > 0):
        return "number"
    return "text"


def is_settled(found: Evidence, habits: Habits, factor: bool) -> bool:
    """Whether later cells can only fit the decision or be faults, and never overturn it."""
    match family(found, factor):
        case "text":
            return found["present"] >= 100  # fewer may be strays, ahead of a column's numbers
        case "date":
            return not factor and bool(found["dmy"] or found["mdy"] or not found["short"])
        case "number":
            marked = found["."] or found[","] or found["doubt."] or found["doubt,"] or _unit(found)
            return not factor and bool(marked) and _mark(found, found, habits) is not None
    return False


def decide(
    own: Evidence, pooled: Evidence, habits: Habits, options: ReadOptions, factor: bool
) -> Kind:
    """The kind of a column in one file. `pooled` counts all the files that are read with it."""
    match family(pooled, factor):
        case "text" if 2 * pooled["measure"] > pooled["present"] and not factor:
            return Kind(pl.String(), note="has numbers with words or signs, so it is read as text")
        case "text":
            return TEXT
        case "code":
            return Kind(pl.String(), note="has codes with leading zeros, so it is read as text")
        case "boolean":
            return Kind(pl.Boolean())
        case "date":
            order = options.date_order or _order(own) or _order(pooled)
            note = f"has dates read {ORDER_WORDS[order]}" if order and own["doubt"] else ""
            timed = pooled["timed"] or pooled["unseen"]
            return Kind(pl.Datetime("us") if timed else pl.Date(), order=order, note=note)
    mark, unit = options.decimal or _mark(own, pooled, habits), _unit(pooled)
    whole = 0 < pooled["whole"] == pooled["number"]
    notes = []
    if unit == "%":
        notes.append("is in percent, read as fractions (50% is 0.5)")
    if mark and own[f"doubt{OTHER_MARK[mark]}"]:
        notes.append(f"has thousands separators (1{OTHER_MARK[mark]}234 is 1234)")
    tidy = (whole or mark == ".") and not unit and not own["untidy"] and options.na_values is None
    dtype = pl.Int64() if whole else pl.Float64()
    return Kind(dtype, mark, unit, tidy=tidy, note=", and ".join(notes))


def _unit(found: Evidence) -> str:
    units = {key.removeprefix(UNIT): n for key, n in found.items() if key.startswith(UNIT)}
    if 2 * units.get("%", 0) < found["number"]:
        units.pop("%", None)
    return max(sorted(units), key=units.__getitem__, default="")


def _mark(own: Evidence, pooled: Evidence, habits: Habits) -> str | None:
    """The column's own cells count first, then its file's, then those of the other files."""
    if own["."] or own[","]:
        return "." if own["."] >= own[","] else ","
    if not own["doubt."] and not own["doubt,"]:
        return "."
    if habits.mark == "," and habits.separator == "," and own["doubt."]:
        return None  # the separator speaks for one mark, and another column for the other
    if habits.mark:
        return habits.mark
    if bool(pooled["."]) != bool(pooled[","]):
        return "." if pooled["."] else ","
    if _unit(own) in POINT_CURRENCIES:
        return "."
    return None if own["doubt,"] or habits.separator == ";" else "."


def _order(found: Evidence) -> str | None:
    if found["dmy"] or found["mdy"]:
        return "dmy" if found["dmy"] >= found["mdy"] else "mdy"
    return "dmy" if found["dotted"] else None  # the custom wherever dots are used
