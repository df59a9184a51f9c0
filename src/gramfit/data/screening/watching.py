"""A table that watches its own first whole pass."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from gramfit.core.tables import Batch, Table
from gramfit.data.options import ReadOptions
from gramfit.data.screening.suspect import Suspect, Use
from gramfit.data.screening.tally import Tally
from gramfit.data.screening.verdicts import refuse_codes, refuse_totals
from gramfit.data.table import LocalTable


def screened(table: Table, use: Use, options: ReadOptions, groups: Sequence[str] = ()) -> Table:
    """The same table. If it is from files, reading it refuses their totals and codes."""
    if not isinstance(table, LocalTable) or not table.from_files:
        return table
    numeric = [name for name in use.fit_columns if table.schema[name].is_numeric()]
    passed = False

    @np.errstate(all="ignore")
    def judge(file: int, tally: Tally) -> None:
        suspect = Suspect(table, file, use, groups)
        if options.codes != "keep":
            refuse_codes(suspect, dict(zip(numeric, tally.spreads, strict=False)))
        if options.totals != "keep":
            refuse_totals(suspect, tally)

    def watch(names: Sequence[str]) -> Generator[Batch]:
        nonlocal passed
        file, tally = 0, Tally()
        with closing(table.read(names)) as batches:
            for batch in batches:
                if batch.file != file:
                    judge(file, tally)
                    file, tally = batch.file, Tally()
                tally = tally.after([batch.frame[name] for name in numeric], batch.last_label)
                yield batch
        judge(file, tally)
        passed = True

    def read(names: Sequence[str]) -> Generator[Batch]:
        return table.read(names) if passed or not set(numeric) <= set(names) else watch(names)

    return replace(table, read=read)
