"""Numbers as people write them: with either decimal mark, in groups, with a currency or in %."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from gramfit.core.tables import Reading
from gramfit.data.files.cells.suffixes import singular, split_word, with_exponents, without_words

OTHER_MARK = {".": ",", ",": "."}
CURRENCY_CODES = ("USD", "EUR", "GBP", "CHF")
_UNIT = "|".join((r"[A-Z]{0,2}\p{Sc}", "%", *CURRENCY_CODES))
_FEW_ROWS = 8
_COMMON_SIGNS = frozenset("$€£¥₹%")
_WHOLE = re.compile(r"(?:(?:-?[1-9][0-9]{0,17}|0|NA)?(?:\n|\Z))*+")


def split_unit(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each cell's signed digits, and its currency or percent sign if it has one."""
    # As a rule all have the first one's sign and nothing else to clean, which is far quicker.
    for sign in _COMMON_SIGNS.intersection(str(cells.first())):
        unit = f"[{sign}]"
        if cells.str.contains(f"^(?:-?{unit}[0-9.,]+|-?[0-9.,]+{unit})$").all(ignore_nulls=False):
            units = pl.Series([sign]).new_from_index(0, len(cells))
            return cells.str.replace(sign, "", literal=True), units
    cells = (
        cells.str.replace_all("[−–]", "-")
        .str.normalize("NFKC")  # also turns the narrow and no-break spaces into plain ones
        .str.replace(r"^([^0-9(]*)\((.*)\)$", "-${1}${2}")  # an accountant's negative
        .str.replace(r"^([^-]*[0-9])-$", "-${1}")
    )
    before, after = rf"^([+-]?) *({_UNIT}) *", rf" *({_UNIT})$"
    units = cells.str.extract(before, 2).fill_null(cells.str.extract(after, 1))
    digits = cells.str.replace(f"{before}|{after}", "${1}")
    return digits, units


def parse_digits(digits: pl.Series, mark: str, percent: bool = False) -> pl.Series:
    """The values under one decimal mark; null where the digits aren't a number under it."""
    group = f"[{OTHER_MARK[mark]} '’]"
    whole = rf"[0-9]*|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+|[1-9][0-9]?(,[0-9]{{2}})+,[0-9]{{3}}"
    valid = digits.str.contains(rf"^[+-]?({whole})([{mark}][0-9]*)?([eE][+-]?[0-9]+)?$")
    plain = digits.str.replace_many([OTHER_MARK[mark], " ", "'", "’", mark], ["", "", "", "", "."])
    values = plain.cast(pl.Float64, strict=False)
    if percent:  # Moving the point rounds once; dividing would round twice.
        values = (plain + "e-2").cast(pl.Float64, strict=False).fill_null(values / 100)
    return values.set(~valid.fill_null(False), None)


def parse_numbers(cells: pl.Series, mark: str, reading: Reading) -> pl.Series:
    """The values of trimmed cells; null where a cell is no number, or is in another unit."""
    unit = reading.unit
    if reading.scaled:
        cells = with_exponents(cells)
    if reading.loose:
        cells = without_words(cells)
    elif unit and not pl.Series([unit]).str.contains(f"^({_UNIT})$").item():
        rest, words = split_word(cells)
        cells = rest.zip_with(singular(words).eq_missing(singular(pl.Series([unit]))[0]), cells)
    digits, units = split_unit(cells)
    values = parse_digits(digits, mark, percent=unit == "%")
    if unit == "%":  # A bare 5 among prices is a price. Among percentages it may be 5% or 500%.
        fits = units.eq_missing(unit) | (units.is_null() & (values == 0))
    else:
        fits = units.ne_missing("%") if reading.loose else units.is_null() | (units == unit)
    return values.set(~fits.fill_null(False), None)


def parse_plain(cells: pl.Series, mark: str) -> pl.Series:
    """The quick way, for bare digits and a decimal mark; null for everything else."""
    if mark == ",":
        cells = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False)


def evident_mark(rows: Iterable[Sequence[str]]) -> str | None:
    """The decimal mark of these cells, if some can be read with it only, and none the other way.

    What may as well be a time of day, or a day and a month, doesn't count.
    """
    text = "\n".join(map("\n".join, rows))
    marks = [mark for mark in OTHER_MARK if mark in text and re.search(_needs(mark), text)]
    return marks[0] if len(marks) == 1 else None


def likely_types(rows: Sequence[Sequence[str]], mark: str) -> dict[int, pl.DataType]:
    """The columns in which the first rows have bare numbers: whole, or one that needs its mark."""
    rows = rows[:_FEW_ROWS]
    bare = re.compile(rf"(?:(?:-?[0-9]+(?:[{mark}][0-9]+)?(?:[eE][-+]?[0-9]+)?|NA)?(?:\n|\Z))*+")
    marked = re.compile(rf"(?m)[{mark}](?![0-9]{{3}}$)|^-?0[{mark}]")  # 1.234 may be 1234
    types: dict[int, pl.DataType] = {}
    for at, text in enumerate(map("\n".join, zip(*rows, strict=False))):
        if marked.search(text) and bare.fullmatch(text):
            types[at] = pl.Float64()
        elif _WHOLE.fullmatch(text) and text.strip("NA\n"):
            types[at] = pl.Int64()
    return types


def _needs(mark: str) -> str:
    point, group = f"[{mark}]", f"[{OTHER_MARK[mark]}]"
    fraction = rf"[0-9]+{point}([0-9]{{1,2}}|[0-9]{{4,}})|(0|[0-9]{{4,}}){point}[0-9]+"
    grouped = rf"[0-9]{{1,3}}({group}[0-9]{{3}})+{point}[0-9]+"
    time = r"[0-3]?[0-9]\.[0-5][0-9]$"  # 9.30, or 31.01
    return rf"(?m)^(?!{time})[-+$€£]*({fraction}|{grouped})[ %€]*$"
