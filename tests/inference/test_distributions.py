"""The two distributions that are integrated here, against closed forms and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gramfit.inference.distributions import negative_probability, range_p_value, range_quantile


@pytest.mark.parametrize("df", [1, 2.5, 19, 400, 1e7])
def test_the_range_of_two_means_is_t_far_into_the_tail(df):
    for t in 1e-3, 0.7, 3, 12, 30:
        assert_allclose(range_p_value(t * 2**0.5, 2, df), 2 * stats.t.sf(t, df), 1e-10)


@pytest.mark.parametrize(("means", "df"), [(3, 1), (4, 19), (3.37, 140), (100, 5), (100, 2000)])
def test_the_range_of_more_means(means, df):
    q = range_quantile(0.95, means, df)
    assert_allclose(stats.studentized_range.sf(q, means, df), 0.05, 1e-8)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 90), (40, 2), (45, 50)])
def test_two_weights_make_an_f_distribution(a, b):
    for f in 1e-4, 0.1, 1, 30:
        weights = np.repeat([1 / a, -f / b], [a, b])
        assert_allclose(negative_probability(weights), stats.f.cdf(f, a, b), 1e-10)
