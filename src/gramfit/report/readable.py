"""Polars frames whose explanations are shown whole. Polars itself cuts text short."""

import polars as pl

from gramfit.report.tables import Format, render_table

_POLARS_SHOWS = 30  # characters of a cell, by default
_MOST_ROWS = 60  # of a longer table, only the ends are shown
_END_ROWS = 5


class ReadableFrame(pl.DataFrame):
    """A Polars frame in every way, except that it shows long text in full."""

    def __str__(self) -> str:
        return "\n".join(_shown(self, "text")) if _has_long_text(self) else super().__str__()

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
    table = render_table(_visible(frame).to_dict(as_series=False), format)
    if frame.height <= _MOST_ROWS:
        return [table]
    return [table, f"These are the first and last {_END_ROWS} of {frame.height:,} rows."]
