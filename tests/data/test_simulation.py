import numpy as np
import pytest

from gramfit import GramfitError
from gramfit.data.simulation import simulate, simulate_batches


def test_the_data_follow_the_stated_model():
    X, y, w = simulate(rows=60_000, features=5, noise=0.3, seed=1)
    assert (X.shape, y.shape, w.shape) == ((60_000, 5), (60_000,), (5,))
    assert 0 <= X.min() < X.max() < 1
    assert np.linalg.lstsq(X, y)[0] == pytest.approx(w, abs=0.02)
    assert np.std(y - X @ w) == pytest.approx(0.3, rel=0.01)


@pytest.mark.parametrize("batch_rows", [1, 7, 1000])
def test_batches_hold_the_same_bits_at_any_size(batch_rows):
    X, y, w = simulate(100, 37, 0.1, 5)
    batches, true_weights = simulate_batches(100, 37, 0.1, 5, batch_rows)
    Xs, ys = zip(*batches, strict=True)
    assert np.array_equal(np.vstack(Xs), X) and np.array_equal(np.concatenate(ys), y)
    assert np.array_equal(true_weights, w)
    assert not np.array_equal(simulate(100, 37, 0.1, 6)[1], y)


def test_batches_are_made_only_when_asked_for():
    batches, _ = simulate_batches(10**15, 10, 0.1, 0)
    assert next(batches)[0].nbytes < 10**7


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("rows", 0),
        ("rows", 2.5),
        ("rows", 10**19),
        ("features", True),
        ("features", 10**9),
        ("noise", -1),
        ("noise", float("nan")),
        ("noise", "0.1"),
        ("seed", -1),
    ],
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(GramfitError, match=name):
        simulate(**{name: value})
