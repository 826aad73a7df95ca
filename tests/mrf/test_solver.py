import itertools

import maxflow
import numpy as np
import pytest

from glcnn import GlcnnError, mrf


def random_pairwise(kind, rng, nodes, edges, classes):
    weight = rng.uniform(0, 2, edges)
    if kind == "potts":
        return mrf.Potts(weight)
    if kind == "costs":
        return mrf.Costs(rng.uniform(-1, 1, (classes, classes)), weight)
    return mrf.Difference(rng.uniform(0, 1, (nodes, classes)), weight)


def all_energies(unary, pairwise, lattice):
    """Equation 5 for every labelling, written apart from the package's own."""
    nodes, classes = unary.shape
    labellings = np.array(list(itertools.product(range(classes), repeat=nodes)))
    total = unary[np.arange(nodes), labellings].sum(1)
    for (i, j), weight in zip(lattice.edges, np.broadcast_to(pairwise.weight, len(lattice.edges)), strict=True):
        a, b = labellings[:, i], labellings[:, j]
        if isinstance(pairwise, mrf.Potts):
            total += weight * (a != b)
        elif isinstance(pairwise, mrf.Costs):
            total += weight * pairwise.matrix[a, b]
        else:
            total += weight * abs(pairwise.scores[i, a] - pairwise.scores[j, b])
    return total.reshape((classes,) * nodes)


KINDS = pytest.mark.parametrize("kind", ["potts", "costs", "difference"])


@KINDS
@pytest.mark.parametrize("shape", ["chain", "tree", "forest"])
def test_equals_exhaustive_search_without_loops(kind, shape):
    rng = np.random.default_rng(1)
    for _ in range(60):
        nodes, classes = rng.integers(1, 8), rng.integers(1, 5)
        parents = [(node - 1 if shape == "chain" else rng.integers(node), node) for node in range(1, nodes)]
        numbers = rng.permutation(nodes)
        edges = [rng.permutation(numbers[list(edge)]) for edge in parents if shape != "forest" or rng.random() < 0.7]
        lattice = mrf.Lattice(nodes, edges)
        unary = rng.uniform(0, rng.choice([1, 5]), (nodes, classes))
        pairwise = random_pairwise(kind, rng, nodes, len(edges), classes)
        labels = mrf.minimise(unary, pairwise, lattice)
        energies = all_energies(unary, pairwise, lattice)
        assert energies[tuple(labels)] == pytest.approx(energies.min(), abs=1e-5)
        assert mrf.energy(labels, unary, pairwise, lattice) == pytest.approx(energies.min(), abs=1e-5)


def test_a_long_chain_is_exact():
    rng = np.random.default_rng(2)
    unary, matrix = rng.uniform(0, 1, (3000, 5)), rng.uniform(0, 3, (5, 5))
    least = unary[0]
    for row in unary[1:]:
        least = row + (least[:, None] + matrix).min(0)
    labels = mrf.minimise(unary, mrf.Costs(matrix))
    assert mrf.energy(labels, unary, mrf.Costs(matrix)) == pytest.approx(least.min(), rel=1e-6)


@pytest.mark.parametrize("shape", [(16, 29), (60, 60), (8, 16, 29)])
@pytest.mark.parametrize("weight", [0.1, 0.3, 0.5, 0.7, 1.0])
def test_two_classes_come_within_one_percent_of_the_exact_cut(shape, weight):
    for seed, spread in enumerate([0.3, 1, 1, 3, 20]):
        unary = mrf.log_unary(np.random.default_rng(seed).dirichlet([spread, spread], shape))
        graph = maxflow.Graph[float]()
        nodes = graph.add_grid_nodes(shape)
        graph.add_grid_edges(nodes, weight, maxflow.vonNeumann_structure(len(shape), directed=True), symmetric=True)
        graph.add_grid_tedges(nodes, unary[..., 1], unary[..., 0])
        exact = graph.maxflow()
        found = mrf.energy(mrf.minimise(unary, mrf.Potts(weight)), unary, mrf.Potts(weight))
        assert exact * (1 - 1e-5) <= found <= exact * 1.01


@KINDS
@pytest.mark.parametrize("sweeps", [0, 1, 50])
def test_never_above_the_cheapest_labels(kind, sweeps):
    rng = np.random.default_rng(3)
    for _ in range(40):
        lattice, classes = mrf.grid(*rng.integers(1, 6, 3)), rng.integers(2, 9)
        unary = rng.uniform(0, 3, (lattice.nodes, classes))
        pairwise = random_pairwise(kind, rng, lattice.nodes, len(lattice.edges), classes)
        labels = mrf.minimise(unary, pairwise, lattice, sweeps=sweeps)
        plain = mrf.energy(unary.argmin(1), unary, pairwise, lattice)
        assert mrf.energy(labels, unary, pairwise, lattice) <= plain + 1e-6


def test_potts_drops_a_lone_window_and_fills_a_hole():
    logo = np.full((9, 9), 0.05)
    logo[1:6, 1:6], logo[3, 3], logo[7, 7] = 0.95, 0.3, 0.8
    expected = np.zeros((9, 9), int)
    expected[1:6, 1:6] = 1
    labels = mrf.minimise(mrf.log_unary(np.stack([1 - logo, logo], -1)), mrf.Potts(0.6))
    assert (labels == expected).all()


def test_the_printed_potentials_change_nothing_with_two_softmax_classes():
    scores = np.random.default_rng(4).dirichlet([1, 1], (4, 9, 9))
    assert (mrf.minimise(mrf.paper_unary(scores), mrf.Difference(scores)) == scores.argmax(-1)).all()


def test_equation_7():
    assert mrf.paper_unary([[0.5, 0.2]])[0] == pytest.approx([1 - 0.25 + 0.04, 0.25 + 1 - 0.04])


def test_an_infinite_unary_forbids_a_label():
    unary = np.zeros((5, 5, 3))
    unary[..., 0], unary[2, 2] = -1, (np.inf, np.inf, 0)
    labels = mrf.minimise(unary, mrf.Potts(1))
    assert labels[2, 2] == 2 and np.count_nonzero(labels) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mrf.minimise([[0, np.nan]], mrf.Potts()), "NaN"),
        (lambda: mrf.minimise([[np.inf, np.inf]], mrf.Potts()), "finite cost"),
        (lambda: mrf.minimise([1, 2], mrf.Potts()), "shape"),
        (lambda: mrf.minimise(np.ones((3, 2)), 1.0), "Potts"),
        (lambda: mrf.minimise(np.ones((3, 2)), mrf.Potts(-1)), "negative"),
        (lambda: mrf.minimise(np.ones((3, 2)), mrf.Potts([1, 2, 3])), "one an edge"),
        (lambda: mrf.minimise(np.ones((3, 2)), mrf.Costs(np.ones((3, 3)))), "cost matrix"),
        (lambda: mrf.minimise(np.ones((3, 2)), mrf.Potts(), mrf.grid(4)), "4 nodes"),
        (lambda: mrf.Lattice(3, [[0, 3]]), "from 0 to 2"),
        (lambda: mrf.Lattice(3, [[1, 1]]), "different"),
        (lambda: mrf.log_unary([[-1, 2]]), "from 0 to 1"),
        (lambda: mrf.energy([0, 2], np.ones((2, 2)), mrf.Potts()), "from 0 to 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(GlcnnError, match=message):
        call()
