"""Arrow IPC files, which Feather files are too, and saved Arrow streams."""

from collections.abc import Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import polars as pl

from gramfit.data.columns import Request, choose
from gramfit.data.files.file import File
from gramfit.data.frames.scans import (
    AS_ONE_FILE,
    height_for_progress,
    slices,
    with_levels,
    without_rows,
)
from gramfit.data.frames.streamed_tables import file_table, reading
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable

_KIND = "Arrow"
_END = b"\xff\xff\xff\xff\0\0\0\0"


def open_arrow(file: File, request: Request, options: ReadOptions) -> LocalTable:
    """A saved stream has no index of its batches, so it is read whole."""
    file = file.on_disk()
    indexed = file.magic.startswith(b"ARROW1")
    with reading(file, _KIND):
        if indexed:
            frame = pl.scan_ipc(file.path, **AS_ONE_FILE)
        else:
            _check_end(file)
            frame = pl.read_ipc_stream(file.path).lazy()
        empty = without_rows(frame.collect_schema())
        height = height_for_progress(file, frame)
    positions = choose(empty.columns, request, file.name)
    coded = [c.name for c in map(empty.to_series, positions.values()) if c.dtype == pl.Categorical]
    levels = _declared_levels(file, coded, indexed) if coded and find_spec("pyarrow") else {}

    def frames(labels: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        rows = max(rows // 4, 1)  # a slice is held twice: as the file has it, and as arrays
        return map(partial(with_levels, levels), slices(frame, empty, labels, rows))

    return file_table(file, _KIND, with_levels(levels, empty), frames, positions, height)


def _check_end(file: File) -> None:
    """Without its end mark, a stream may have lost whole batches."""
    with file.open() as (content, _):
        content.seek(max(file.size - len(_END), 0))
        if content.read() != _END:
            raise file.damaged(_KIND, EOFError("the stream has no end"))


def _declared_levels(file: File, labels: Sequence[str], indexed: bool) -> dict[str, list[Any]]:
    """The order of ordered dictionaries and of pandas' categories, which Polars drops."""
    import pyarrow as pa

    from gramfit.data.frames.arrow_columns import levels_of

    with reading(file, _KIND, pa.ArrowException), pa.OSFile(file.path) as source:
        if indexed:  # a file has one dictionary for all its batches
            reader = pa.ipc.open_file(source)
            batches = [reader.get_batch(at) for at in range(reader.num_record_batches)[-1:]]
        else:
            batches = list(reader := pa.ipc.open_stream(source))
        schema = reader.schema
        declared = (x for x in labels if schema.field(x).type.ordered or schema.pandas_metadata)
        return {label: levels_of(batch[label] for batch in batches) for label in declared}
