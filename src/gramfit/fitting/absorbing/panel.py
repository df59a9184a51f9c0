"""All that the factors alone decide: the rows that stay, and the effects' equations and rank."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.rows import LONG_TO_COMPUTE, Part, Source, Stream, by_column
from gramfit.design.base import Design
from gramfit.estimators.problem import Problem
from gramfit.fitting.absorbing import rank
from gramfit.fitting.absorbing.cells import Cells, only_levels, surviving_levels
from gramfit.fitting.absorbing.reading import Reader
from gramfit.fitting.absorbing.system import System, forming_work, system_of
from gramfit.inference.absorbed import FEW_LEVELS
from gramfit.linalg.moments import Moments, centred

_EXACT_RANK_WORK = 5e7  # products


class Panel(NamedTuple):
    reader: Reader
    keys: list[list[pl.Series]]  # for each factor, and each of its columns, a value for each level
    sizes: tuple[int, ...]
    offsets: np.ndarray  # where each factor begins among all the levels
    totals: np.ndarray  # the weight in each of all the levels
    moments: Moments  # of the rows that stay, as they came
    squares: np.ndarray  # their columns' sums of squares about the means, in scaled units
    dropped: Dropped | None
    singletons: int
    weight_ratio: float  # the heaviest cell's over the lightest's
    links: rank.Links
    largest: int
    system: System | None  # None for one factor
    free: np.ndarray  # which levels of the factors besides the largest have an effect of their own
    null: np.ndarray | None  # see `rank.null_vector`

    @property
    def parameters(self) -> int:
        """The number of free effects."""
        return self.sizes[self.largest] + int(self.free.sum())


def read_panel(source: Source[Part], design: Design, frequency: bool) -> Panel:
    """One pass over the rows, and another if there are singletons."""
    reader = Reader(source, design.absorbed)
    first = Problem(Stream(partial(reader.first_pass, frequency)), design)
    moments, cells = first.moments, reader.cells()
    keys, counts = [levels.keys() for levels in reader.levels], _totals(cells, None)
    has_lone_cell = min(each.min() for each in counts) == 1
    if has_lone_cell and not (alive := surviving_levels(cells)).all():
        _require_rows(alive, design)
        masks = np.split(alive, cells.offsets[1:-1])
        numbers = [np.where(mask, mask.cumsum() - 1, -1).astype(np.int32) for mask in masks]
        reader.keep_levels(numbers)
        keys = [[key.filter(mask) for key in own] for own, mask in zip(keys, masks, strict=True)]
        cells = only_levels(cells, numbers)
        counts = _totals(cells, None)
        moments = Problem(Stream(lambda: (part for part, _ in reader.coded())), design).moments
    totals = counts if cells.weights is None else _totals(cells, cells.weights)
    links, largest = rank.links_of(cells), cells.sizes.index(max(cells.sizes))
    system, free, null = None, np.empty(0, bool), rank.null_vector(links, cells.offsets)
    if links:
        system = system_of(cells, largest, counts[largest], totals[largest])
        free = rank.free_levels(links, cells.sizes, largest)
        if len(cells.sizes) > 2 and _is_small(system):
            free, further = rank.further_dependences(system, free)
            if further is not None:
                null = further if null is None else null + further
    return Panel(
        reader=reader,
        keys=keys,
        sizes=cells.sizes,
        offsets=cells.offsets,
        totals=np.concatenate(totals),
        moments=moments,
        squares=centred(moments, True).diagonal(),
        dropped=first.dropped,
        singletons=first.moments.rows - moments.rows,
        weight_ratio=1.0 if cells.weights is None else cells.weights.max() / cells.weights.min(),
        links=links,
        largest=largest,
        system=system,
        free=free,
        null=null,
    )


def _is_small(system: System) -> bool:
    return system.size <= FEW_LEVELS and forming_work(system) <= _EXACT_RANK_WORK


def _totals(cells: Cells, values: np.ndarray | None) -> Sequence[np.ndarray]:
    return by_column(
        partial(cells.totals, values=values),
        range(len(cells.sizes)),
        cells.length >= LONG_TO_COMPUTE,
    )


def _require_rows(alive: np.ndarray, design: Design) -> None:
    if not alive.any():
        factors = " or ".join("^".join(columns) for columns in design.absorbed)
        raise GramfitError(
            f"No rows are left to fit: each is a singleton, alone in its level of {factors} once "
            "the others are dropped, so its effect fits it exactly. Absorb coarser factors."
        )
