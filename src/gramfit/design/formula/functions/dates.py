"""date(): dates that are written as 20200131 or 202001, in numbers or in text."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gramfit.core.times import is_time
from gramfit.design.formula.functions.base import Call, Kind, Transform


class AsDate(Transform):
    takes = ("anything",)
    reads_as = "date"

    def kind(self, call: Call, arguments: Sequence[Kind]) -> Kind:
        return "date"

    def apply(self, call: Call, *values: np.ndarray | pl.Series) -> pl.Series:
        given = values[0]
        if isinstance(given, np.ndarray):
            given = pl.Series(np.atleast_1d(given), nan_to_null=True)
        dates = compact_dates(given)
        if dates.null_count() > given.null_count():
            value = str(given.filter(dates.is_null()).drop_nulls()[0]).removesuffix(".0")
            raise call.node.error(
                f"{call.node.label} takes days such as 20200131 and months such as 202001, but "
                f"one value is {value[:40]!r}. Correct it or make it missing; in a file, lines= "
                "(--lines) chooses the rows to read."
            )
        return dates


def compact_dates(column: pl.Series) -> pl.Series:
    """Null where a value is no date. A month is its first day, and text may have ISO's hyphens."""
    if is_time(column.dtype):
        return column
    text = column.alias("").cast(pl.String).str.strip_chars()
    parts = r"^([12][0-9]{3})-?([0-9]{2})(?:-?([0-9]{2}))?(?:\.0)?$"
    year, month, day = text.str.extract_groups(parts).struct.unnest()
    return (year + month + day.fill_null("01")).str.to_date("%Y%m%d", strict=False).alias("")
