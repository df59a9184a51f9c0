"""Stata, SPSS and SAS files. The codes that they declare to be missing come as nulls."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec

import polars as pl

from gramfit.core.errors import listing, missing_extra
from gramfit.core.tables import Reading, frame_of
from gramfit.data.columns import Request, choose
from gramfit.data.files.cells.conversion import without_codes
from gramfit.data.files.file import File
from gramfit.data.frames.scans import streamed
from gramfit.data.frames.streamed_tables import file_table, reading
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable, batch_rows, level_text

Labels = Mapping[float | str, str]  # a column's value labels, by code

_XPT_RECORD = 80  # bytes
_STATA_MISSING = 2147483621  # from here on, a label is that of ., .a, .b and so on


def open_statistical(
    kind: str, suffix: str, file: File, request: Request, options: ReadOptions
) -> LocalTable:
    """A table in which a column is a factor if all its values have labels."""
    if not find_spec("polars_readstat"):
        raise missing_extra("readstat", f"Reading a {kind} file, as {file.name} is,")
    from polars_readstat import ScanReadstat

    file = file.on_disk(suffix)  # the library goes by the extension
    if suffix == ".xpt" and file.size % _XPT_RECORD:  # it has no count of its rows
        raise file.damaged(kind, EOFError("it ends within a record"))
    with reading(file, kind, Exception):  # and raises no class of its own
        scan = ScanReadstat(file.path, missing_string_as_null=True, preserve_order=True)
        frame, empty = scan.df, pl.DataFrame(schema=scan.schema)
        described = scan.metadata_df.select("name", "value_label_codes", "value_label_labels")
    positions = choose(empty.columns, request, file.name)
    names = {empty.columns[at]: name for name, at in positions.items()}
    labelled = {
        column: _labels(codes, texts, empty[column].dtype)
        for column, codes, texts in described.rows()
        if codes and column in names and not _wants_codes(names[column], request)
    }

    def coded(columns: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        for part in streamed(frame, empty, columns, rows):
            cleaned = (
                without_codes(c, options.na_values) if c.name in labelled else c for c in part
            )
            yield frame_of(list(cleaned))

    # As a factor, a column needs all its unlabelled values for levels. Else one is enough to know.
    factors = {column for column in labelled if names[column] in (*request.factors, *request.text)}
    bare: dict[str, set[float | str]] = {column: set() for column in labelled}
    with reading(file, kind, Exception):
        for part in coded(list(labelled), batch_rows(len(labelled))) if labelled else ():
            for column in part:
                if column.name in factors or column.dtype == pl.String or not bare[column.name]:
                    values = column.alias("").drop_nulls().unique()
                    bare[column.name] |= set(values) - labelled[column.name].keys()
    numeric = [c for c in labelled if bare[c] and c not in factors and empty[c].dtype != pl.String]
    levels = {
        column: _levels({code: level_text(code) for code in bare[column]} | dict(labels))
        for column, labels in labelled.items()
        if column not in numeric
    }

    def with_labels(part: pl.DataFrame) -> pl.DataFrame:
        return frame_of([_factor(c, levels[c.name]) if c.name in levels else c for c in part])

    def frames(columns: Sequence[str], rows: int) -> Iterator[pl.DataFrame]:
        return map(with_labels, coded(columns, rows))

    table = file_table(file, kind, with_labels(empty), frames, positions, None, Exception)
    return replace(
        table,
        readings={names[column]: Reading("number") for column in numeric},
        remarks=tuple((names[c], _partly_labelled(names[c], labelled[c])) for c in numeric),
    )


def _wants_codes(name: str, request: Request) -> bool:
    return name in request.numbers or name in request.fitted


def _labels(codes: Sequence[str], texts: Sequence[str], dtype: pl.DataType) -> Labels:
    if dtype == pl.String:
        return dict(zip(codes, texts, strict=True))
    numbers = pl.Series(codes).cast(pl.Float64, strict=False)
    pairs = zip(numbers, texts, strict=True)
    return {code: text for code, text in pairs if code is not None and code < _STATA_MISSING}


def _levels(labels: Labels) -> Labels:
    """In the order of the codes. Two codes with one label stay two levels."""
    counts = Counter(labels.values())
    return {
        code: text if counts[text] == 1 else f"{text} ({level_text(code)})"
        for code, text in sorted(labels.items())
    }


def _factor(column: pl.Series, levels: Labels) -> pl.Series:
    codes = column.alias("").cast(pl.String if column.dtype == pl.String else pl.Float64)
    known = pl.Series(list(levels), dtype=codes.dtype)
    texts = pl.Series(list(levels.values()), dtype=pl.Enum(list(levels.values())))
    return codes.replace_strict(known, texts, return_dtype=texts.dtype).alias(column.name)


def _partly_labelled(name: str, labels: Labels) -> str:
    some = listing((f"{level_text(code)} = {text}" for code, text in sorted(labels.items())), 3)
    return (
        f"{name!r} is read as numbers, since only some values have labels ({some}). "
        "factor() makes it a factor."
    )
