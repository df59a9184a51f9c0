"""A table that watches its own first whole pass."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from gramfit.core.tables import Batch, Table
from gramfit.data.options import ReadOptions
from gramfit.data.screening.refusals import refuse_codes, refuse_totals
from gramfit.data.screening.rereading import FitInputs, Rereader
from gramfit.data.screening.summary import FileSummary
from gramfit.data.table import LocalTable


def screened(
    table: Table, inputs: FitInputs, options: ReadOptions, groups: Sequence[str] = ()
) -> Table:
    """The same table. If it is from files, reading it refuses their totals and codes."""
    if not isinstance(table, LocalTable) or not table.from_files:
        return table
    numeric = [name for name in inputs.fit_columns if table.schema[name].is_numeric()]
    passed = False

    @np.errstate(all="ignore")
    def check(file: int, summary: FileSummary) -> None:
        rereader = Rereader(table.of_file(file) if table.of_file else table, inputs, groups)
        if options.codes != "keep":
            refuse_codes(rereader, dict(zip(numeric, summary.extents, strict=False)))
        if options.totals != "keep":
            refuse_totals(rereader, summary)

    def read_and_check(names: Sequence[str]) -> Generator[Batch]:
        nonlocal passed
        file, summary = 0, FileSummary()
        with closing(table.read(names)) as batches:
            for batch in batches:
                if batch.file != file:
                    check(file, summary)
                    file, summary = batch.file, FileSummary()
                summary = summary.after([batch.frame[name] for name in numeric], batch.last_label)
                yield batch
        check(file, summary)
        passed = True

    def read(names: Sequence[str]) -> Generator[Batch]:
        if passed or not set(numeric) <= set(names):
            return table.read(names)
        return read_and_check(names)

    return replace(table, read=read)
