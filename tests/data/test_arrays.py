"""What `fit` takes, what it refuses, and that the form of the input never changes the answer."""

import ctypes
import mmap
import pickle
import sys
import tracemalloc
from functools import reduce

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from oracle import X, Y, Z, digits, exact_fit
from scipy import sparse

import gramfit as gf
from gramfit import kernels
from gramfit.core.rows import MAX_COLUMNS, Rows
from gramfit.linalg.cholesky import factorise
from gramfit.linalg.least_squares import least_squares
from gramfit.linalg.moments import merge, moments_of


def awkward(seed, rows):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, int(rng.integers(1, 7))))
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=rows)
    X = (X + rng.choice([0, 5, 1e6, 1e11], X.shape[1])) * 10.0 ** rng.integers(
        -150, 150, X.shape[1]
    )
    return rng, X, y, rng.lognormal(0, 3, rows) if seed % 2 else None


@pytest.mark.parametrize("seed", range(12))
def test_any_split_and_merge_order_gives_the_exact_fit(seed):
    rng, X, y, w = awkward(seed, 500)
    rows = Rows(500, X.shape[1], (X,), y, w)
    cuts = [0, *np.sort(rng.integers(0, 500, 12)), 499, 500, 500]
    parts = [moments_of(rows.between(a, b)) for a, b in zip(cuts, cuts[1:], strict=False)]
    while len(parts) > 1:
        parts.append(merge(*(parts.pop(rng.integers(len(parts))) for _ in range(2))))
    solution = least_squares(factorise(parts[0], True), None)
    assert parts[0].rows == 500
    assert digits(solution.linear_predictor.coef[0, :-1], exact_fit(X, y, w).coef) >= 14


def test_merging_changes_neither_part():
    parts = [moments_of(Rows(5, 1, (X + shift,), Y)) for shift in (1e9, 2e9)]
    before = pickle.dumps(parts)
    reduce(merge, parts)
    assert pickle.dumps(parts) == before


@pytest.mark.parametrize("seed", range(6))
def test_row_order(seed):
    rng, X, y, w = awkward(seed, 3000)
    order = rng.permutation(3000)
    first, second = gf.fit(X, y, w), gf.fit(X[order], y[order], None if w is None else w[order])
    assert digits(first.coef, second.coef) == 15
    assert digits(first.std_error, second.std_error) >= 14


@pytest.mark.parametrize(("rows", "columns"), [(200_000, 6), (12_000, 330)])
def test_thread_count_changes_no_bit(monkeypatch, rows, columns):
    X, y, _ = gf.simulate(rows, columns)
    found = set()
    for threads in (1, 2, 5):
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(threads))
        model = gf.fit(X + 100, y)
        found.add((model.coef.tobytes(), model.std_error.tobytes(), model.sigma))
    assert len(found) == 1


