"""Typed tables from files of untyped cells, which text files and workbooks both are."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from gramfit.core.tables import Batch, fold, frame_of
from gramfit.data.columns import Request, choose, distinct
from gramfit.data.files.conversion import as_written, convert
from gramfit.data.files.evidence import Evidence, examine, examine_column
from gramfit.data.files.header import Header
from gramfit.data.files.kinds import TEXT, Habits, decide, demand_on, is_settled
from gramfit.data.files.numerals import OTHER_MARK
from gramfit.data.options import ReadOptions
from gramfit.data.table import LocalTable


class Piece(NamedTuple):
    """Neighbouring rows of a file, without the blank ones."""

    columns: Mapping[int, pl.Series]  # by position; text, unless the type asked for fitted
    height: int
    locate: Callable[[int], str]
    last_label: str = ""  # the first cell of the last row of values, whichever columns are read


class Cells(NamedTuple):
    """A text file or a sheet whose header has been found."""

    place: str
    header: Header
    habits: Habits
    pieces: Callable[[Mapping[int, pl.DataType]], Generator[Piece]]  # one at least
    single: bool  # known to be one piece
    notes: Callable[[], tuple[str, ...]] = tuple  # on the whole table; complete after a full pass


class Survey(NamedTuple):
    """The requested columns of a file, and what they were seen to hold."""

    cells: Cells
    positions: Mapping[str, int]
    evidence: Mapping[str, Evidence]  # none for the columns that are text regardless
    lookalikes: Counter[str]  # how many of the names fold to each
    options: ReadOptions


def survey(cells: Cells, request: Request, options: ReadOptions) -> Survey:
    """Examine the first piece, and read on in the columns that a later cell could change."""
    labels = cells.header.named()
    places = list(labels)
    chosen = choose(list(labels.values()), request, cells.place)
    positions = {name: places[at] for name, at in chosen.items()}
    habits = cells.habits._replace(mark=options.decimal or cells.habits.mark)

    demands = {name: demand_on(name, request) for name in positions}
    year_first = any(reading.order == "ymd" for reading in request.fitted.values())
    examining = replace(options, date_order="ymd") if year_first else options

    def look(names: Sequence[str], first_only: bool) -> dict[str, Evidence]:
        found: dict[str, Evidence] = {name: Counter() for name in names}
        if not names:
            return found
        with closing(cells.pieces({positions[name]: pl.String() for name in names})) as pieces:
            for piece in pieces:
                columns = [piece.columns[positions[name]] for name in names]
                for name, counts in zip(names, examine(columns, examining), strict=True):
                    if demands[name].loose:
                        counts = examine_column(piece.columns[positions[name]], options, loose=True)
                    found[name].update(counts)
                if not cells.single and (first_only or not unsettled(found)):
                    for counts in found.values():
                        counts["unseen"] = 1
                    break
        return found

    def unsettled(found: Mapping[str, Evidence]) -> list[str]:
        return [n for n in found if not is_settled(found[n], habits, demands[n])]

    typed = [
        name
        for name, position in positions.items()
        if name not in request.text
        and (name in request.names or not cells.header.is_index(position))
    ]
    evidence = look(typed, first_only=True)
    if not cells.single:
        evidence |= look(unsettled(evidence), first_only=False)
    marks = [mark for mark in OTHER_MARK if any(found[mark] for found in evidence.values())]
    if cells.habits.mark is None and len(marks) == 1 and not request.fitted:
        cells = cells._replace(habits=cells.habits._replace(mark=marks[0]))  # 9.30 is no time here
    return Survey(cells, positions, evidence, Counter(map(fold, positions)), options)


def pool(surveys: Sequence[Survey]) -> dict[str, Evidence]:
    """The evidence of all the files, so that a column is of one kind in all."""
    pooled: dict[str, Evidence] = {}
    for each in surveys:
        for name, found in each.evidence.items():
            pooled.setdefault(_key(name, each), Counter()).update(found)
    return pooled


def _key(name: str, surveyed: Survey) -> str:
    """What a column is known by in all the files, which may differ in spaces and case."""
    return name if surveyed.lookalikes[fold(name)] > 1 else fold(name)


def cell_table(surveyed: Survey, pooled: Mapping[str, Evidence], request: Request) -> LocalTable:
    """The table of one surveyed file."""
    cells, positions, evidence, _, options = surveyed
    kinds = dict.fromkeys(positions, TEXT)
    for name, found in evidence.items():
        kinds[name] = decide(
            found, pooled[_key(name, surveyed)], cells.habits, options, demand_on(name, request)
        )

    def batches(
        names: Sequence[str], types: Mapping[int, pl.DataType]
    ) -> Iterator[tuple[Batch, Piece]]:
        start = 0
        with closing(cells.pieces(types)) as pieces:
            for piece in pieces:
                columns = [values(piece, name) for name in names]
                frame = frame_of(columns, piece.height)
                yield Batch(frame, start, piece.locate, last_label=piece.last_label), piece
                start += piece.height

    def values(piece: Piece, name: str) -> pl.Series:
        column = piece.columns[positions[name]].alias(name)
        if column.dtype != pl.String:
            return column
        return convert(column, kinds[name], options.na_values, piece.locate)

    def read(names: Sequence[str]) -> Generator[Batch]:
        types = {positions[n]: kinds[n].dtype if kinds[n].tidy else pl.String() for n in names}
        return (batch for batch, _ in batches(names, types))

    def copy(names: Sequence[str]) -> Iterator[tuple[Batch, pl.DataFrame]]:
        labels = distinct(cells.header.labels)
        for batch, piece in batches(names, dict.fromkeys(range(len(labels)), pl.String())):
            columns = (as_written(piece.columns[at]) for at in range(len(labels)))
            yield batch, pl.DataFrame(dict(zip(labels, columns, strict=True)))

    marked = (name for name, found in evidence.items() if found[","] or found["doubt,"])
    marks = (kinds[name].reading.mark for name in marked)
    return LocalTable(
        {name: kind.dtype for name, kind in kinds.items()},
        read,
        copy,
        index=tuple(name for name, at in positions.items() if cells.header.is_index(at)),
        remarks=tuple(
            (name, f"{name!r} {kind.note}.") for name, kind in kinds.items() if kind.note
        ),
        separator=cells.habits.separator or ",",
        decimal=options.decimal or cells.habits.mark or next(marks, None) or ".",
        readings={name: k.reading for name, k in kinds.items() if k.reading.kind != "text"},
        table_notes=cells.notes,
    )
