"""Dask arrays and frames give the one-machine fit, on a real cluster and without one."""

import os
import pickle
import subprocess
import sys
import uuid
from collections import Counter
from itertools import pairwise

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import sparse

import gramfit as gf

N = 600
EDGES = [0, 0, 1, 170, 170, 171, 420, N, N]  # with empty partitions, and some of one row
FORMULA = "y ~ a + log(b) + g"
ROBUST = [
    *({"errors": errors} for errors in ("HC0", "HC1", "HC2", "HC3")),
    {"errors": "HAC", "lags": 7},
]

rng = np.random.default_rng(6)
X = rng.normal(size=(N, 4)) * [1, 10, 0.1, 1] + [0, 1e9, 5, 0]
Y = (X - X.mean(0)) @ [1.5, -0.2, 7, 3] + rng.normal(size=N) * (1 + abs(X[:, 0]))
W = rng.integers(0, 4, N) / 2
KEYS = rng.integers(0, 25, N)
FRAME = pd.DataFrame(
    {"y": Y, "a": X[:, 0], "b": X[:, 2], "w": W, "k": KEYS, "g": rng.choice(list("pqr"), N)}
)
FRAME.loc[500:520, "g"] = "only here"  # and it sorts first, so it is the reference
FRAME.loc[[0, 33, 170], "a"] = np.nan  # two partitions lose their only row


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Two worker processes. The last test to use them kills one."""
    gf.fit(X, Y, W, cluster=KEYS)  # the workers find these kernels compiled
    gf.lm(FORMULA, FRAME, "w")
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False, timeout=120) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client):
        yield client


@pytest.fixture(autouse=True)
def in_this_thread():
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        yield


def chunked(array, edges=EDGES):
    return da.from_array(array, (tuple(np.diff(edges)), *array.shape[1:]))


def unsized(array, edges=EDGES):
    return chunked(array, edges)[chunked(np.ones(len(array), bool), edges)]


def joined(frames, meta=None):
    """A Dask frame whose partitions are these, whatever their types."""
    parts = [dask.delayed(frame, traverse=False) for frame in frames]
    return dd.from_delayed(parts, frames[0][:0] if meta is None else meta, verify_meta=False)


def split(frame, edges=EDGES):
    return joined([frame.iloc[start:stop] for start, stop in pairwise(edges)])


def assert_same(found, expected, errors=1e-14):
    assert found.names == expected.names
    assert (found.n, found.n_dropped) == (expected.n, expected.n_dropped)
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-14)
    np.testing.assert_allclose(found.sigma, expected.sigma, rtol=1e-14)
    np.testing.assert_allclose(found.std_error, expected.std_error, rtol=errors)


FLOAT64_SUMS = 1e-12  # robust errors, checks and learned constants are summed in float64


# On the cluster


@pytest.mark.parametrize("chunks", [(N, 4), (97, 4), (250, 3), (tuple(np.diff(EDGES)), 1)], ids=str)
def test_arrays_equal_the_one_machine_fit_for_any_chunks(on_cluster, chunks):
    found = gf.fit(da.from_array(X, chunks), da.from_array(Y, 211), W)
    assert_same(found, gf.fit(X, Y, W))


@pytest.mark.parametrize("edges", [[0, N], EDGES, range(0, N + 1, 30)], ids=len)
def test_frames_equal_the_one_machine_fit_for_any_partitions(on_cluster, edges):
    found = gf.lm(FORMULA, split(FRAME, edges), "w", where="k != 3")
    assert "g[p]" in found.names
    assert_same(found, gf.lm(FORMULA, FRAME, "w", where="k != 3"))


@pytest.mark.parametrize("options", ROBUST, ids=lambda options: options["errors"])
def test_robust_errors(request, options):
    if options["errors"] in ("HC3", "HAC"):  # the others send the workers nothing that HC3 doesn't
        request.getfixturevalue("on_cluster")
    found = gf.fit(unsized(X), unsized(Y), unsized(W), **options)
    assert_same(found, gf.fit(X, Y, W, **options), FLOAT64_SUMS)
    found = gf.lm(FORMULA, split(FRAME), **options)
    assert_same(found, gf.lm(FORMULA, FRAME, **options), FLOAT64_SUMS)


def test_clusters_span_partitions(on_cluster):
    found = gf.fit(chunked(X), Y, W, cluster=da.from_array(KEYS, 250))
    assert_same(found, gf.fit(X, Y, W, cluster=KEYS), FLOAT64_SUMS)
    found = gf.lm("y ~ a", split(FRAME), cluster="g")
    assert_same(found, gf.lm("y ~ a", FRAME, cluster="g"), FLOAT64_SUMS)


def test_constants_are_learned_from_all_partitions(on_cluster):
    formula = "y ~ poly(scale(b), 2) + center(a) + cut(k, 3)"
    found, expected = gf.lm(formula, split(FRAME)), gf.lm(formula, FRAME)
    assert found.names == expected.names
    np.testing.assert_allclose(found.predict(FRAME), expected.predict(FRAME), atol=FLOAT64_SUMS)
    np.testing.assert_allclose(found.t_value, expected.t_value, atol=1e-10)


def test_a_perfect_fit_is_refined_on_the_workers(on_cluster):
    x = np.arange(N, dtype=float)
    powers = np.column_stack([x**k for k in range(1, 6)])
    model = gf.fit(unsized(powers), unsized(1 + powers.sum(1)))
    assert (model.coef.tolist(), model.sigma) == ([1.0] * 6, 0.0)


@pytest.mark.parametrize("method", ["GradientDescent", "Ridge", "Lasso"])
def test_methods_and_their_folds_ignore_the_partitions(on_cluster, method):
    method = getattr(gf, method)()
    found, expected = (gf.lm(FORMULA, data, method=method) for data in (split(FRAME), FRAME))
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-10)
    found, expected = (gf.fit(x, Y, method=method) for x in (chunked(X), X))
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-10)


def test_a_model_reads_dask_rows(on_cluster):
    for model, here, there in [
        (gf.lm(FORMULA, FRAME), [FRAME], [split(FRAME)]),
        (gf.fit(X, Y), [X, Y], [unsized(X), chunked(Y, [0, 77, N])]),
    ]:
        assert model.score(*there) == pytest.approx(model.score(*here), rel=1e-14)
        statistics = [model.check(*rows)["statistic"] for rows in (there, here)]
        np.testing.assert_allclose(*statistics, rtol=FLOAT64_SUMS)
        assert_same(model.update(*there), model.update(*here))
        np.testing.assert_array_equal(model.predict(there[0]), model.predict(here[0]))
        tables = [model.diagnostics(*rows).to_numpy() for rows in (there, here)]
        np.testing.assert_allclose(*tables, rtol=FLOAT64_SUMS)


def test_update_finds_a_new_level(on_cluster):
    found = gf.lm(FORMULA, split(FRAME[:400], [0, 90, 400]))
    found = found.update(split(FRAME[400:], [0, 50, 200]))
    assert "g[only here]" in found.names
    assert_same(found, gf.lm(FORMULA, FRAME[:400]).update(FRAME[400:]))


def test_the_earliest_fault_is_named_by_its_row_in_the_whole(on_cluster):
    bad = X.copy()
    bad[[431, 300], [0, 2]] = np.nan
    for make in (chunked, unsized):
        with pytest.raises(gf.GramfitError, match="row 300 of column 'x3'"):
            gf.fit(make(bad), make(Y))
    with pytest.raises(gf.GramfitError, match=r"log\(b\).* row 444\b"):
        gf.lm(FORMULA, split(FRAME.assign(b=FRAME.b.mask(FRAME.index == 444, 0))))


def test_no_rows_reach_the_client(on_cluster, monkeypatch):
    received, gather = [], on_cluster.gather

    def recording(*args, **kwargs):
        results = gather(*args, **kwargs)
        received.append(len(pickle.dumps(results)))
        return results

    def bytes_for(rows):
        received.clear()
        numbers = da.random.default_rng(0).normal(size=(rows, 4), chunks=(rows // 4, 2))
        gf.fit(numbers[:, :3], numbers[:, 3], errors="HC3")
        frame = dd.from_dask_array(numbers, columns=list("abcy"))
        gf.lm(
            "y ~ scale(a) + factor(b > 0)",
            frame.assign(k=(frame.c > 0) * 1 + (frame.c > 1) + (frame.c > -1) + (frame.c > 0.5)),
            cluster="k",
        )
        return list(received)

    monkeypatch.setattr(on_cluster, "gather", recording)
    few, many = bytes_for(2_000), bytes_for(200_000)
    assert len(many) == 5  # moments and errors; levels, moments and errors
    assert many == pytest.approx(few, abs=64)
    assert max(many) < 10_000  # one column of one partition has 400,000


def test_a_fit_survives_the_death_of_a_worker(on_cluster, tmp_path):
    def die_once(block, block_id=None):
        if block_id[0] == 12:
            try:
                (tmp_path / "died").touch(exist_ok=False)
            except FileExistsError:
                return block
            os._exit(1)
        return block

    before = set(on_cluster.nthreads())
    doomed = da.from_array(X, (25, 4)).map_blocks(die_once, meta=X[:0])
    assert_same(gf.fit(doomed, Y, W), gf.fit(X, Y, W))
    assert (len(before), len(before - set(on_cluster.nthreads()))) == (2, 1)


# In this process


def test_arguments_of_any_kind_are_paired_by_position():
    expected = gf.fit(X, Y, W, cluster=KEYS)
    labels = pd.Series(KEYS).astype(str)
    for x, y, weights, cluster in [
        (unsized(X), unsized(Y, [0, 5, 9, 9, 100, 200, 300, 400, N]), unsized(W), unsized(KEYS)),
        (unsized(X), list(Y), split(pd.Series(W), [0, 300, N]), list(labels)),
        (X, chunked(Y[:, None]), pd.Series(W), split(labels)),
        (split(pd.DataFrame(X)), split(pd.Series(Y)), W, split(labels.astype("category"))),
        (chunked(X).map_blocks(sparse.csr_array), Y, W, KEYS),
        (sparse.coo_array(X), Y, chunked(W), KEYS),
        (chunked(X)[:, da.ones(4, dtype=bool, chunks=2)], Y, W, KEYS),
    ]:
        assert_same(gf.fit(x, y, weights, cluster=cluster), expected, FLOAT64_SUMS)
    assert_same(gf.fit(chunked(X[:, 0]), Y, 2.0), gf.fit(X[:, 0], Y, 2.0))
    assert_same(gf.fit(chunked(X), Y, chunked(W).max()), gf.fit(X, Y, 1.5))
    assert_same(gf.fit({"u": list(X[:, 0])}, chunked(Y)), gf.fit({"u": X[:, 0]}, Y))


def test_frames_of_numbers_keep_their_names():
    frame = split(FRAME)
    model = gf.fit(frame[["b", "k"]], frame.y)
    assert_same(model, gf.fit(FRAME[["b", "k"]], FRAME.y))
    assert gf.fit(frame.b, frame.y).names == ["(Intercept)", "b"]
    np.testing.assert_array_equal(model.predict(frame[["k", "g", "b"]]), model.predict(FRAME))
    assert model.predict(da.from_array(np.array([5.0, 2.0]))) == model.predict([5.0, 2.0])
    swapped = joined([FRAME[["b", "k"]][:200], FRAME[["k", "b"]][200:]])
    assert_same(gf.fit(swapped, Y), model)


def test_intervals_take_weights_of_unknown_length():
    model = gf.fit(X, Y, W)
    found = model.predict_interval(unsized(X), weights=unsized(W + 1))
    expected = model.predict_interval(X, weights=W + 1)
    np.testing.assert_allclose(found.to_numpy(), expected.to_numpy(), rtol=FLOAT64_SUMS)


COMPUTED = Counter()


def counted(collection):
    """The same collection, and a function for how often each partition has been computed."""
    name = uuid.uuid4().hex

    def count(block):
        COMPUTED[name] += 1
        return block

    apply = getattr(collection, "map_partitions", None) or collection.map_blocks
    return apply(count, meta=collection._meta), lambda: COMPUTED[name] / collection.npartitions


@pytest.mark.parametrize(
    ("passes", "use"),
    [
        (1, lambda frame: gf.lm("y ~ a + log(b)", frame)),
        (2, lambda frame: gf.lm(FORMULA + " + scale(k)", frame)),
        (2, lambda frame: gf.lm("y ~ a", frame, cluster="g")),
        (1, lambda frame: gf.fit(frame[["b", "k"]], frame.y, frame.w)),
        (2, lambda frame: gf.fit(frame[["b", "k"]], Y)),
        (1, lambda frame: gf.lm("y ~ a", frame, method=gf.GradientDescent())),
        (2, lambda frame: gf.lm("y ~ a", frame, method=gf.Lasso())),
        (1, lambda frame: gf.lm(FORMULA, FRAME).predict(frame)),
        (1, lambda frame: gf.fit(FRAME.b, Y).score(frame.b, frame.y)),
    ],
)
def test_a_frame_is_computed_once_for_each_pass(passes, use):
    frame, computed = counted(split(FRAME, range(0, N + 1, 100)))
    use(frame)
    assert computed() == passes


@pytest.mark.parametrize("make", [chunked, unsized])
def test_arrays_that_share_their_work_do_it_once(make):
    both, computed = counted(make(np.column_stack([X, Y]), [0, 100, 350, N]))
    gf.fit(both[:, :4], both[:, 4])
    assert computed() == 1


def test_columns_of_one_shuffle_stay_paired():
    frame = split(FRAME, range(0, N + 1, 100)).shuffle("k", ignore_index=True)
    with dask.config.set(scheduler="threads"):
        assert_same(gf.fit(frame[["b", "k"]], frame.y), gf.fit(FRAME[["b", "k"]], Y))


def test_files_that_dask_reads(tmp_path):
    order = pd.CategoricalDtype(["r", "q", "only here", "p"], ordered=True)
    frame = FRAME.astype({"g": order})
    dd.from_pandas(frame, 5).to_parquet(tmp_path)
    for formula in (FORMULA, "y ~ .", "y ~ 1"):
        expected = gf.lm(formula, frame)
        assert_same(gf.lm(formula, dd.read_parquet(tmp_path)), expected)
        assert len(expected.predict(dd.read_parquet(tmp_path))) == N


@pytest.mark.parametrize("column", ["g", "k"])
def test_categories_that_each_partition_found_for_itself(column):
    frame = split(FRAME, [0, 0, 3, 170, N]).astype({column: "category"})
    formula = f"y ~ {column}"
    assert_same(gf.lm(formula, frame), gf.lm(formula, FRAME.astype({column: "category"})))


def test_partitions_of_other_types_than_declared_lose_nothing():
    parts = [FRAME[:200].copy(), FRAME[200:400].copy(), FRAME[400:590].copy(), FRAME[590:].copy()]
    parts[0] = parts[0].astype({"b": int, "y": np.float32})
    parts[1] = parts[1].astype({"k": float, "b": object, "g": "category"}).iloc[:, ::-1]
    parts[3] = parts[3].assign(g=np.nan, b=None)
    whole = pd.concat(parts).astype({"b": float, "g": str})
    found = gf.lm("y ~ b + g", joined(parts), cluster="k")
    assert_same(found, gf.lm("y ~ b + g", whole, cluster="k"), FLOAT64_SUMS)


def test_objects_are_judged_over_all_partitions():
    days = pd.Series(pd.date_range("2020", periods=N).date)
    codes = pd.Series([*KEYS[:500] % 3, *"xy" * 50], dtype=object)
    numbers = pd.Series([None, *KEYS[1:300].tolist(), *X[300:, 3]], dtype=object)
    frame = FRAME.assign(g=FRAME.g.astype(object), day=days, code=codes, number=numbers)
    formula = "y ~ g + day + factor(code) + number"
    assert_same(gf.lm(formula, split(frame)), gf.lm(formula, frame))
    numbers[450] = "oops"
    frame = split(frame.assign(number=numbers))
    with pytest.raises(gf.GramfitError, match="row 450"):
        gf.lm(formula, frame)
    assert gf.lm("y ~ . - number - code", frame).n == N - 3


@pytest.mark.parametrize(
    ("formula", "later", "message"),
    [
        ("y ~ k", {"k": "7"}, "'k' is Int64 .* row 200 holds '7'"),
        ("y ~ g", {"g": 7}, "'g' is String .* row 200 holds 7"),
        ("y ~ factor(k)", {"k": 2.5}, "'k' is Int64 .* row 200 holds 2.5"),
    ],
)
def test_partitions_that_contradict_each_other_are_refused(formula, later, message):
    with pytest.raises(gf.GramfitError, match=message):
        gf.lm(formula, joined([FRAME[:200], FRAME[200:].assign(**later)]))


@pytest.mark.parametrize("options", [{"errors": "HC1"}, {"cluster": "k"}], ids=str)
def test_robust_errors_where_only_some_partitions_are_sparse(options):
    frame = FRAME.assign(level=np.arange(N) % 80)
    formula = "y ~ a + factor(level)"
    found = gf.lm(formula, split(frame), **options)
    assert_same(found, gf.lm(formula, frame, **options), FLOAT64_SUMS)
    wide = np.eye(80)[frame.level, 1:]
    mixed = chunked(wide).map_blocks(lambda b: sparse.csr_array(b) if len(b) > 200 else b)
    options = {"cluster": KEYS} if "cluster" in options else options
    assert_same(gf.fit(mixed, Y, **options), gf.fit(wide, Y, **options), FLOAT64_SUMS)


def test_refinement_passes_over_partitions_without_complete_rows():
    frame = FRAME.assign(y=3 + 2 * FRAME.k)
    model = gf.lm("y ~ k + a", split(frame))
    assert (model.coef.tolist(), model.sigma) == ([3.0, 2.0, 0.0], 0.0)


def test_a_row_of_leverage_one_is_named():
    frame = FRAME.assign(g=FRAME.g.mask(FRAME.index == 333, "alone"))
    summary = str(gf.lm("y ~ g", split(frame), errors="HC3"))
    assert "row 333 has leverage 1" in " ".join(summary.split())


def with_value(array, row, value):
    changed = array.astype(object if isinstance(value, str) else float)
    changed[row] = value
    return unsized(changed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gf.fit(chunked(X), Y[1:]), "X has 600 rows but y has 599"),
        (lambda: gf.fit(unsized(X), unsized(Y[1:], [*EDGES[:-2], 599, 599])), "but y has 599"),
        (lambda: gf.fit(unsized(X), with_value(Y, 432, "a")), "has 'a' in row 432"),
        (lambda: gf.fit(unsized(X), Y, with_value(W, 432, -1)), "row 432 of weights"),
        (lambda: gf.fit(X, Y, cluster=with_value(KEYS, 432, np.nan)), "row 432 of cluster"),
        (lambda: gf.fit(X, Y).score(unsized(X), with_value(Y, 432, np.inf)), "row 432 of y"),
        (lambda: gf.fit(X, Y).predict(with_value(X, 432, np.inf)), "row 432 of column"),
        (lambda: gf.fit(da.ones((4, 3, 2)), Y), "table of rows and columns"),
        (lambda: gf.fit(chunked(X), chunked(X)), "y must be one column"),
        (lambda: gf.fit(chunked(X)[:0], Y[:0]), "no rows"),
        (lambda: gf.fit(chunked(X).map_blocks(lambda b: b[1:]), Y), "declared size"),
        (lambda: gf.fit(chunked(X).map_blocks(lambda b: b[:, 1:]), Y), "declared to have 4"),
        (lambda: gf.fit(split(FRAME).b, FRAME.y[::-1]), "indexes of X and y differ"),
        (lambda: gf.fit({"b": split(FRAME).b}, Y), "dict of Dask columns"),
        (lambda: gf.lm("y ~ 1", {"y": split(FRAME).y}), "dict of Dask columns"),
        (lambda: gf.lm("y ~ 1", chunked(X)), "named columns"),
        (lambda: gf.lm("y ~ 1", split(FRAME).y), "named columns"),
        (lambda: gf.lm("y ~ c", split(FRAME)), "no column 'c'"),
        (lambda: gf.lm(FORMULA, split(FRAME[:0], [0, 0, 0])), "no rows"),
        (lambda: gf.lm(FORMULA, FRAME[:400]).predict(split(FRAME)), "'only here' at row 500"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(gf.GramfitError, match=message):
        call()


def test_rows_that_change_between_passes_are_refused():
    shrinking = iter(range(N, 0, -1))
    frame = joined([FRAME]).map_partitions(lambda part: part[: next(shrinking)], meta=FRAME[:0])
    with pytest.raises(gf.GramfitError, match="persist"):
        gf.lm(FORMULA, frame)


def test_dask_is_imported_only_for_dask_objects():
    code = (
        "import sys, gramfit as gf; gf.fit([1., 2, 4], [1., 3, 2]);"
        "gf.lm('y ~ x', {'x': [1., 2, 4], 'y': [1., 3, 2]}); sys.exit('dask' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
