"""Turning a column of cells into values. A cell that doesn't fit is an error that names it."""

from collections.abc import Callable, Sequence

import polars as pl

from gramfit.core.errors import GramfitError, listing
from gramfit.core.tables import Reading
from gramfit.core.times import offset_times
from gramfit.data.columns import as_term
from gramfit.data.files.cells.column_types import (
    ORDER_WORDS,
    ColumnRequest,
    ColumnType,
    content,
    has_varied_numbers,
)
from gramfit.data.files.cells.counts import examine
from gramfit.data.files.cells.dates import offsets, parse_dates, parse_plain_dates, short_years
from gramfit.data.files.cells.missing import QUOTED_NA, as_written, is_missing
from gramfit.data.files.cells.numerals import parse_numbers, parse_plain
from gramfit.data.files.cells.repeats import often_repeat
from gramfit.data.options import ReadOptions, hint

Refuse = Callable[[pl.Series, str], None]  # raises for the first flagged cell, with the reason


def convert(
    cells: pl.Series,
    column_type: ColumnType,
    na_values: Sequence[str] | None,
    locate: Callable[[int], str],
) -> pl.Series:
    """The values of a column of text cells."""
    name, cells = cells.name, cells.alias("")  # Polars takes a name like ^a$ for a pattern
    if column_type.dtype == pl.String:
        if column_type.tidy:
            return cells.alias(name)
        levels = cells.unique().drop_nulls()
        if column_type.early_words:
            _refuse_late_numbers(name, cells, levels, column_type.early_words, locate)
        return _text(cells, levels, na_values).alias(name)
    if column_type.tidy or not often_repeat(cells):
        return _values(name, cells, column_type, na_values, locate)
    levels = cells.unique(maintain_order=True).drop_nulls()  # so the first fault is still first
    codes = cells.cast(pl.Enum(levels)).to_physical()

    def locate_level(level: int) -> str:
        return locate((codes == level).arg_true()[0])

    return _values(name, levels, column_type, na_values, locate_level).gather(codes)


def _values(
    name: str,
    cells: pl.Series,
    column_type: ColumnType,
    na_values: Sequence[str] | None,
    locate: Callable[[int], str],
) -> pl.Series:
    """Numbers, dates or truths."""
    values = _quickly(cells, column_type)
    if na_values is not None:
        values = values.set(cells.is_in(list(na_values)).fill_null(False), None)
    if values.null_count() > cells.null_count():
        # Only the cells that the quick way left are cleaned.
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        left = cells.gather(rows).str.strip_chars()
        present = ~is_missing(left, na_values)
        if column_type.reading.loose:  # a flag without its number
            present &= left.str.contains(r"\d")
        elif column_type.reading.unit:  # and so a unit
            present &= left != column_type.reading.unit
        rows, left = rows.filter(present), left.filter(present)
        if len(rows):
            cleaned = _carefully(name, left, column_type, lambda i: locate(rows[i]))
            values = values.scatter(rows, cleaned)
    if column_type.reading.zoned:
        return offset_times(values, offsets(cells.str.strip_chars())).alias(name)
    values = values.cast(column_type.dtype).alias(name)
    if column_type.dtype.is_numeric():
        values = without_codes(values, na_values)  # -999 also stands for -999.0
        if column_type.reading.unit != "%":
            check_fractions(values, column_type.fitted, locate)
    return values


def numbers_or_text(cells: pl.Series, factor: bool, locate: Callable[[int], str]) -> pl.Series:
    """Plain numbers if the cells are mostly so, with an error for a stray word. Else the cells."""
    if content(examine(cells, ReadOptions()), ColumnRequest(factor)) != "number":
        return cells
    return convert(cells, ColumnType(pl.Float64(), Reading("number", mark=".")), None, locate)