def unaligned(X):
    record = np.zeros(len(X), [("flag", "i1"), ("x", "f8", X.shape[1])])
    record["x"] = X
    return record["x"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f8"),
    "objects": lambda X: X.astype(object),
    "lists": np.ndarray.tolist,
    "masked": np.ma.masked_invalid,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": lambda X: pl.DataFrame(X, orient="row"),
    "arrow": lambda X: pa.table({f"c{j}": X[:, j] for j in range(3)}),
    "dict": lambda X: {f"c{j}": X[:, j] for j in range(3)},
    **{t: lambda X, t=t: X.astype(t) for t in ("f2", "f4", "g", "i1", "u2", "i4", "u8")},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_and_type_change_no_bit(layout):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 100, (30_011, 3)).astype(float), rng.normal(size=30_011)
    expected, model = gf.fit(X, y), gf.fit(LAYOUTS[layout](X), y)
    assert model.coef.tolist() == expected.coef.tolist()
    assert np.array_equal(model.predict(LAYOUTS[layout](X)), expected.predict(X))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_equals_dense(form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 70)) * (rng.random((400, 70)) < 0.1)
    y, w = rng.normal(size=400), rng.integers(0, 4, 400)
    for options in ({"errors": "HC3"}, {"cluster": np.arange(400) // 3}, {"errors": "HAC"}):
        dense, model = gf.fit(X, y, w, **options), gf.fit(form(X), y, w, **options)
        assert digits(model.coef, dense.coef) == 15
        assert digits(model.std_error, dense.std_error) >= 11
    assert digits(dense.predict(form(X)), dense.predict(X)) >= 14


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_a_read_only_map_is_not_copied(tmp_path, dtype):
    X, y, _ = gf.simulate(400_000, 10)
    np.save(tmp_path / "X.npy", X := X.astype(dtype))
    expected, mapped = gf.fit(X, y).coef, np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    model = gf.fit(mapped, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
    assert model.coef.tolist() == expected.tolist()


def test_names():
    frame = pd.DataFrame({"x": X, "z": Z})
    assert gf.fit(X, Y).names == ["(Intercept)", "x1"]
    assert gf.fit(frame, Y, intercept=False).names == ["x", "z"]
    assert gf.fit(frame["x"], Y)["x"] == 1.5
    with pytest.raises(gf.GramfitError, match="no coefficient 'X'. Did you mean 'x'"):
        gf.fit(frame, Y)["X"]


def test_dates_are_days():
    days = np.datetime64("2024-01-01") + X.astype("timedelta64[D]")
    assert gf.fit(days, Y).coef.tolist() == [0.5 - 1.5 * 19723, 1.5]


def test_a_model_is_immutable_and_holds_no_rows():
    model = gf.fit(*gf.simulate(50_000, 2)[:2])
    coef = model.coef.tolist()
    model.coef[:] = 0
    with pytest.raises(AttributeError):
        model.coef = None
    assert len(saved := pickle.dumps(model)) < 5000
    assert pickle.loads(saved).coef.tolist() == coef


def with_value(array, place, value):
    array = np.array(array, dtype=float if isinstance(value, float) else object)
    array[place] = value
    return array


TABLE = np.column_stack([X, Z])
BACKWARDS = pd.Series(Y).iloc[::-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((with_value(TABLE, (3, 1), np.nan), Y), "missing value .* row 3 of column 'x2'.*`lm`"),
        ((with_value(TABLE, (0, 0), -np.inf), Y), "infinite value in row 0 of column 'x1'"),
        ((with_value(TABLE, (2, 0), None), Y), "missing value .* row 2 of column 'x1'"),
        ((sparse.csr_array(with_value(TABLE, (4, 1), np.inf)), Y), "row 4 of column 'x2'"),
        ((np.ma.masked_equal(X, 2), Y), "missing value .* row 1"),
        ((pl.DataFrame({"a": [1, None, 3, 4, 5]}), Y), "row 1 of column 'a'"),
        ((X, with_value(Y, 4, np.nan)), "row 4 of y"),
        ((X, with_value(Y, 4, np.nan), [1, 1, 1, 1, 0]), "row 4 of y"),
        ((with_value(TABLE, (1, 1), "7"), Y), "numbers, but has '7' in row 1, column 1"),
        ((pd.DataFrame({"x": X, "g": list("abcde")}), Y), "column 'g' of X must hold numbers"),
        ((X + 1j, Y), "complex"),
        (([[1, 2], [3]], [1, 2]), "differ in length"),
        ((X, Y[:4]), "5 rows but y has 4"),
        ((X, Y, [1, 1]), "5 rows but weights has 2"),
        ((X, TABLE), "one column"),
        ((X, None), "y is None"),
        ((np.zeros((5, 2, 2)), Y), "shape"),
        ((np.zeros((0, 2)), []), "no rows"),
        ((np.zeros((0, 2), "f4"), []), "no rows"),
        ((X, Y, np.zeros(5)), "no rows of positive weight"),
        ((X, Y, [1, 1, -2, 1, 1]), "negative, but row 2 of weights is -2"),
        ((X, Y, [1, 1, np.nan, 1, 1]), "row 2 of weights"),
        ((X, Y, np.full(5, 1e200)), "above 1e"),
        ((X, Y, np.full(5, 1e-200)), "Scale them up"),
        ((np.zeros((2, MAX_COLUMNS + 1)), [1, 2]), "limit is 10,000"),
        ((X * 1e-200, Y * 1e200), "beyond the range"),
        ((X * 1e200, Y * 1e-200), "beyond the range"),
        ((pd.Series(X), BACKWARDS), "indexes of X and y differ"),
        ((X, pd.Series(Y), BACKWARDS), "indexes of y and weights differ"),
        ((X, Y, None, True, "ridge"), "method must be"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.fit(*arguments)


def test_the_first_bad_row_is_named_whichever_thread_meets_one():
    X, y, _ = gf.simulate(300_000, 5)
    X[250_000, 0] = X[123_456, 3] = np.nan
    with pytest.raises(gf.GramfitError, match="row 123456 of column 'x4'"):
        gf.fit(X, y)


def fenced(array):
    """A copy that ends where an unreadable page begins."""
    room = array.nbytes + -array.nbytes % mmap.PAGESIZE
    memory = mmap.mmap(-1, room + mmap.PAGESIZE)
    fence = ctypes.c_void_p(np.frombuffer(memory, "u1").ctypes.data + room)
    assert ctypes.CDLL(None).mprotect(fence, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    order = "F" if np.isfortran(array) else "C"
    copy = np.ndarray(array.shape, array.dtype, memory, room - array.nbytes, order=order)
    copy[:] = array
    return copy


ROW_COUNTS = [
    *range(4, 21),
    *(k * kernels.BLOCK_ROWS + d for k in (1, 2) for d in (-1, 0, 1)),
]  # the edges


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("rows", ROW_COUNTS)
def test_the_last_row_is_read_and_nothing_after_it(rows):
    rng = np.random.default_rng(rows)
    X, y, w = rng.normal(size=(rows, 2)), rng.normal(size=rows), rng.lognormal(size=rows)
    leverage = (np.linalg.qr(np.column_stack([np.ones(rows), X]))[0] ** 2).sum(axis=1)
    for table in map(fenced, (X, np.asfortranarray(X))):
        assert digits(gf.fit(table, fenced(y), fenced(w)).coef, exact_fit(X, y, w).coef) >= 14
        model = gf.fit(table, fenced(y))
        assert digits(model.coef, exact_fit(X, y).coef) >= 14
        assert digits(model.diagnostics(table, fenced(y))["leverage"], leverage) >= 12


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_in_the_last_row_is_found(value):
    for rows in ROW_COUNTS:
        for spoiled in range(3):
            columns = 1e9 + np.random.default_rng(rows).random((3, rows))
            columns[spoiled, -1] = value
            with pytest.raises(gf.GramfitError, match=f"row {rows - 1} of"):
                gf.fit(*columns)
