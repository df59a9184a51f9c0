"""The passes over a file that find out what its columns hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from gramfit.core.tables import fold
from gramfit.data.columns import Request, choose
from gramfit.data.files.cells.column_types import column_request, is_settled
from gramfit.data.files.cells.counts import CellCounts, examine, parsed_numbers
from gramfit.data.files.cells.numerals import OTHER_MARK
from gramfit.data.files.raw import KeptBatches, RawTable
from gramfit.data.options import ReadOptions


class ExaminedTable(NamedTuple):
    """The requested columns of a file, and what they were seen to hold."""

    table: RawTable
    positions: Mapping[str, int]
    counts: Mapping[str, CellCounts]  # none for the columns that are text regardless
    keys: Mapping[str, str]  # each column's name in all the files, whatever its spaces and case


def examine_table(
    table: RawTable, request: Request, options: ReadOptions, room: int
) -> ExaminedTable:
    """Examine the first batch, and read on in the columns that a later cell could change.

    Up to `room` bytes of what is parsed meanwhile are kept for the table's later passes.
    """
    labels = table.header.named()
    places = list(labels)
    chosen = choose(list(labels.values()), request, table.place)
    positions = {name: places[at] for name, at in chosen.items()}
    judged = [
        name
        for name, position in positions.items()
        if name not in request.text
        and (name in request.names or not table.header.is_index(position))
    ]
    kept = KeptBatches(table, room)
    examiner = _Examiner(table, kept, positions, request, options)
    counts = examiner.counts(judged, first_only=True)
    if not table.single:
        counts |= examiner.counts(examiner.unsettled(counts), first_only=False)

    dialect = table.dialect
    if dialect.mark is None and not request.fitted:
        # 9.30 may be a time of day, but not in a column that is fitted.
        marks = [mark for mark in OTHER_MARK if any(each.marks[mark] for each in counts.values())]
        dialect = dialect._replace(mark=marks[0]) if len(marks) == 1 else dialect
    lookalikes = Counter(map(fold, positions))
    keys = {name: name if lookalikes[fold(name)] > 1 else fold(name) for name in counts}
    table = table._replace(dialect=dialect, batches=kept.read)
    return ExaminedTable(table, positions, counts, keys)


class _Examiner(NamedTuple):
    table: RawTable
    kept: KeptBatches
    positions: Mapping[str, int]
    request: Request
    options: ReadOptions

    def counts(self, names: Sequence[str], first_only: bool) -> dict[str, CellCounts]:
        """The counts of these columns in the first batch, or until they are all settled."""
        found: dict[str, CellCounts] = {}
        if not names:
            return found
        # The first batch is kept for the fit, so it has all the columns.
        types: dict[int, pl.DataType] = dict.fromkeys(
            self.positions.values() if first_only else (), pl.String()
        )
        types |= {self.positions[name]: self._type_to_try(name) for name in names}
        with closing(self.kept.read(types, keep=True)) as batches:
            for raw in batches:
                seen = {name: self._of_column(name, raw.columns) for name in names}
                found = {name: found[name].merge(seen[name]) for name in names} if found else seen
                if not self.table.single and (first_only or not self.unsettled(found)):
                    return {name: found[name]._replace(partial=True) for name in names}
        return found

    def unsettled(self, counts: Mapping[str, CellCounts]) -> list[str]:
        dialect = self.table.dialect
        dialect = dialect._replace(mark=self.options.decimal or dialect.mark)
        return [
            name
            for name, found in counts.items()
            if not is_settled(found, dialect, column_request(name, self.request))
        ]

    def _type_to_try(self, name: str) -> pl.DataType:
        """Most columns are bare numbers. That Polars can parse them says all there is to know."""
        dtype = self.table.likely.get(self.positions[name], pl.String())
        asked, options = column_request(name, self.request), self.options
        needs_text = (
            options.na_values is not None
            or options.decimal not in (None, self.table.dialect.parsed_mark)
            or asked.loose
            or (asked.factor and dtype.is_float())
        )
        return pl.String() if needs_text else dtype

    def _of_column(self, name: str, columns: Mapping[int, pl.Series]) -> CellCounts:
        column, options = columns[self.positions[name]], self.options
        if column.dtype != pl.String:
            return parsed_numbers(column, self.table.dialect.parsed_mark)
        if any(reading.order == "ymd" for reading in self.request.fitted.values()):
            options = replace(options, date_order="ymd")
        return examine(column, options, column_request(name, self.request).loose)
