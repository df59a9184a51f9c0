"""A folder of files as one table, with the columns that hive partitions put in its paths."""

import os
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from gramfit.core.errors import GramfitError
from gramfit.core.tables import Batch, fold, frame_of
from gramfit.data.columns import Request
from gramfit.data.files.cells.column_types import Dialect
from gramfit.data.files.file import File
from gramfit.data.files.layout.header import plain_header
from gramfit.data.files.raw import RawBatch, RawTable, Types
from gramfit.data.files.typed import typed_tables
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable

Partition = Mapping[str, str | None]  # as {"year": "2020"} for the files below year=2020/

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_ASIDE = re.compile(r"(?i)\.(?!\.?$).*|~\$.*|_[^=]*|(readme|licen[cs]e)(\.\w+)?|.*\.(md|crc)")


def is_aside(name: str) -> bool:
    """Whether a file or folder is of those that lie beside data, as _SUCCESS and README do."""
    return bool(_ASIDE.fullmatch(name))


def files_in(folder: str | os.PathLike[str]) -> list[tuple[Path, Partition]]:
    """The files at any depth, by name, with part-2 before part-10."""
    try:
        found = list(_walk(Path(folder).expanduser(), {}))
    except OSError as error:
        raise GramfitError(f"Can't read {error.filename}: {error.strerror}.") from None
    if not found:
        raise GramfitError(f"There are no files of data in the folder {os.fspath(folder)}.")
    return found


def _walk(folder: Path, partition: Partition) -> Iterator[tuple[Path, Partition]]:
    for path in sorted(folder.iterdir(), key=_natural_order):
        if path.name in ("_delta_log", ".hoodie"):
            raise GramfitError(
                f"{folder} is a Delta or Hudi table, whose files also hold deleted rows. "
                "Pass a lazy frame of it, such as polars.scan_delta gives."
            )
        if is_aside(path.name):
            continue
        if not path.is_dir():
            yield path, partition
            continue
        key, equals, value = map(unquote, path.name.partition("="))
        own = {key: None if value == _NO_VALUE else value} if key and equals else {}
        yield from _walk(path, {**partition, **own})


def _natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(30), path.name), path.name


def partition_table(
    partitions: Sequence[Partition], files: Sequence[File], request: Request, options: ReadOptions
) -> LocalTable | None:
    """A row for each file, of the requested columns that all the paths give, typed as cells are."""
    asked = set(map(fold, [*request.names, *request.optional]))
    keys = [key for key in partitions[0] if all(key in each for each in partitions)]
    keys = [key for key in keys if request.takes_all or fold(key) in asked]
    if not keys:
        return None
    cells = {
        at: pl.Series([p[key] for p in partitions], dtype=pl.String) for at, key in enumerate(keys)
    }

    def batches(types: Types) -> Generator[RawBatch]:
        yield RawBatch(cells, len(files), lambda row: f"the path {files[row].name}")

    raw = RawTable(
        files[0], "the paths", plain_header(keys), Dialect(None, "."), batches, single=True
    )
    names = [name for name in request.names if fold(name) in map(fold, keys)]
    options = ReadOptions(na_values=options.na_values, date_order=options.date_order)
    return typed_tables([raw], request._replace(names=names, everything=True), options)[0]


def with_partitions(tables: Sequence[LocalTable], partitions: LocalTable) -> list[LocalTable]:
    """Each file's table, with its own row of the partitions' values in every row."""
    (batch,) = partitions.batches()
    return [_extended(table, partitions, batch.frame[at]) for at, table in enumerate(tables)]


def _extended(table: LocalTable, partitions: LocalTable, row: pl.DataFrame) -> LocalTable:
    def own(names: Sequence[str]) -> list[str]:
        return [name for name in names if name not in row.columns]

    def repeated(name: str, height: int) -> pl.Series:
        return row[name].new_from_index(0, height)

    def extended(batch: Batch, names: Sequence[str]) -> Batch:
        frame, height = batch.frame, batch.frame.height
        columns = [repeated(n, height) if n in row.columns else frame[n] for n in names]
        return batch._replace(frame=frame_of(columns, height))

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        for batch, cells in table.copy(own(names)):
            added = [repeated(n, cells.height) for n in row.columns if n not in cells.columns]
            yield extended(batch, names), cells.hstack(added)

    return replace(
        table,
        schema={**table.schema, **partitions.schema},
        read=lambda names: (extended(batch, names) for batch in table.read(own(names))),
        copy=copy,
        remarks=table.remarks + partitions.remarks,
        readings={**table.readings, **partitions.readings},
    )
