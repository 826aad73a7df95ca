import numpy as np
import pytest

from glcnn import mrf


def pairs(lattice):
    return {frozenset(edge) for edge in lattice.edges.tolist()}


@pytest.mark.parametrize(("shape", "degree"), [((5,), 2), ((4, 5), 4), ((3, 4, 5), 6)])
def test_a_grid_links_the_nodes_one_step_apart(shape, degree):
    places = np.array(list(np.ndindex(shape)))
    apart = np.abs(places[:, None] - places).sum(-1)
    lattice = mrf.grid(*shape)
    assert pairs(lattice) == {frozenset(pair) for pair in np.argwhere(apart == 1).tolist()}
    assert np.bincount(lattice.edges.ravel()).max() == degree


def test_equal_levels_stack_into_the_papers_grid():
    assert pairs(mrf.stack([(range(16), range(29))] * 8)) == pairs(mrf.grid(8, 16, 29))


def test_a_part_keeps_its_inner_edges():
    chain = mrf.grid(9)
    chosen = chain.grown(np.isin(range(9), [1, 7]), 1)
    assert chosen.tolist() == [True] * 3 + [False] * 3 + [True] * 3
    assert chain.part(chosen).edges.tolist() == [[0, 1], [1, 2], [3, 4], [4, 5]]
