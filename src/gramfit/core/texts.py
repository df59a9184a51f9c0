"""The distinct values in a column of text, and each row's place among them."""

from functools import partial

import numpy as np
import polars as pl

from gramfit.core.numbering import factorize
from gramfit.core.threads import in_order, row_ranges

_SHORT = 1000  # rows, which a dict numbers before Polars has begun
_SAMPLE = 1 << 14  # rows
_LOOKUP_WORK = 100  # a row's, in products


def factorize_text(text: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """As `factorize`, for text or categories without nulls.

    Looking a row up is quicker than learning from it. So the values are taken from a sample, and
    only the rows that have none of those are looked at again.
    """
    if len(text) <= _SHORT:
        numbers: dict[str, int] = {}
        found = [numbers.setdefault(value, len(numbers)) for value in text.to_list()]
        return pl.Series(list(numbers), dtype=pl.String), np.array(found, np.intp)
    text = text.alias("")
    if isinstance(text.dtype, pl.Enum):
        used, places = factorize(text.to_physical())
        return text.dtype.categories.gather(used), places
    is_long = len(text) > _SAMPLE
    return _numbered(text, text.gather_every(len(text) // _SAMPLE + 1) if is_long else text)


def _numbered(text: pl.Series, sample: pl.Series) -> tuple[pl.Series, np.ndarray]:
    values = sample.unique(maintain_order=True).cast(pl.String)
    ranges = row_ranges(len(text), _LOOKUP_WORK)
    first, *others = in_order(partial(_look_up, text, pl.Enum(values)), ranges)
    found = pl.concat([first, *others]) if others else first
    if not found.has_nulls():
        return values, found.to_numpy()
    is_new = found.is_null()
    rest = text.filter(is_new)
    more, their_places = _numbered(rest, rest)
    places = found.fill_null(0).to_numpy().astype(np.intp)
    places[is_new.to_numpy()] = their_places.astype(np.intp) + len(values)
    return pl.concat([values, more]), places


def _look_up(text: pl.Series, known: pl.Enum, span: tuple[int, int]) -> pl.Series:
    return text.slice(span[0], span[1] - span[0]).cast(known, strict=False).to_physical()
