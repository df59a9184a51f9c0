"""Turning a column of cells into values. A cell that doesn't fit is an error that names it."""

from collections.abc import Callable, Sequence

import polars as pl

from gramfit.errors import GramfitError
from gramfit.sources.dates import parse_dates, parse_iso
from gramfit.sources.evidence import QUOTED_NA, is_missing
from gramfit.sources.kinds import ORDER_WORDS, Kind
from gramfit.sources.numerals import parse_numbers, parse_plain
from gramfit.sources.options import hint


def convert(
    cells: pl.Series, kind: Kind, na_values: Sequence[str] | None, locate: Callable[[int], str]
) -> pl.Series:
    """The values of a column of text cells."""
    name, cells = cells.name, cells.alias("")  # Polars takes a name like ^a$ for a pattern
    if kind.dtype == pl.String:
        return _text(cells, na_values).alias(name)
    values = _quickly(cells, kind)
    if na_values is not None:
        values = values.set(cells.is_in(list(na_values)).fill_null(False), None)
    if values.null_count() > cells.null_count():
        # Only the cells that the quick way left are cleaned.
        rows = (values.is_null() & cells.is_not_null()).arg_true()
        left = cells.gather(rows).str.strip_chars()
        present = ~is_missing(left, na_values)
        rows, left = rows.filter(present), left.filter(present)
        if len(rows):
            values = values.scatter(rows, _carefully(name, left, kind, lambda i: locate(rows[i])))
    if na_values is not None and kind.dtype.is_numeric():  # -999 also stands for -999.0
        codes = parse_plain(pl.Series(na_values, dtype=pl.String), ".").drop_nulls()
        values = values.set(values.cast(pl.Float64).is_in(codes.to_list()).fill_null(False), None)
    return values.cast(kind.dtype).alias(name)


def as_written(cells: pl.Series) -> pl.Series:
    """Cells without the sign that tells a quoted NA from a missing value."""
    return cells.str.strip_suffix(QUOTED_NA[-1])


def _text(cells: pl.Series, na_values: Sequence[str] | None) -> pl.Series:
    words = ["", "NA"] if na_values is None else ["", *na_values]
    if na_values and "NA" in na_values:
        words.append(QUOTED_NA)

    def clean(cells: pl.Series) -> pl.Series:
        trimmed = cells.str.strip_chars()
        return as_written(trimmed.set(trimmed.is_in(words), None)).str.normalize("NFC")

    levels = cells.unique().drop_nulls()  # few, and as a rule clean already
    return cells if clean(levels).equals(levels) else clean(cells.fill_null(""))


def _quickly(cells: pl.Series, kind: Kind) -> pl.Series:
    if kind.dtype == pl.Boolean:
        return _boolean(cells)
    if kind.dtype.is_temporal():
        return parse_iso(cells)
    if kind.dtype == pl.Int64:
        return cells.cast(pl.Int64, strict=False)
    if kind.mark is None or kind.unit == "%":
        return pl.Series(cells.name, dtype=pl.Float64).extend_constant(None, len(cells))
    return parse_plain(cells, kind.mark)


def _carefully(name: str, cells: pl.Series, kind: Kind, locate: Callable[[int], str]) -> pl.Series:
    """The values of trimmed cells, none of them missing."""

    def refuse(flags: pl.Series, reason: str) -> None:
        if flags.any():
            row = flags.arg_true()[0]
            shown = cells[row] if len(cells[row]) <= 60 else cells[row][:60] + "..."
            raise GramfitError(f"Column {name!r} has {shown!r} in {locate(row)}, {reason}.")

    if kind.dtype == pl.Boolean:
        values, expected = _boolean(cells), "true or false"
    elif kind.dtype.is_temporal():
        values, expected = parse_dates(cells, kind.order or "dmy"), "a date"
        if kind.order is None:
            other = parse_dates(cells, "mdy")
            either = f"{hint('date_order', 'dmy')} or {hint('date_order', 'mdy')}"
            refuse(values.ne_missing(other), f"where day or month may come first. Pass {either}")
        else:
            expected += f" with the {ORDER_WORDS[kind.order]}"
    elif kind.dtype == pl.Int64:
        values, expected = cells.cast(pl.Int64, strict=False), "a number"
    else:
        values = parse_numbers(cells, kind.mark or ".", kind.unit)
        expected = "a number" + (f" in {kind.unit}" if kind.unit else "")
        if kind.mark is None:
            either = f"{hint('decimal', '.')} or {hint('decimal', ',')}"
            doubtful = values != parse_numbers(cells, ",", kind.unit)
            refuse(doubtful, f"where the mark may set off decimals or thousands. Pass {either}")
        elif kind.mark == ",":
            expected += " with a decimal comma"
        if not kind.unit:
            values = values.fill_null(parse_plain(cells, kind.mark or "."))  # such as Inf
    term = name if name.isidentifier() else f"`{name}`"
    refuse(
        values.is_null(),
        f"which is not {expected} like the rest. Correct the cell, delete the row if it holds "
        "units or a note, or list the word in na_values (--na-values) if it means missing. "
        f"For a column of categories, write factor({term})",
    )
    return values


def _boolean(cells: pl.Series) -> pl.Series:
    words = {"true": True, "false": False}
    return cells.str.to_lowercase().replace_strict(words, default=None, return_dtype=pl.Boolean)
