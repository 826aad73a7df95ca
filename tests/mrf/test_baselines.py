import numpy as np
import pytest

from glcnn import mrf

CHAIN = np.array([[0.1, 0.7, 0.2], [0.5, 0.1, 0.4], [0.2, 0.8, 0.0]])


@pytest.mark.parametrize(("threshold", "labels"), [(None, [1, 0, 1]), (0.3, [1, 2, 1]), (0.75, [0, 0, 1])])
def test_maximum(threshold, labels):
    assert mrf.maximum(CHAIN, threshold).tolist() == labels


def test_weighted_average():
    expected = [(CHAIN[0] + CHAIN[1] / 2) / 1.5, (CHAIN[1] + (CHAIN[0] + CHAIN[2]) / 2) / 2]
    np.testing.assert_allclose(mrf.weighted_average(CHAIN, 0.5)[:2], expected, atol=1e-6)


def test_neighbour_boost():
    boosts = mrf.neighbour_boost(CHAIN, 0.25) - CHAIN
    np.testing.assert_allclose(boosts, [[0.25, 0, 0], [0, 0.5, 0], [0.25, 0, 0]], atol=1e-6)
