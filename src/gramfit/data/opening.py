"""From whatever the user holds to a table."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import Table
from gramfit.data.columns import Request
from gramfit.data.files.file import File, is_open_file
from gramfit.data.files.folders import Partition, files_in, partition_table, with_partitions
from gramfit.data.files.raw import RawTable
from gramfit.data.files.stacking import stack
from gramfit.data.files.typed import typed_tables
from gramfit.data.formats import open_file
from gramfit.data.frames.in_memory import open_frame
from gramfit.data.frames.retyping import retyped, spelt_columns
from gramfit.data.frames.sequences import Frames, is_frames
from gramfit.data.frames.streamed_tables import open_lazy
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable
from gramfit.data.values import is_dask

NO_OPTIONS = ReadOptions()


def open_table(data: Any, request: Request, options: ReadOptions = NO_OPTIONS) -> Table:
    """Open frames, files or folders. `options` override how a model read its data."""
    given = [name for name, value in vars(options).items() if value is not None]
    if options.na_values is None and request.fitted_na_values is not None:
        options = replace(options, na_values=request.fitted_na_values)
    data = rereadable(data)
    if isinstance(data, list) and is_files(data):
        return _open_files(data, request, options)
    if given:
        raise GramfitError(f"{given[0]} is an option for reading files, but the data is a frame.")
    mixed = request._replace(factors=[*request.factors, *spelt_columns(request)])
    return retyped(_open_frame(data, mixed), request, options)


def rereadable(data: Any) -> Any:
    """The same data in a form that can be opened again, though it be a pipe or an iterator."""
    if isinstance(data, Iterator) and not is_open_file(data) and not hasattr(data, "schema"):
        first = list(itertools.islice(data, 1))
        data = [*first, *data] if first and is_files(first) else itertools.chain(first, data)
    if not is_files(data):
        return Frames(data) if is_frames(data) else data
    sources = _as_list(data)
    if sources.count("-") > 1:
        raise GramfitError("Standard input ('-') can be given only once.")
    return [each if isinstance(each, File) or _is_folder(each) else File(each) for each in sources]


def is_files(data: Any) -> bool:
    """Whether the data is a path or an open file, or a list of those."""
    return all(isinstance(each, str | os.PathLike) or is_open_file(each) for each in _as_list(data))


def _as_list(data: Any) -> Sequence[Any]:
    return data if isinstance(data, list | tuple) else [data]


def _is_folder(source: Any) -> bool:
    is_path = isinstance(source, str | os.PathLike) and source != "-"
    return is_path and os.path.isdir(os.path.expanduser(source))


def _open_frame(data: Any, request: Request) -> Table:
    if isinstance(data, Frames):
        return data.open(request)
    if is_dask(data) and hasattr(data, "dtypes") and data.ndim == 2:
        from gramfit.data.dask.frames import open_dask_frame

        return open_dask_frame(data, request)
    return open_lazy(data, request) if isinstance(data, pl.LazyFrame) else open_frame(data, request)


def _open_files(sources: Sequence[Any], request: Request, options: ReadOptions) -> LocalTable:
    if not sources:
        raise GramfitError("The list of files is empty.")
    files, partitions = zip(*itertools.chain.from_iterable(map(_files_of, sources)), strict=True)
    names = [file.name for file in files]
    from_paths = partition_table(partitions, files, request, options)
    if from_paths:
        request = request._replace(names=[n for n in request.names if n not in from_paths.schema])

    opened = [open_file(file, request, options) for file in files]
    typed = iter(typed_tables([t for t in opened if isinstance(t, RawTable)], request, options))
    tables = [
        next(typed) if isinstance(t, RawTable) else cast(LocalTable, retyped(t, request, options))
        for t in opened
    ]
    if from_paths:
        tables = with_partitions(tables, from_paths)
    return replace(stack(tables, names), from_files=True)


def _files_of(source: Any) -> list[tuple[File, Partition]]:
    if isinstance(source, File):
        return [(source, {})]
    return [(File(path), partition) for path, partition in files_in(source)]
