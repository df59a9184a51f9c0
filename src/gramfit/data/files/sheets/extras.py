"""What fastexcel doesn't pass on of a sheet, such as errors and merged cells."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook

_ERROR_CELL = re.compile(
    rb'<(?:\w+:)?c (?=[^>]*\bt="e")[^>]*\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>.*?v>(#[^<]*)<', re.DOTALL
)

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"')
_LONG_FRACTIONS = rb"\.[0-9]{10}", rb"-(?<=[0-9.][eE]-)"  # two searches are quicker than one


class SheetExtras(NamedTuple):
    """Columns and rows count from 0."""

    errors: list[tuple[int, int, str]]  # column, row, and a text such as #DIV/0!
    merged: list[tuple[int, range]]  # the first column of each block, and its rows
    long_fractions: bool = True  # whether any number may have over nine decimals


def sheet_extras(content: bytes, sheet: str) -> SheetExtras:
    """Of xls and ods files only the merged cells are known."""
    if not content.startswith(b"PK"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        blocks = book.get_sheet_by_name(sheet, load_merged_cells=True).merged_cell_ranges or []
        return SheetExtras([], [(at, range(top, last + 1)) for (top, at), (last, _) in blocks])
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if "content.xml" in archive.namelist():
            return SheetExtras([], list(_merged_in_ods(archive.read("content.xml"), sheet)))
        xml = _sheet_xml(archive, sheet)
    errors = _ERROR_CELL.findall(xml) if b't="e"' in xml else []
    return SheetExtras(
        [(_column(letters), int(row) - 1, text.decode()) for letters, row, text in errors],
        [(_column(at), range(int(top) - 1, int(end))) for at, top, end in _MERGED.findall(xml)],
        not xml or any(re.search(pattern, xml) for pattern in _LONG_FRACTIONS),
    )


def _sheet_xml(archive: zipfile.ZipFile, sheet: str) -> bytes:
    if "xl/workbook.xml" not in archive.namelist():
        return b""
    entries = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    sheets = {entry.get("name"): entry for entry in entries}
    keys = {name.rpartition("}")[2]: value for name, value in sheets[sheet].items()}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {link.get("Id"): link for link in links}[keys["id"]].attrib["Target"]
    return archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))


def _merged_in_ods(xml: bytes, sheet: str) -> Iterator[tuple[int, range]]:
    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    if not re.search(rb'number-rows-spanned="(?!1")', xml):
        return
    tables = ElementTree.fromstring(xml).iter(f"{_ODS}table")
    by_name = {table.get(f"{_ODS}name"): table for table in tables}
    top = 0
    for row in by_name[sheet].iter(f"{_ODS}table-row"):
        at = 0
        for cell in row:
            if (height := count(cell, "rows-spanned")) > 1:
                yield at, range(top, top + height)
            at += count(cell, "columns-repeated")
        top += count(row, "rows-repeated")


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1
