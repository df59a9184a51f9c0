"""Polars frames whose explanations are shown whole. Polars itself cuts text short."""

import polars as pl

from gramfit.report.cells import Columns, Value
from gramfit.report.tables import Format, render_table

_POLARS_SHOWS = 30  # characters of a cell, by default
_MOST_ROWS = 60  # of a longer table, only the ends are shown
_END_ROWS = 5
_MOST_COLUMNS = 6  # more leave no room for a note beside them, so it goes below


class ReadableFrame(pl.DataFrame):
    """A Polars frame in every way, except that it shows long text in full."""

    def __str__(self) -> str:
        return "\n\n".join(_shown(self, "text")) if _has_long_text(self) else super().__str__()

    def _repr_html_(self, *, _from_series: bool = False) -> str:
        if _has_long_text(self):
            return "\n".join(_shown(self, "html"))
        return super()._repr_html_(_from_series=_from_series)


def readable(frame: pl.DataFrame) -> pl.DataFrame:
    """The same frame, with nothing copied."""
    frame.__class__ = ReadableFrame
    return frame


def _visible(frame: pl.DataFrame) -> pl.DataFrame:
    if frame.height <= _MOST_ROWS:
        return frame
    return frame.head(_END_ROWS).vstack(frame.tail(_END_ROWS))


def _has_long_text(frame: pl.DataFrame) -> bool:
    texts = (column for column in _visible(frame) if column.dtype == pl.String)
    return any((column.str.len_chars() > _POLARS_SHOWS).any() for column in texts)


def _shown(frame: pl.DataFrame, format: Format) -> list[str]:
    columns = _visible(frame).to_dict(as_series=False)
    wide = frame.width > _MOST_COLUMNS and _has_long_text(frame[:, -1:])
    parts = [render_table(table, format) for table in (_footnoted(columns) if wide else [columns])]
    if frame.height > _MOST_ROWS:
        parts.append(f"These are the first and last {_END_ROWS} of {frame.height:,} rows.")
    return parts


def _footnoted(columns: dict[str, list[Value]]) -> list[Columns]:
    """The table with a mark for each text of its last column, and the table of those texts."""
    name, texts = list(columns.items())[-1]
    marks = {text: f"[{i + 1}]" for i, text in enumerate(dict.fromkeys(filter(None, texts)))}
    marked = columns | {name: [marks.get(text) for text in texts]}
    return [marked, {"": list(marks.values()), name: list(marks)}]
