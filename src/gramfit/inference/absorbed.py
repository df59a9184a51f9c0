"""What a model keeps of its absorbed effects, and their value on new rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gramfit.core.errors import GramfitError
from gramfit.core.rows import Part

if TYPE_CHECKING:
    import polars as pl

FEW_LEVELS = 1000  # outside the largest factor: their equations can be held as a dense matrix
TOO_MANY_LEVELS = (
    "the absorbed effects' leverage is found only for one factor, or where the factors besides the "
    f"largest have {FEW_LEVELS:,} levels at most, of which each level of the largest meets few"
)
_UNSETTLED = 1e-9  # a sum of `null` values, which are about 1, that is more than rounding


class Effects(NamedTuple):
    """Those of one factor."""

    columns: tuple[str, ...]
    keys: tuple[pl.Series, ...]  # for each column, its value at each level; see `core.labels`
    estimates: np.ndarray
    # Values that add up to zero over a row's levels just if the data settles that row's effects.
    null: np.ndarray | None  # None where it settles every combination

    @property
    def label(self) -> str:
        return "^".join(self.columns)


class Absorbed(NamedTuple):
    factors: tuple[Effects, ...]
    parameters: int  # the free effects, the constant among them
    nested: int  # those of them that clustered errors don't count
    singletons: int
    total_norm: float  # √TSS of the response as it came, about its mean

    @property
    def levels(self) -> dict[str, int]:
        """Each factor's label, and its number of levels."""
        return {factor.label: len(factor.estimates) for factor in self.factors}

    @property
    def text_columns(self) -> tuple[str, ...]:
        """Those that must be read as text, even where new rows look like numbers."""
        pairs = (
            pair for each in self.factors for pair in zip(each.columns, each.keys, strict=True)
        )
        return tuple(name for name, key in pairs if key.dtype.to_python() is str)


def _row_effects(absorbed: Absorbed, keys: Mapping[str, pl.Series]) -> np.ndarray:
    """The sum of each row's effects; NaN for an unseen level, or levels that aren't connected."""
    from gramfit.core.labels import find

    total: Any = 0.0
    null: Any = 0.0
    for factor in absorbed.factors:
        at = find([keys[name] for name in factor.columns], factor.keys)
        total = total + np.where(at < 0, np.nan, factor.estimates[at])
        null = null if factor.null is None else null + factor.null[at]
    return np.where(abs(null) > _UNSETTLED, np.nan, total)


def with_effects(absorbed: Absorbed, part: Part) -> Part:
    """The rows whose effects are known, with those as an offset."""
    if not part.rows.size:
        return part
    effects = _row_effects(absorbed, part.keys)
    if not (known := ~np.isnan(effects)).all():
        part, effects = part.take(np.flatnonzero(known)), effects[known]
    y = None if part.rows.y is None else part.rows.y - effects
    return part._replace(rows=part.rows._replace(y=y, offset=part.rows.plus_offset(effects)))


def effects_table(absorbed: Absorbed | None) -> pl.DataFrame:
    """factor, level and estimate, with each factor's levels in ascending order."""
    import polars as pl

    from gramfit.core.labels import ascending, texts

    if absorbed is None:
        raise GramfitError(
            "This model has no absorbed effects. Name them after a bar: y ~ x | firm."
        )
    tables = (
        pl.DataFrame({"level": texts(factor.keys), "estimate": factor.estimates + 0.0})
        .select(pl.lit(factor.label).alias("factor"), "level", "estimate")
        .gather(ascending(factor.keys))
        for factor in absorbed.factors
    )
    return pl.concat(tables)
