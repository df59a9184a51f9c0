"""Excel workbooks. A sheet holds a million rows at most, and is read whole."""

import re
import zipfile
from collections.abc import Generator, Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from gramfit.errors import GramfitError, listing, suggestion
from gramfit.sources.cells import Cells, Piece
from gramfit.sources.files import File
from gramfit.sources.header import (
    HEAD_ROWS,
    TAIL_ROWS,
    Grid,
    Header,
    find_header,
    given_header,
    no_header,
    refuse_total,
)
from gramfit.sources.kinds import Habits
from gramfit.sources.numerals import evident_mark
from gramfit.sources.options import ReadOptions, hint

_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c (?=[^>]*\bt="e")[^>]*\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>.*?v>(#[^<]*)<', re.DOTALL
)


class Sheet(NamedTuple):
    """A sheet's cells as text, from its first row and its first used column."""

    name: str
    visible: bool
    first_column: int
    cells: pl.DataFrame
    head: Grid


def open_workbook(file: File, names: Sequence[str], options: ReadOptions) -> Cells:
    """Find the sheet and the header, which is the row that has the `names`."""
    try:
        with file.reading(), open(file.path, "rb") as stream:
            book = fastexcel.read_excel(stream.read())  # given a path, it goes by the extension
        sheet, header = _choose_sheet(book, names, options, file.name)
        columns = _exact_cells(book, sheet, options.decimal)
        for column, row, text in _error_cells(file, sheet.name):
            columns[column - sheet.first_column].scatter(row, text)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PanicException) as error:
        raise GramfitError(
            f"Can't read {file.name} as a workbook: {str(error).splitlines()[0]}. It is damaged, "
            "has a password, or is an archive that needs unpacking."
        ) from None
    place = f"sheet {sheet.name!r} of {file.name}"
    body = pl.DataFrame(columns).slice(header.row + 1)
    used = body.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    used = used.fill_null(False)
    body, rows = body.filter(used), np.flatnonzero(used) + header.row + 2
    refuse_total(
        _grid(body.tail(TAIL_ROWS)),
        header.positions(names),
        lambda label, _: sum((column == label).sum() for column in body) > 1,
        lambda at: f"row {rows[-TAIL_ROWS:][at]} of {place}",
    )

    def pieces(types: Mapping[int, pl.DataType]) -> Generator[Piece]:
        file.check_unchanged()
        wanted = {at: body.to_series(at) for at in types}
        yield Piece(wanted, body.height, lambda row: f"row {rows[row]} of {place}")

    habits = Habits(None, evident_mark(pl.concat(body.head(HEAD_ROWS).get_columns())))
    return Cells(place, header, habits, pieces, single=True)


def _choose_sheet(
    book: fastexcel.ExcelReader, names: Sequence[str], options: ReadOptions, place: str
) -> tuple[Sheet, Header]:
    if options.sheet is not None and options.sheet not in book.sheet_names:
        advice = suggestion(options.sheet, book.sheet_names)
        raise GramfitError(
            f"There is no sheet {options.sheet!r} in {place}, only "
            f"{listing(book.sheet_names)}.{advice}"
        )
    sheets = [_load(book, name) for name in book.sheet_names if options.sheet in (None, name)]
    found = [(sheet, header) for sheet in sheets if (header := _header(sheet, names, options))]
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
    raise no_header([sheet.head for sheet in sheets], names, place)


def _header(sheet: Sheet, names: Sequence[str], options: ReadOptions) -> Header | None:
    if not options.names:
        return find_header(sheet.head, names)
    fits = sheet.cells.width == len(options.names)
    return given_header(sheet.head, options.names) if fits else None


def _load(book: fastexcel.ExcelReader, name: str) -> Sheet:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    cells = sheet.to_polars()
    first = sheet.selected_columns[0].absolute_index if cells.width else 0
    return Sheet(name, sheet.visible == "visible", first, cells, _grid(cells.head(HEAD_ROWS)))


def _grid(cells: pl.DataFrame) -> Grid:
    return [[(cell or "").strip() for cell in row] for row in cells.rows()]


def _exact_cells(book: fastexcel.ExcelReader, sheet: Sheet, decimal: str | None) -> list[pl.Series]:
    """The cells as text, with all the digits of the numbers: fastexcel's text has nine decimals."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    floats = load("float")
    commas = decimal == "," or any(c.str.contains("[0-9],[0-9]").any() for c in sheet.cells)
    truths = load("boolean") if commas else None  # only true numbers convert, not their text
    columns = []
    for at, text in enumerate(sheet.cells):
        values = floats.to_series(at)
        rounded = (text.cast(pl.Float64, strict=False) != values).fill_null(False)
        text = values.cast(pl.String).zip_with(rounded, text)
        if truths is not None:  # 1.234 in a number cell must not pass for thousands
            plain = (
                text.str.replace(".", ",", literal=True)
                if decimal == ","
                else text.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0")
            )
            text = plain.zip_with(truths.to_series(at).is_not_null(), text)
        columns.append(text.str.strip_suffix(" 00:00:00").alias(str(at)))
    return columns


def _error_cells(file: File, sheet: str) -> list[tuple[int, int, str]]:
    """Column, row and text of cells such as #DIV/0! in an xlsx, which fastexcel reads as blank."""
    if not file.magic.startswith(b"PK"):
        return []
    with zipfile.ZipFile(file.path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return []
        entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(entry for entry in entries if entry.get("name") == sheet)
        key = next(value for name, value in entry.items() if name.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(link.attrib["Target"] for link in links if link.get("Id") == key)
        xml = archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    if b't="e"' not in xml:
        return []
    return [
        (_column_number(letters), int(row) - 1, text.decode())
        for letters, row, text in _ERROR_CELL.findall(xml)
    ]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
