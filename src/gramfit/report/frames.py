"""Polars frames of any length, written as CSV, JSON, JSON Lines or Parquet."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import TEXT_TYPES
from gramfit.report.escaping import FORMULA, PLAIN_NUMBER, for_spreadsheet, without_controls

_SLICE_CELLS = 1_000_000  # bounds the text held in memory


def write_csv(
    frames: Iterable[pl.DataFrame],
    file: BinaryIO,
    separator: str = ",",
    decimal_comma: bool = False,
) -> None:
    """Write UTF-8 with every digit. NaN is blank, and no text is left as a live formula."""
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise GramfitError(f"Can't separate columns by {separator!r}. Try ',', ';' or a tab.")

    def write(frame: pl.DataFrame) -> None:
        text = frame.write_csv(
            include_header=False, separator=separator, decimal_comma=decimal_comma
        )
        _write(text, file)

    for number, frame in enumerate(_slices(frames)):
        if number == 0:  # as a row of data, because guarded names might no longer be distinct
            write(pl.DataFrame([[for_spreadsheet(name) for name in frame.columns]], orient="row"))
        write(frame.select(_csv_column(i, *field) for i, field in enumerate(frame.schema.items())))


def write_json(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write one array with an object on each line, and null for NaN and the infinities."""
    _write("[", file)
    before = "\n"
    for lines in _json_lines(frames):
        _write(before + lines[:-1].replace("\n", ",\n"), file)
        before = ",\n"
    _write("\n]\n", file)


def write_json_lines(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Write an object on each line, with null for NaN and the infinities."""
    for lines in _json_lines(frames):
        _write(lines, file)


def write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    """Polars can't append to a Parquet file, so the frames wait on disk to be joined."""
    if file.isatty():
        raise GramfitError("Parquet isn't text. Name a file with --output, or use a pipe.")
    with TemporaryDirectory(prefix="gramfit-") as folder:
        paths = []
        for number, frame in enumerate(frames):
            paths.append(Path(folder, f"{number}.arrow"))
            frame.write_ipc(paths[-1], compression="lz4")
        pl.scan_ipc(paths, glob=False).sink_parquet(file)


def _json_lines(frames: Iterable[pl.DataFrame]) -> Iterator[str]:
    for frame in _slices(frames):
        if frame.height:
            for name, dtype in frame.schema.items():
                if dtype in (pl.Binary, pl.Object) or isinstance(dtype, pl.BaseExtension):
                    raise _unwritable(name, dtype, "JSON")
            yield frame.write_ndjson()


def _csv_column(position: int, name: str, dtype: pl.DataType) -> pl.Expr:
    column = pl.nth(position)  # pl.col would read a name such as ^a.*$ as a pattern
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object) or isinstance(dtype, pl.BaseExtension):
        raise _unwritable(name, dtype, "CSV")
    if dtype.is_float():
        column = column.fill_nan(None)
    elif dtype == pl.Duration:
        column = column.dt.to_string()
    elif dtype in TEXT_TYPES:
        text = column.cast(pl.String)
        live = text.str.contains(FORMULA) & ~text.str.contains(PLAIN_NUMBER)
        column = pl.when(live).then("'" + text).otherwise(text)
    return column.alias(str(position))


def _unwritable(name: str, dtype: pl.DataType, format: str) -> GramfitError:
    return GramfitError(
        f"Column {name!r} holds {dtype}, which {format} can't. Drop it, or turn it into text."
    )


def _slices(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    for frame in frames:
        yield from frame.iter_slices(1 + _SLICE_CELLS // frame.width) if frame.height else [frame]


def _write(text: str, file: BinaryIO) -> None:
    # A file gets users' text exactly; a terminal would obey the control codes in it.
    file.write((without_controls(text).replace("\r", r"\r") if file.isatty() else text).encode())