def without_codes(values: pl.Series, na_values: Sequence[str] | None) -> pl.Series:
    """A column of numbers or text, in which those that equal one of `na_values` are missing."""
    if not na_values:
        return values
    bare, codes = values.alias(""), pl.Series(na_values, dtype=pl.String)
    if values.dtype.is_numeric():
        dtype = pl.Float32 if values.dtype == pl.Float32 else pl.Float64
        found = bare.cast(dtype).is_in(parse_plain(codes, ".").drop_nulls().cast(dtype).implode())
    elif values.dtype in (pl.String, pl.Categorical, pl.Enum):
        found = bare.cast(pl.String).is_in(codes.implode())
    else:
        return values
    if not found.any():
        return values
    return pl.select(pl.when(~found).then(bare)).to_series().alias(values.name)


def check_fractions(
    values: pl.Series, fitted: Reading | None, locate: Callable[[int], str]
) -> None:
    """Plain numbers for a model of percentages must be fractions, of about the size that it saw."""
    if fitted is None or fitted.unit != "%" or not values.dtype.is_numeric():
        return
    large = values.alias("").cast(pl.Float64).fill_nan(None).abs() > fitted.ceiling
    if large.any():
        row = large.arg_true()[0]
        value = float(values[row])
        raise GramfitError(
            f"Column {values.name!r} had a percent sign when the model was fitted, so the "
            f"{value:g} in {locate(row)} would be {100 * value:g}%. Give fractions, as in "
            f"{value / 100:g}, or text with the sign, as in '{value:g}%'."
        )


def _refuse_late_numbers(
    name: str,
    cells: pl.Series,
    levels: pl.Series,
    words: Sequence[str],
    locate: Callable[[int], str],
) -> None:
    """A long file may start with nothing but words for gaps, in a column of numbers."""
    if len(levels) <= len(words) or levels.str.contains(r"^\W*\d").sum() <= len(words):
        return
    found = examine(levels, ReadOptions())
    if has_varied_numbers(found, more_words=len(words)):
        row = cells.str.contains(r"^\W*\d").arg_true()[0]
        raise GramfitError(
            f"Column {name!r} starts with words such as {listing(words)}, but has many numbers, "
            f"such as {cells[row]!r} in {locate(row)}. If the words mean missing, list them in "
            f"na_values (--na-values). For a column of categories, write factor({as_term(name)})."
        )


def _text(cells: pl.Series, levels: pl.Series, na_values: Sequence[str] | None) -> pl.Series:
    words = ["", "NA"] if na_values is None else ["", *na_values]
    if na_values and "NA" in na_values:
        words.append(QUOTED_NA)

    # The levels are few, and as a rule clean already. One query spares waiting in line for several.
    trimmed = pl.lit(levels).str.strip_chars()
    known = pl.when(~trimmed.is_in(words)).then(as_written(trimmed))
    cleaned = pl.select(known.str.normalize("NFC")).to_series()
    return cells if cleaned.equals(levels) else cells.replace_strict(levels, cleaned, default=None)


def _quickly(cells: pl.Series, column_type: ColumnType) -> pl.Series:
    if column_type.dtype == pl.Boolean:
        return _boolean(cells)
    reading = column_type.reading
    if column_type.dtype == pl.Int64:
        return cells.cast(pl.Int64, strict=False)
    if reading.kind == "date":
        return parse_plain_dates(cells.clear(len(cells)) if reading.zoned else cells, reading.order)
    if reading.unit == "%":
        return pl.Series(dtype=pl.Float64).clear(len(cells))
    if reading.mark is None:
        return cells.cast(pl.Int64, strict=False).cast(pl.Float64)
    return parse_plain(cells, reading.mark)


