"""Excel and OpenDocument workbooks. A sheet holds a million rows at most, and is read whole."""

import functools
import zipfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl
from python_calamine import CalamineError

from gramfit.core.errors import GramfitError, first_line, listing, suggestion
from gramfit.core.tables import fold
from gramfit.data.columns import Request
from gramfit.data.files.cells.column_types import Dialect
from gramfit.data.files.cells.numerals import evident_mark, likely_types
from gramfit.data.files.file import File, is_library_fault
from gramfit.data.files.layout.body import (
    NEARBY_ROWS,
    Body,
    Records,
    for_predictions,
    last_label,
    notes,
    warn_of_omissions,
)
from gramfit.data.files.layout.comments import comment_or_data
from gramfit.data.files.layout.header import HEAD_ROWS, Grid, Header, find_header, no_header
from gramfit.data.files.raw import RawBatch, RawTable, Types
from gramfit.data.files.sheets.extras import SheetExtras, sheet_extras
from gramfit.data.options import ReadOptions, hint, line_range

_DAMAGE = (
    fastexcel.FastExcelError,
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
    EOFError,
    KeyError,  # a part of the archive is missing
    NotImplementedError,  # zipfile's answer to a damaged directory
    UnicodeError,
)
_MILLISECONDS_A_DAY = 86_400_000


class Sheet(NamedTuple):
    """A sheet's cells as text, from its first row and its first used column."""

    name: str
    visible: bool
    first_column: int
    cells: pl.DataFrame
    extras: SheetExtras
    head: Grid  # the first of the rows that `lines` allows


def open_workbook(file: File, request: Request, options: ReadOptions) -> RawTable:
    """Find the sheet and the header, which has the requested names."""
    # Cells that hold numbers are spelt with this mark, so it must be known beforehand.
    if options.decimal is None and any(r.mark == "," for r in request.fitted.values()):
        options = replace(options, decimal=",")
    with file.open() as (stream, _):
        content = stream.read()
    try:
        book = fastexcel.read_excel(content)  # given a path, it goes by the extension
        sheets = [_load(book, content, name, options) for name in _sheet_names(book, options, file)]
        sheet, header = _choose_sheet(sheets, request.names, options, file.name)
        cells = _exact_cells(book, sheet, options.decimal)
    except BaseException as error:
        if not is_library_fault(error, *_DAMAGE):
            raise
        raise GramfitError(
            f"Can't read {file.name} as a workbook or archive: {first_line(error)}. It is "
            "damaged, or has a password."
        ) from None
    place, allowed = f"sheet {sheet.name!r} of {file.name}", line_range(options.lines)
    cells = _with_errors(_fill_merged(cells, sheet), sheet, header, request)
    top = allowed.start + header.last_row  # how many rows lie above the body
    cells = cells[top : min(allowed.stop - 1, cells.height)]
    if request.keep_blank:
        header = for_predictions(header, options, f"row {top} of {place}")
    body = Body(header, options, lambda row: f"row {row} of {place}", request.keep_blank)
    rows = _rows(cells, top + 1, body)
    kept = body.take(rows) & (~rows.blank | request.keep_blank)
    table, lines = cells.filter(pl.Series(kept)), rows.lines[kept]
    label = last_label(_texts(table.tail(NEARBY_ROWS).reverse()))

    def batches(types: Types) -> Generator[RawBatch]:
        file.check_unchanged()
        wanted = {at: _typed_if_possible(table.to_series(at), dtype) for at, dtype in types.items()}
        yield RawBatch(wanted, table.height, lambda row: body.locate(lines[row]), label)

    first_rows = list(_texts(table.head(HEAD_ROWS)))
    dialect = Dialect(None, evident_mark(first_rows))
    likely = likely_types(first_rows, dialect.parsed_mark)
    said = notes(body, sheet.head, allowed, "row", f"sheet {sheet.name!r}")
    if request.keep_blank:
        warn_of_omissions(body, said)
    return RawTable(file, place, header, dialect, batches, True, lambda: said, likely)


