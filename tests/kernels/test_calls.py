"""A kernel checks its arguments against its annotations, so that a mistake can't crash."""

import pickle
import sys

import numpy as np
import pytest

from gramfit import kernels
from gramfit.kernels.catalogue import homes


def arguments():
    return [np.arange(6.0).reshape(2, 3), np.array([1, 0, 1]), np.zeros((2, 2))]


def frozen(array):
    array.flags.writeable = False
    return array


def test_read_only_input_and_equal_dtypes_are_accepted():
    columns, groups, sums = pickle.loads(pickle.dumps(arguments()))
    assert kernels.add_by_group(frozen(columns), groups.astype(np.longlong), sums) is None
    assert sums.tolist() == [[1, 4], [2, 8]]


@pytest.mark.parametrize(
    "sums",
    [
        None,
        [[0.0, 0.0], [0.0, 0.0]],
        np.zeros(4),
        np.zeros((2, 2), np.float32),
        np.zeros((2, 2), np.int64),
        np.zeros((2, 2), np.dtype(float).newbyteorder()),
        np.zeros((2, 2), order="F"),
        np.zeros((2, 4))[:, ::2],
        np.zeros(33, np.uint8)[1:].view(float).reshape(2, 2),
        frozen(np.zeros((2, 2))),
    ],
)
def test_an_array_of_another_kind_is_refused(sums):
    with pytest.raises(TypeError, match="needs sums as a writable.* 2-D array of float64"):
        kernels.add_by_group(*arguments()[:2], sums)


@pytest.mark.parametrize("name", homes())
def test_every_kernel_links_and_counts_its_arguments(name):
    with pytest.raises(TypeError, match=rf"{name}\(\) takes \d+ arguments"):
        getattr(kernels, name)()


@pytest.mark.parametrize("count", [2.0, "2", None, 2**70])
def test_a_number_of_another_kind_is_refused(count):
    with pytest.raises(TypeError, match="needs count as int64"):
        kernels.assign_folds(np.arange(4), 0, np.empty(4, np.int32), count)


@pytest.mark.parametrize("arrays", [(), [np.zeros(1)] * 4, (np.zeros(1),) * 4])
def test_a_tuple_of_another_kind_is_refused(arrays):
    moments = np.zeros((1, 2, 8, 8)), np.zeros((1, 5, 8)), np.zeros(1, np.int64)
    with pytest.raises(TypeError, match="needs arrays"):
        kernels.solve_each(*moments, True, np.zeros((0, 0), bool), arrays, 0, 0)


def test_scratch_space_that_is_not_to_be_had_is_a_memory_error():
    upper, pivots = np.zeros((2, 8, 8)), np.zeros((kernels.PIVOT_ROWS, 8))
    with pytest.raises(MemoryError):
        kernels.update_trailing(upper, pivots, 0, 2**54, 1, 0)


def test_calls_keep_no_references():
    given = arguments()
    before = list(map(sys.getrefcount, given))
    for _ in range(10):
        kernels.add_by_group(*given)
    assert list(map(sys.getrefcount, given)) == before