def _carefully(
    name: str, cells: pl.Series, column_type: ColumnType, locate: Callable[[int], str]
) -> pl.Series:
    """The values of trimmed cells, none of them missing."""

    def refuse(flags: pl.Series, reason: str) -> None:
        if flags.any():
            row = flags.arg_true()[0]
            shown = cells[row] if len(cells[row]) <= 60 else cells[row][:60] + "..."
            raise GramfitError(f"Column {name!r} has {shown!r} in {locate(row)}, {reason}.")

    if column_type.dtype == pl.Boolean:
        values, expected = _boolean(cells), "true or false"
    elif column_type.reading.kind == "date":
        values, expected = _dates(cells, column_type.reading, refuse)
    elif column_type.dtype == pl.Int64:
        values, expected = cells.cast(pl.Int64, strict=False), "a number"
    else:
        values, expected = _numbers(cells, column_type.reading, refuse)
    if values.has_nulls():
        first = cells[values.is_null().arg_true()[0]]
        refuse(values.is_null(), _misfit(name, first, column_type, expected))
    return values


def _dates(cells: pl.Series, reading: Reading, refuse: Refuse) -> tuple[pl.Series, str]:
    values, expected = parse_dates(cells, reading.order or "dmy"), "a date"
    if reading.order is None:
        other = parse_dates(cells, "mdy")
        either = f"{hint('date_order', 'dmy')} or {hint('date_order', 'mdy')}"
        refuse(values.ne_missing(other), f"where day or month may come first. Pass {either}")
    else:
        expected += f" with the {ORDER_WORDS[reading.order]}"
    # Programs start the 1900s anywhere from 30 to 69. Other years of the 1900s widen the doubt.
    refuse(
        short_years(cells, values, 2030 if reading.last_century else 2050, 2068),
        "whose century is in doubt: the year may be in the 1900s or the 2000s. Save the file "
        "with four-digit years, or convert the dates yourself and pass a frame",
    )
    has, rest = ("no", "have one") if reading.zoned else ("a", "have none")
    refuse(
        values.is_not_null() & (offsets(cells).is_not_null() != bool(reading.zoned)),
        f"with {has} time zone, though the rest {rest}. Give every time an offset, or none",
    )
    return values, expected


def _numbers(cells: pl.Series, reading: Reading, refuse: Refuse) -> tuple[pl.Series, str]:
    values = parse_numbers(cells, reading.mark or ".", reading)
    unit = "percent (%)" if reading.unit == "%" else reading.unit
    expected = f"a number in {unit}" if unit else "a number"
    if reading.mark is None:
        either = f"{hint('decimal', '.')} or {hint('decimal', ',')}"
        doubtful = values != parse_numbers(cells, ",", reading)
        refuse(doubtful, f"where the mark may set off decimals or thousands. Pass {either}")
    elif reading.mark == ",":
        expected += " with a decimal comma"
    if not unit:
        values = values.fill_null(parse_plain(cells, reading.mark or "."))  # such as Inf
    return values, expected


def _misfit(name: str, cell: str, column_type: ColumnType, expected: str) -> str:
    """Why a cell can't be read, and how to go on."""
    missing = "list the word in na_values (--na-values) if it means missing"
    if column_type.fitted and column_type.reading.unit != "%" and "%" in cell:
        return (
            "but it had no percent sign when the model was fitted. Write plain numbers, on the "
            "scale of that data"
        )
    if column_type.fitted and column_type.reading.unit == "%":
        return (
            "but it had a percent sign when the model was fitted. Write the sign, as in 5.5%, "
            f"or {missing}"
        )
    if column_type.fitted:
        return f"which is not {expected} as when the model was fitted. Convert it, or {missing}"
    term = as_term(name)
    is_strict = column_type.dtype.is_numeric() and not column_type.reading.loose
    has_number = is_strict and any(map(str.isdigit, cell))
    return (
        f"which is not {expected} like the rest. Correct the cell, leave out a footer or a second "
        f"table with lines (--lines), or {missing}. "
        + f"To take each cell's number whatever its unit, write number({term}). " * has_number
        + f"For a column of categories, write factor({term})"
    )


def _boolean(cells: pl.Series) -> pl.Series:
    words = {"true": True, "false": False}
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)
