"""`in_order` is `map` on any number of threads, also when tasks fail or nest."""

import threading
import weakref
from itertools import pairwise

import pytest

from gramfit import GramfitError
from gramfit.core.threads import _pool, in_order, row_ranges, thread_count


@pytest.fixture(autouse=True, params=[1, 2, 3, 8])
def threads(request, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", str(request.param))
    return request.param


def test_the_environment_sets_the_number_of_threads(threads, monkeypatch):
    assert thread_count() == threads
    for wrong in ("0", "-1", "many"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", wrong)
        with pytest.raises(GramfitError, match="Set it to 1 or more"):
            thread_count()


@pytest.mark.parametrize("count", [0, 1, 2, 300])
def test_each_task_runs_once_and_results_keep_their_order(count):
    begun = []

    def task(item):
        begun.append(item)
        return sum(range(item % 7 * 1000))

    expected = [sum(range(item % 7 * 1000)) for item in range(count)]
    assert list(in_order(task, range(count))) == expected
    assert sorted(begun) == list(range(count))


@pytest.mark.parametrize("at_once", [0, 1, 2, 5])
def test_tasks_keep_close_to_the_reader(at_once):
    begun = []
    for taken, _ in enumerate(in_order(begun.append, range(50), at_once)):
        assert len(begun) <= taken + max(at_once, 1)


def test_the_earliest_error_is_raised_even_if_it_comes_last(threads):
    failed, found = threading.Event(), []

    def task(item):
        if item == 3 and threads > 1:
            assert failed.wait(30)
        if item == 4:
            failed.set()
        if item >= 3:
            raise ValueError(item)
        return item

    with pytest.raises(ValueError, match="3"):
        for result in in_order(task, range(5)):
            found.append(result)
    assert found == [0, 1, 2]


def test_an_interrupt_ends_the_work_and_spares_the_pool(threads):
    begun = []

    def task(item):
        begun.append(item)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_order(task, range(1000)))
    assert len(begun) <= 3 * threads
    assert list(in_order(abs, [-1, -2, -3])) == [1, 2, 3]


def test_tasks_may_nest():
    def leaves(depth):
        return sum(in_order(leaves, [depth - 1] * 5)) if depth else 1

    assert leaves(4) == 5**4


@pytest.mark.parametrize("rows", [0, 1, 3, 1000, 10**9 + 7])
def test_ranges_cover_the_rows(rows):
    for work in (1, 1e4, 1e9):
        ranges = row_ranges(rows, work)
        assert (ranges[0][0], ranges[-1][1]) == (0, rows)
        assert all(a <= b == c for (a, b), (c, _) in pairwise(ranges))


def test_a_busy_pool_does_not_keep_the_items_of_finished_tasks(threads):
    class Batch:
        pass

    release, alive = threading.Event(), weakref.WeakSet()
    blockers = [_pool(threads - 1).submit(release.wait) for _ in range(threads - 1)]
    try:
        for _ in range(20):
            batches = [Batch(), Batch(), Batch()]
            alive.update(batches)
            list(in_order(id, batches))
        del batches
        assert len(alive) == 0
    finally:
        release.set()
    assert all(blocker.result() for blocker in blockers)
