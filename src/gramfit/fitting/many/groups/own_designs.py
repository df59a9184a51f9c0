"""Groups that each learn the constants of scale, center, poly and splines from their own rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from gramfit.core.dropped import Dropped
from gramfit.core.errors import GramfitError
from gramfit.core.holding import HeldBatch
from gramfit.core.tables import Batch
from gramfit.design.formula import FormulaDesign, with_own_constants
from gramfit.fitting.many.dense_rows import concatenated
from gramfit.fitting.many.groups.pieces import GroupedTable, Piece


class OwnDesigns(NamedTuple):
    pieces: list[Piece]  # all the rows, with their `lows`
    designs: dict[int, FormulaDesign]
    faults: dict[int, str]  # why a group has no design


def own_designs(rows: GroupedTable, design: FormulaDesign, frequency: bool) -> OwnDesigns:
    found = OwnDesigns([], {}, {})
    frames, all_labels = [], []
    for batch, labels in rows.batches(design):
        # The shared design finds the faults in the rows, and tallies them, as for any formula.
        # Only that tally is kept, in a piece without rows.
        piece = rows.piece(design, batch, labels)
        nothing = rows.piece(design, batch._replace(frame=batch.frame.clear()), labels[:0])
        found.pieces.append(nothing._replace(incomplete=piece.incomplete, dropped=piece.dropped))
        frames.append(batch.frame)
        all_labels.append(labels)
    whole = Batch(pl.concat(frames), 0, str)
    design = replace(design, exact=bool(len(design.rounded_columns)))
    pieces = []
    for group, at, some in rows_of_each(whole, np.concatenate(all_labels)):
        some = HeldBatch(some.frame, 0, "its row {}".format)  # so that its rows are chosen once
        try:
            learned = with_own_constants(design, some, frequency)
            pieces.append(rows.piece(learned, some, np.full(len(at), group)))
            found.designs[group] = learned
        except GramfitError as fault:
            found.faults[group] = str(fault).splitlines()[0]
    if pieces:
        found.pieces.append(_joined(pieces))
    return found


def _joined(pieces: list[Piece]) -> Piece:
    """Their rows, without their tallies."""
    dense = concatenated([piece.dense for piece in pieces])
    labels = np.concatenate([piece.labels for piece in pieces])
    keys = {name: pl.concat(piece.keys[name] for piece in pieces) for name in pieces[0].keys}
    return Piece(dense, labels, keys, labels[:0], Dropped())


def rows_of_each(batch: Batch, labels: np.ndarray) -> Iterator[tuple[int, np.ndarray, Batch]]:
    """Each group that has rows here, their places in the batch, and a batch of those alone."""
    order = np.argsort(labels, kind="stable")
    frame, edges = batch.frame[order], np.flatnonzero(np.diff(labels[order], prepend=-1))
    for start, stop in pairwise([*edges.tolist(), len(order)]):
        at = order[start:stop]
        yield int(labels[at[0]]), at, Batch(frame[start:stop], 0, partial(_locate, batch, at))


def _locate(batch: Batch, places: np.ndarray, row: int) -> str:
    return batch.locate(int(places[row]))
