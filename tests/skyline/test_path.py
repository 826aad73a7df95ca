from itertools import product

import numpy as np
import pytest

from glcnn.skyline.geometry import rescaled
from glcnn.skyline.path import cheapest_path


@pytest.mark.parametrize(("step", "jump"), [(0, 9), (0.3, 9), (0.5, 0.8), (5, 9)])
def test_the_path_is_as_cheap_as_exhaustive_search(step, jump):
    paths = np.array(list(product(range(5), repeat=5)))
    for seed in range(20):
        costs = np.random.default_rng(seed).normal(size=(5, 5)).astype(np.float32)

        def total(rows, costs=costs):
            return costs[rows, np.arange(5)].sum(-1) + np.minimum(step * np.abs(np.diff(rows)), jump).sum(-1)

        assert total(cheapest_path(costs, float(step), float(jump))) == pytest.approx(total(paths).min(), abs=1e-5)


def test_rescaling_keeps_a_slope_and_its_gap_in_place():
    rows = 10 + 0.5 * (np.arange(20) + 0.5)
    rows[8:10] = np.nan
    larger = rescaled(rows, 30, (90, 60))
    assert np.flatnonzero(np.isnan(larger)).tolist() == list(range(24, 30))
    assert larger[3:24] == pytest.approx(30 + 0.5 * (np.arange(3, 24) + 0.5))
