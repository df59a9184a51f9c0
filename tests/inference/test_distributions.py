"""The two distributions that are integrated here, against closed forms and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gramfit.inference.distributions import negative_probability


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 90), (40, 2), (45, 50)])
def test_two_weights_make_an_f_distribution(a, b):
    for f in 1e-4, 0.1, 1, 30:
        weights = np.repeat([1 / a, -f / b], [a, b])
        assert_allclose(negative_probability(weights), stats.f.cdf(f, a, b), 1e-10)