def _typed_if_possible(cells: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Fractions as numbers, if all the cells are. Whole numbers may have leading zeros to keep."""
    if dtype != pl.Float64:
        return cells
    values = cells.cast(dtype, strict=False)
    return values if values.null_count() == cells.null_count() else cells


def _rows(cells: pl.DataFrame, first_line: int, body: Body) -> Records:
    filled = cells.select((pl.all().str.strip_chars() != "").fill_null(False)).to_numpy()
    first, comment = cells.to_series(0), np.zeros(cells.height, bool)
    comments = body.header.comments
    for at in first.str.starts_with("#").arg_true():
        row = next(_texts(cells.slice(at, 1)))
        comment[at] = comments.is_comment(row)
        if comment[at] and comments.may_be_data(row, cells.width):
            raise comment_or_data(first[at], body.locate(first_line + at))
    return Records(
        lines=first_line + np.arange(cells.height),
        blank=filled.sum(axis=1) == 0,
        comment=comment,
        lone=filled[:, 1:].sum(axis=1) == 0,
        ragged=np.zeros(cells.height, bool),
        text_of=lambda rows: cells[rows],
        cells_from=lambda row: _texts(cells.slice(row)),
    )


def _sheet_names(book: fastexcel.ExcelReader, options: ReadOptions, file: File) -> list[str]:
    if options.sheet is None:
        return book.sheet_names
    if options.sheet not in book.sheet_names:
        advice = suggestion(options.sheet, book.sheet_names)
        raise GramfitError(
            f"There is no sheet {options.sheet!r} in {file.name}, only "
            f"{listing(book.sheet_names)}.{advice}"
        )
    return [options.sheet]


def _choose_sheet(
    sheets: Sequence[Sheet], names: Sequence[str], options: ReadOptions, place: str
) -> tuple[Sheet, Header]:
    found = [
        (sheet, header)
        for sheet in sheets
        if not options.names or sheet.cells.width == len(options.names)
        if (header := find_header(sheet.head, names, options))
    ]
    found = [pair for pair in found if pair[0].visible] or found
    found = [pair for pair in found if pair[1].fits] or found
    if len(found) > 1:
        raise GramfitError(
            f"Several sheets of {place} have these columns: "
            f"{listing(sheet.name for sheet, _ in found)}. "
            f"Choose one, as in {hint('sheet', found[0][0].name)}."
        )
    if found:
        return found[0]
    if options.names and any(sheet.cells.width for sheet in sheets):
        raise GramfitError(f"No sheet of {place} has {len(options.names)} columns, as names has.")
    raise no_header([sheet.head for sheet in sheets], names, options, place)


def _load(book: fastexcel.ExcelReader, content: bytes, name: str, options: ReadOptions) -> Sheet:
    loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    cells = loaded.to_polars()
    first = loaded.selected_columns[0].absolute_index if cells.width else 0
    sheet = Sheet(name, loaded.visible == "visible", first, cells, sheet_extras(content, name), [])
    allowed = line_range(options.lines)
    head = _fill_merged(cells, sheet).slice(allowed.start - 1, min(HEAD_ROWS, len(allowed)))
    return sheet._replace(head=list(_texts(head)))


def _texts(cells: pl.DataFrame) -> Iterator[list[str]]:
    return ([(cell or "").strip() for cell in row] for row in cells.iter_rows(buffer_size=32))


def _fill_merged(cells: pl.DataFrame, sheet: Sheet) -> pl.DataFrame:
    """A cell that is merged over several rows stands for each of them."""
    sources: dict[int, np.ndarray] = {}
    for column, rows in sheet.extras.merged:
        if len(rows) > 1 and 0 <= (at := column - sheet.first_column) < cells.width:
            if at not in sources:
                sources[at] = np.arange(cells.height)
            sources[at][rows.start : rows.stop] = rows.start
    return cells.with_columns(cells.to_series(at).gather(rows) for at, rows in sources.items())


def _with_errors(
    cells: pl.DataFrame, sheet: Sheet, header: Header, request: Request
) -> pl.DataFrame:
    """Put cells such as #DIV/0! back among numbers, where they are refused by name.

    Anywhere else they stay blank, which is missing: as text they would be a level.
    """
    as_text = set(map(fold, [*request.text, *request.factors]))
    columns = cells.get_columns()
    for at in header.valued:
        found = [error[1:] for error in sheet.extras.errors if error[0] == sheet.first_column + at]
        found = [(row, text) for row, text in found if text != "#N/A" and row < cells.height]
        if found and fold(header.labels[at]) not in as_text and _holds_numbers(columns[at]):
            columns[at] = columns[at].clone().scatter(*map(list, zip(*sorted(found), strict=True)))
    return pl.DataFrame(columns)


def _holds_numbers(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.Float64, strict=False).count()
    return 2 * numbers >= cells.count() and not cells.str.contains("^0[0-9]+$").any()


def _exact_cells(book: fastexcel.ExcelReader, sheet: Sheet, decimal: str | None) -> pl.DataFrame:
    """The cells as text, with all the digits of the numbers: fastexcel's text has nine decimals."""

    @functools.cache
    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    commas = decimal == "," or any(c.str.contains("[0-9],[0-9]").any() for c in sheet.cells)
    columns = []
    for at, text in enumerate(sheet.cells):
        if sheet.extras.long_fractions:
            values = load("float").to_series(at)
            rounded = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
            text = values.cast(pl.String).zip_with(rounded, text)
        if commas:
            is_number = load("boolean").to_series(at).is_not_null()  # text doesn't convert
            text = _marked(text, decimal).zip_with(is_number, text)
        if text.str.contains(r"^(1899|19[0-9]{2})-..-.. ..:").any():  # or is it a length of time?
            spans = load("duration").to_series(at).dt.total_milliseconds()
            days = pl.Series(spans.to_numpy() / _MILLISECONDS_A_DAY, nan_to_null=True)
            if days.count() and _are_durations(book, sheet, at, days):
                text = _marked(days.cast(pl.String), decimal).zip_with(days.is_not_null(), text)
        columns.append(text.str.strip_suffix(" 00:00:00").alias(str(at)))
    return pl.DataFrame(columns)


def _marked(numbers: pl.Series, decimal: str | None) -> pl.Series:
    """Number cells, written so that 1.234 can't pass for thousands."""
    if decimal == ",":
        return numbers.str.replace(".", ",", literal=True)
    return numbers.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")


def _are_durations(book: fastexcel.ExcelReader, sheet: Sheet, at: int, days: pl.Series) -> bool:
    """Excel keeps dates, times of day and durations alike as days, and only formats them apart."""
    if (days < 366).all():  # no table has nothing but dates of the calendar's first year
        return True
    longest = book.load_sheet(
        sheet.name, header_row=None, skip_rows=days.arg_max(), n_rows=1, dtype_coercion="coerce"
    )
    return longest.selected_columns[at].dtype == "duration"
