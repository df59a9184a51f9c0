"""Cells that stand for a missing value."""

from collections.abc import Sequence
from typing import TypeVar

import polars as pl

Cells = TypeVar("Cells", pl.Series, pl.Expr)

QUOTED_NA = "NA\ufdd0"  # stands for a quoted "NA", which is text; U+FDD0 is never a character
ERROR_CELL = r"#(?:N/A|[A-Z/0]+[!?])"  # as a spreadsheet shows a formula that failed
MISSING_WORDS = ["", "na", "n/a", "nan", "nat", "null", "none", "?", "#n/a", "<na>", r"\n"]
_FILLER = r"^(\.{1,3}|…|:|\*+|[-–—])$"  # as statistical offices and overflowing fields write gaps


def is_missing(trimmed: pl.Series, na_values: Sequence[str] | None) -> pl.Series:
    """Which cells are missing, in a column that isn't text."""
    trimmed = as_written(trimmed)
    if na_values is None:
        missing = trimmed.str.to_lowercase().is_in(MISSING_WORDS) | trimmed.str.contains(_FILLER)
        return missing.fill_null(True)
    return trimmed.is_in(["", *na_values]).fill_null(True)


def as_written(cells: Cells) -> Cells:
    """Cells without the sign that tells a quoted NA from a missing value."""
    return cells.str.strip_suffix(QUOTED_NA[-1])
