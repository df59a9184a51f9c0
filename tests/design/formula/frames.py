"""A table over a Polars frame, and a design's rows as a plain matrix."""

import functools
import pickle

import numpy as np
import polars as pl

from gramfit.core.documents import reporting_damage
from gramfit.core.tables import Batch
from gramfit.design.formula import learn, parse
from gramfit.design.formula.saved import from_json

BASE = pl.DataFrame({"x": [1, 2, 3, 4, 5], "y": [3, 2, 6, 5, 9], "z": [1, 0, 0, 1, 1]})


class FrameTable:
    notes = ()
    readings = {}

    def __init__(self, frame, size=None, index=(), log=None):
        self.frame, self.size, self.index = pl.DataFrame(frame), size, index
        self.schema = self.frame.schema
        self.log = [] if log is None else log  # the start of each batch that was read

    def select(self, columns):
        return FrameTable(self.frame[list(columns)], self.size, self.index, self.log)

    def batches(self):
        size = self.size or self.frame.height or 1
        for start in range(0, self.frame.height or 1, size):
            self.log.append(start)
            yield batch(self.frame.slice(start, size), start)

    def reduce(self, summarise, merge):
        summarise, merge = copied((summarise, merge))
        return functools.reduce(merge, (copied(summarise(each)) for each in self.batches()))


def copied(value):
    return pickle.loads(pickle.dumps(value))  # noqa: S301


def batch(frame, start=0):
    return Batch(pl.DataFrame(frame), start, lambda row: f"row {start + row}")


def design_of(text, frame=BASE, where=None, size=None, **options):
    return learn(parse(text, where), FrameTable(frame, size), **options)


def encoded(text, frame=BASE, **options):
    return design_of(text, frame, **options).encode(batch(frame))


def load(data):
    with reporting_damage("The design"):
        return from_json(data)


def matrix(rows):
    """The predictors, after checking the layout that the kernels rely on."""
    full = np.zeros((rows.size, rows.width))
    at = range(rows.width) if rows.sparse is None else rows.dense_at
    for j, column in zip(at, rows.dense, strict=True):
        assert column.shape == (rows.size,)
        full[:, j] = column
    if rows.sparse is not None:
        starts, columns, values = rows.sparse
        assert columns.dtype == np.int32 and starts[0] == 0 and starts[-1] == len(columns)
        row = np.repeat(np.arange(rows.size), np.diff(starts))
        assert (np.diff(row * rows.width + columns) > 0).all()
        assert not np.isin(columns, at).any()
        full[row, columns] = values
    return full


def columns_of(text, frame=BASE, **options):
    """{name: values} of the predictors."""
    design = design_of(text, frame, **options)
    values = matrix(design.encode(batch(frame)).rows)
    return dict(zip(design.names, values.T.tolist(), strict=True))


def coefficients(design, frame):
    """Least squares, with NaN for each column that depends on earlier ones."""
    rows = design.encode(batch(frame)).rows
    root = np.ones(rows.size) if rows.weights is None else np.sqrt(rows.weights)
    X = np.column_stack([np.ones((rows.size, int(design.intercept))), matrix(rows)]) * root[:, None]
    norms = np.linalg.norm(X, axis=0)
    X, kept = X / np.where(norms, norms, 1), []
    for j in range(X.shape[1]):
        if np.linalg.matrix_rank(X[:, [*kept, j]], tol=1e-9) > len(kept):
            kept.append(j)
    found = np.full(X.shape[1], np.nan)
    found[kept] = np.linalg.lstsq(X[:, kept], rows.y * root)[0] / norms[kept]
    return found
