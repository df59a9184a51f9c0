"""The studentized range, against a closed form and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gramfit.inference.effects.studentized_range import range_p_values, range_quantile


@pytest.mark.parametrize("df", [1, 2.5, 19, 400, 1e7])
def test_the_range_of_two_means_is_t_far_into_the_tail(df):
    t = np.array([0, *np.geomspace(1e-3, 30, 20), np.inf, np.nan])
    assert_allclose(range_p_values(t * 2**0.5, 2, df), 2 * stats.t.sf(t, df), 1e-10)


@pytest.mark.parametrize(("means", "df"), [(3, 1), (4, 19), (3.37, 140), (100, 5), (100, 2000)])
def test_the_range_of_more_means(means, df):
    q = range_quantile(0.95, means, df)
    assert_allclose(stats.studentized_range.sf(q, means, df), 0.05, 1e-8)
