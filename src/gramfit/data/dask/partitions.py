"""Passes over Dask's partitions: each is summarised where it lies, and merged in a tree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
from dask.delayed import Delayed, delayed
from dask.sizeof import sizeof

from gramfit.core.errors import GramfitError
from gramfit.core.rows import check_length, composed

B = TypeVar("B")
T = TypeVar("T")

# The same rows of each input, by its name, and the number of rows before them.
Reader = Callable[[Mapping[str, Any], int], T]

_FAN_IN = 4
_FIRST_FETCH = 4  # partitions, while their size is unknown
_FETCH_BYTES = 512 << 20


class Blocks(NamedTuple):
    """One input, as blocks of whole rows. An input in this process's memory is one plain block."""

    values: Sequence[Any]
    sizes: Sequence[int] | None  # None until the rows are counted


class _Outcome(NamedTuple):
    """Errors travel as values, so that the earliest row's is raised, whichever is met first."""

    sizes: list[list[int]]  # for each partition, the rows of each input
    value: Any = None
    error: Exception | None = None


class _Uncounted:
    """Stands for a row number that isn't known yet. Any use of it is an error."""


class Partitions:
    """Inputs of equal length, however each is cut. It remembers the sizes that a pass finds."""

    def __init__(self, inputs: Mapping[str, Blocks]) -> None:
        self._inputs = dict(inputs)

    def reduce(self, read: Reader[B], summarise: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        """Few summaries need row numbers, so the pass that counts the rows also tries without."""
        task = partial(composed, read, summarise)
        if not self._are_counted() and self._may_line_up():
            pieces = self._side_by_side()
            outcome = _run(task, merge, pieces, [_Uncounted()] * len(pieces))
            for at, (name, each) in enumerate(self._inputs.items()):
                self._inputs[name] = each._replace(sizes=[sizes[at] for sizes in outcome.sizes])
            if outcome.error is None:
                return outcome.value
        pieces, edges = self._aligned()
        outcome = _run(task, merge, pieces, edges[:-1])
        for sizes, (start, stop) in zip(outcome.sizes, pairwise(edges), strict=True):
            for size in sizes:
                _require_size(size, stop - start)
        if outcome.error is not None:
            raise outcome.error
        return outcome.value

    def fetch(self, read: Reader[B]) -> Iterator[B]:
        """Bring the rows here, many partitions at a time, since they may share their work."""
        pieces = self._side_by_side() if len(self._inputs) == 1 else self._aligned()[0]
        start, count, largest = 0, _FIRST_FETCH, 1
        while pieces:
            some, pieces = pieces[:count], pieces[count:]
            for blocks in dask.compute(*map(delayed(dict), some)):
                yield read(blocks, start)
                start += _height(next(iter(blocks.values())))
                largest = max(largest, sizeof(blocks))
            count = max(1, _FETCH_BYTES // largest)

    def _are_counted(self) -> bool:
        return all(each.sizes is not None for each in self._inputs.values())

    def _may_line_up(self) -> bool:
        return len({len(each.values) for each in self._inputs.values()}) == 1

    def _side_by_side(self) -> list[dict[str, Any]]:
        rows = zip(*(map(_in_graph, each.values) for each in self._inputs.values()), strict=True)
        return [dict(zip(self._inputs, blocks, strict=True)) for blocks in rows]

    def _count(self) -> None:
        unknown = {name: each for name, each in self._inputs.items() if each.sizes is None}
        heights = ([delayed(_height)(block) for block in each.values] for each in unknown.values())
        for name, sizes in zip(unknown, dask.compute(*heights), strict=True):
            self._inputs[name] = unknown[name]._replace(sizes=sizes)

    def _aligned(self) -> tuple[list[dict[str, Any]], list[int]]:
        """The inputs, cut wherever any of them is, and the row numbers at the cuts."""
        self._count()
        own = {name: [0, *accumulate(each.sizes or ())] for name, each in self._inputs.items()}
        total = next(iter(own.values()))[-1]
        for name, ends in own.items():
            check_length(ends[-1], name, total)
        edges = sorted(set().union(*own.values())) if total else [0, 0]
        cuts = {name: _cut(each.values, own[name], edges) for name, each in self._inputs.items()}
        return [{name: cuts[name][i] for name in cuts} for i in range(len(edges) - 1)], edges


def _cut(blocks: Sequence[Any], ends: list[int], edges: list[int]) -> list[Delayed]:
    """The rows between each two edges, which lie within one block."""
    pieces, holders = [], np.searchsorted(ends[:-1], edges[:-1], side="right") - 1
    for at, (start, stop) in zip(holders, pairwise(edges), strict=True):
        block, size = blocks[at], ends[at + 1] - ends[at]
        if stop - start < size:
            take = delayed(_rows) if isinstance(block, Delayed) else _rows
            block = take(block, size, start - ends[at], stop - ends[at])
        pieces.append(_in_graph(block))
    return pieces


def _in_graph(value: Any) -> Delayed:
    return value if isinstance(value, Delayed) else delayed(value, traverse=False)


def _rows(block: Any, size: int, start: int, stop: int) -> Any:
    _require_size(_height(block), size)
    if isinstance(block, dict):
        return {name: _rows(column, size, start, stop) for name, column in block.items()}
    block = block.tocsr() if hasattr(block, "tocsr") else block
    return getattr(block, "iloc", block)[start:stop]


def _height(block: Any) -> int:
    if isinstance(block, dict):
        return _height(next(iter(block.values())))
    return block.shape[0] if hasattr(block, "shape") else len(block)


def _require_size(found: int, expected: int) -> None:
    if found != expected:
        raise GramfitError(
            f"A Dask partition has {found:,} rows, where its declared size or an earlier pass had "
            f"{expected:,}. Correct its chunks, or persist() data that changes between passes."
        )


def _run(
    summarise: Reader[T], merge: Callable[[T, T], T], pieces: list[Any], starts: Sequence[Any]
) -> _Outcome:
    # As nodes of the graph, the functions reach each worker once, and not with every task.
    first, then = _in_graph(partial(summarise)), _in_graph(partial(merge))
    level = [delayed(_summarise)(first, *each) for each in zip(pieces, starts, strict=True)]
    while len(level) > 1:
        groups = (level[at : at + _FAN_IN] for at in range(0, len(level), _FAN_IN))
        level = [delayed(_merge)(then, *group) if group[1:] else group[0] for group in groups]
    return level[0].compute()


def _summarise(summarise: Reader[Any], blocks: Mapping[str, Any], start: Any) -> _Outcome:
    sizes = [[_height(block) for block in blocks.values()]]
    # Whatever goes wrong without row numbers is tried again with them.
    expected = Exception if isinstance(start, _Uncounted) else GramfitError
    try:
        return _Outcome(sizes, summarise(blocks, start))
    except expected as error:
        return _Outcome(sizes, error=error if expected is GramfitError else GramfitError())


def _merge(merge: Callable[[Any, Any], Any], *outcomes: _Outcome) -> _Outcome:
    sizes = [size for outcome in outcomes for size in outcome.sizes]
    total = outcomes[0].value
    try:
        for at, outcome in enumerate(outcomes):
            if outcome.error is not None:
                return _Outcome(sizes, error=outcome.error)
            total = merge(total, outcome.value) if at else total
    except GramfitError as error:
        return _Outcome(sizes, error=error)
    return _Outcome(sizes, total)
