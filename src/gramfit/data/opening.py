"""From whatever the user holds to a table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import Table
from gramfit.data.columns import Request
from gramfit.data.files.file import File
from gramfit.data.files.stacking import stack
from gramfit.data.files.text.delimited import open_text
from gramfit.data.files.typed import ExaminedTable, examine_table, pooled_counts, typed_table
from gramfit.data.frames.in_memory import open_frame
from gramfit.data.frames.parquet import open_parquet
from gramfit.data.frames.retyping import retyped, spelt_columns
from gramfit.data.frames.scans import open_lazy
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable
from gramfit.data.values import is_dask

NO_OPTIONS = ReadOptions()
WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_table(data: Any, request: Request, options: ReadOptions = NO_OPTIONS) -> Table:
    """Open a frame, a file or a list of files. `options` override how a model read its data."""
    given = [name for name, value in vars(options).items() if value is not None]
    if options.na_values is None and request.fitted_na_values is not None:
        options = replace(options, na_values=request.fitted_na_values)
    if is_files(data):
        return _open_files(_as_list(data), request, options)
    if given:
        raise GramfitError(f"{given[0]} is an option for reading files, but the data is a frame.")
    mixed = request._replace(factors=[*request.factors, *spelt_columns(request)])
    return retyped(_open_frame(data, mixed), request, options)


def _open_frame(data: Any, request: Request) -> Table:
    if is_dask(data) and hasattr(data, "dtypes") and data.ndim == 2:
        from gramfit.data.dask.frames import open_dask_frame

        return open_dask_frame(data, request)
    return open_lazy(data, request) if isinstance(data, pl.LazyFrame) else open_frame(data, request)


def is_files(data: Any) -> bool:
    """Whether the data is a path or a list of paths."""
    return all(isinstance(path, str | os.PathLike) for path in _as_list(data))


def _as_list(data: Any) -> Sequence[Any]:
    return data if isinstance(data, list | tuple) else [data]


def _open_files(paths: Sequence[Any], request: Request, options: ReadOptions) -> LocalTable:
    if not paths:
        raise GramfitError("The list of files is empty.")
    if list(paths).count("-") > 1:
        raise GramfitError("Standard input ('-') can be given only once.")
    files = [path if isinstance(path, File) else File(path) for path in paths]
    opened = [_open_file(file, request, options) for file in files]
    pooled = pooled_counts([each for each in opened if isinstance(each, ExaminedTable)])
    tables = [
        typed_table(each, pooled, request) if isinstance(each, ExaminedTable) else each
        for each in opened
    ]
    return replace(stack(tables, [file.name for file in files]), from_files=True)


def _open_file(file: File, request: Request, options: ReadOptions) -> LocalTable | ExaminedTable:
    """The first bytes tell the format, since extensions mislead and standard input has none."""
    if file.magic.startswith(b"PAR1") and not file.magic.decode("latin-1").isprintable():
        return cast(LocalTable, retyped(open_parquet(file, request), request, options))
    if file.magic.startswith(WORKBOOK_MAGIC):
        from gramfit.data.files.sheets.workbook import open_workbook

        # Cells that hold numbers are spelt with this mark, so it must be known beforehand.
        if options.decimal is None and any(r.mark == "," for r in request.fitted.values()):
            options = replace(options, decimal=",")
        return examine_table(open_workbook(file, request, options), request, options)
    return examine_table(open_text(file, request, options), request, options)
