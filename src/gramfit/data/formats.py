"""The formats of files. The first bytes tell which: extensions mislead, and pipes have none."""

import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from gramfit.core.errors import GramfitError, MissingColumn, listing
from gramfit.data.columns import Request
from gramfit.data.files.file import File, NotATable, Unpack
from gramfit.data.files.folders import is_aside
from gramfit.data.files.raw import RawTable
from gramfit.data.files.text.delimited import open_text
from gramfit.data.files.text.json_lines import open_json_lines
from gramfit.data.frames.arrow_files import open_arrow
from gramfit.data.frames.parquet import open_parquet
from gramfit.data.frames.statistical import open_statistical
from gramfit.data.options import ReadOptions, hint
from gramfit.data.table import LocalTable

Opener = Callable[[File, Request, ReadOptions], LocalTable | RawTable]

_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


class Format(NamedTuple):
    name: str
    magic: bytes  # a pattern for the first bytes
    open: Opener | str  # or, if it isn't read, what to do


def open_file(file: File, request: Request, options: ReadOptions) -> LocalTable | RawTable:
    """The file's table. If its cells have no types, they are still text."""
    for name, magic, opener in FORMATS:
        if re.match(magic, file.magic, re.DOTALL):
            if isinstance(opener, str):
                raise NotATable(f"{file.name} is {name}, which gramfit doesn't read. {opener}.")
            return opener(file, request, options)
    return open_text(file, request, options)


def _compressed(
    kind: str, unpack: Unpack, file: File, request: Request, options: ReadOptions
) -> LocalTable | RawTable:
    content = _content(file, kind, unpack, file.name)
    # Unpacking bz2 or xz takes far longer than a pass over the result, so it is done only once.
    return open_file(content if kind == "gzip" else content.on_disk(), request, options)


def _content(file: File, kind: str, unpack: Unpack, name: str) -> File:
    if file.depth > 2:
        raise NotATable(f"{file.name} is packed many times over. Unpack it first.")
    return file.content(kind, unpack, name)


def _workbook(file: File, request: Request, options: ReadOptions) -> RawTable:
    from gramfit.data.files.sheets.workbook import open_workbook

    return open_workbook(file, request, options)


def _zip(file: File, request: Request, options: ReadOptions) -> LocalTable | RawTable:
    """A workbook; or else an archive, of whose files the one with the columns is read."""
    file = file.on_disk()
    try:
        with file.reading(), zipfile.ZipFile(file.path) as archive:
            entries = archive.infolist()
    except (GramfitError, NotImplementedError, UnicodeError):
        return _workbook(file, request, options)  # which says that it is damaged
    if any(entry.filename in _WORKBOOK_PARTS for entry in entries):
        return _workbook(file, request, options)
    entries = [e for e in entries if not (e.is_dir() or any(map(is_aside, e.filename.split("/"))))]
    if named := [entry for entry in entries if entry.filename == options.sheet]:
        entries, options = named, replace(options, sheet=None)

    found, faults = [], []
    for entry in entries:
        try:
            found.append((entry.filename, open_file(_member(file, entry), request, options)))
        except (MissingColumn, NotATable) as fault:
            faults.append(fault)
    found = [pair for pair in found if not _is_prose(pair[1])] or found
    if len(found) > 1:
        raise GramfitError(
            f"Several files in {file.name} have these columns: {listing(n for n, _ in found)}. "
            f"Choose one, as in {hint('sheet', found[0][0])}, or unpack them and name the folder."
        )
    if found:
        return found[0][1]
    if len(faults) == 1:
        raise faults[0]
    raise MissingColumn(
        f"No file in {file.name} has the columns {listing(request.names)}. "
        f"It holds {listing(entry.filename for entry in entries) or 'no table'}."
    )


def _member(archive: File, entry: zipfile.ZipInfo) -> File:
    """It is read where it lies: the path that the archive gives it is never used."""
    name = f"{entry.filename} in {archive.name}"
    try:
        return _content(archive, "zip", lambda raw: zipfile.ZipFile(raw).open(entry), name)
    except RuntimeError:  # zipfile's answer to a password, and to a method that it lacks
        raise GramfitError(
            f"{name} has a password, or an unusual compression. Unpack it first."
        ) from None


def _is_prose(table: LocalTable | RawTable) -> bool:
    """A description of the data may well have the columns' names in one line."""
    if isinstance(table, LocalTable):
        return False
    return not table.header.fits or (table.dialect.separator == " " and not table.header.valued)


_STATA = rb"<stata_dta>|[f-s][\x00-\x02]\x01"
_JSON_LINES = rb'(\xef\xbb\xbf)?\s*+((#|//|```)[^\n]*\n\s*+)*\{ *"'  # perhaps below comments
_FROM_R = "In R, save the data with write.csv or arrow::write_parquet"
_AS_FRAME = "Load it with its own library, and pass the frame"
_UNPACK = "Unpack it first"

FORMATS = (
    Format("gzip", rb"\x1f\x8b", partial(_compressed, "gzip", gzip.open)),
    Format("bz2", rb"BZh[1-9](1AY&SY|\x17)", partial(_compressed, "bz2", bz2.open)),
    Format("xz", rb"\xfd7zXZ\x00", partial(_compressed, "xz", lzma.open)),
    Format("zip, xlsx or ods", rb"PK(\x03\x04|\x05\x06)", _zip),
    Format("xls", rb"\xd0\xcf\x11\xe0", _workbook),
    Format("Parquet", rb"PAR1.{0,3}[^ -~\t\r\n]", open_parquet),
    Format("Arrow IPC or Feather", rb"ARROW1\x00|\xff{4}", open_arrow),
    Format("JSON Lines", _JSON_LINES, open_json_lines),
    Format("Stata", _STATA, partial(open_statistical, "Stata", ".dta")),
    Format("SPSS", rb"\$FL[23]@", partial(open_statistical, "SPSS", ".sav")),
    Format("SPSS portable", rb".{40}ASCII SPSS PORT", partial(open_statistical, "SPSS", ".por")),
    Format("SAS", rb"\x00{12}\xc2\xea\x81\x60", partial(open_statistical, "SAS", ".sas7bdat")),
    Format("SAS transport", rb"HEADER RECORD\*{7}LIB", partial(open_statistical, "SAS", ".xpt")),
    Format("an R file (rds or RData)", rb"RD[ABX][23]\n|[BX]\n\x00|A\n[23]\n\d{6}\n", _FROM_R),
    Format("a Feather file of version 1", rb"FEA1\x00|FEA1.*\x00", _AS_FRAME),
    Format("a JSON document", rb'\s*(\[\s*[\[{]|\{\s*\n\s*")', "Save it as JSON Lines or CSV"),
    Format("an SQLite database", rb"SQLite format 3\x00", "Query it, and pass the frame"),
    Format("a DuckDB database", rb".{8}DUCK.\x00", "Query it, and pass the relation"),
    Format("an HDF5 file", rb"\x89HDF", _AS_FRAME),
    Format("a NetCDF file", rb"CDF[\x01\x02\x05]", _AS_FRAME),
    Format("a MATLAB file", rb"MATLAB \d\.\d MAT", _AS_FRAME),
    Format("a NumPy array", rb"\x93NUMPY", "Load it with numpy.load, and pass it to fit"),
    Format("a pickle", rb"\x80[\x02-\x05]", _AS_FRAME),
    Format("an ORC file", rb"ORC[^ -~\t\r\n]", _AS_FRAME),
    Format("an Avro file", rb"Obj\x01", _AS_FRAME),
    Format("a PDF document", rb"%PDF-", "Copy its table to a spreadsheet"),
    Format("a zstd file", rb"\x28\xb5\x2f\xfd", _UNPACK),
    Format("a 7z archive", rb"7z\xbc\xaf", _UNPACK),
    Format("a RAR archive", rb"Rar!\x1a", _UNPACK),
    Format("a tar archive", rb".{257}ustar( +)?\x00", _UNPACK),
)
