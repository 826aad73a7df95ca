"""The energy of a labelling, and the search for the labelling with the least."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glcnn.errors import InputError
from glcnn.mrf import propagation
from glcnn.mrf.lattice import Indices, Lattice, grid
from glcnn.mrf.potentials import Costs, Difference, Floats, Pairwise, Potts, class_scores, finite, floats


def minimise(
    unary: ArrayLike, pairwise: Pairwise, lattice: Lattice | None = None, *, sweeps: int = 300, tolerance: float = 0.005
) -> Indices:
    """The label of each node, by min-sum belief propagation. `unary` has the shape (nodes..., classes).

    Without a `lattice`, the leading axes of `unary` form a grid. The result is exact on chains and trees. A part
    of the graph with loops is swept until its energy is provably within `tolerance` of the least, until progress
    stalls, or `sweeps` times. The energy is never above that of each node's cheapest label.
    """
    costs = class_scores(unary, "unary")
    lattice = lattice_for(costs, lattice)
    weights, matrix, scores = _terms(pairwise, lattice, costs)
    flat = costs.reshape(lattice.nodes, costs.shape[-1])
    labels = flat.argmin(1).astype(np.int32)
    # A NaN wins argmin, so this sees it too.
    if not np.isfinite(flat[np.arange(len(flat)), labels]).all():
        raise InputError("unary holds NaN or -inf, or a node has no label of finite cost")
    matrices = None if matrix is None else np.stack([matrix, matrix.T]) - matrix.min()
    graph = (lattice.edges.ravel(), *lattice.adjacency, weights)
    propagation.improve(labels, flat, graph, matrices, scores, int(sweeps), float(tolerance))
    return labels.reshape(costs.shape[:-1])


def energy(labels: ArrayLike, unary: ArrayLike, pairwise: Pairwise, lattice: Lattice | None = None) -> float:
    """The paper's equation 5: the cost of every node's label, plus that of every edge."""
    costs = class_scores(unary, "unary")
    lattice = lattice_for(costs, lattice)
    weights, matrix, scores = _terms(pairwise, lattice, costs)
    chosen, classes = np.ravel(labels), costs.shape[-1]
    if len(chosen) != lattice.nodes or chosen.dtype.kind not in "iu" or ((chosen < 0) | (chosen >= classes)).any():
        raise InputError(f"labels must be {lattice.nodes} whole numbers from 0 to {classes - 1}")
    first, second = lattice.edges.T
    if matrix is not None:
        pairs: NDArray[np.generic] = matrix[chosen[first], chosen[second]]
    elif scores is not None:
        pairs = np.abs(scores[first, chosen[first]] - scores[second, chosen[second]])
    else:
        pairs = chosen[first] != chosen[second]
    singles = costs.reshape(-1, classes)[np.arange(lattice.nodes), chosen]
    return float(singles.sum(dtype=np.float64) + np.multiply(weights, pairs).sum(dtype=np.float64))


def lattice_for(scores: Floats, lattice: Lattice | None) -> Lattice:
    if lattice is None:
        return grid(*scores.shape[:-1])
    if lattice.nodes != math.prod(scores.shape[:-1]):
        raise InputError(f"the lattice has {lattice.nodes} nodes, which does not fit the shape {scores.shape}")
    return lattice


def edge_weights(weight: ArrayLike, lattice: Lattice) -> Floats:
    weights = floats(weight, "weight")
    if weights.shape not in ((), (len(lattice.edges),)):
        raise InputError(f"weight must be one number or {len(lattice.edges)}, one an edge, not {weights.shape}")
    if weights.size and not 0 <= weights.min() <= weights.max() < math.inf:
        raise InputError("edge weights must be finite and not negative")
    return np.full(len(lattice.edges), weights)


def _terms(pairwise: Pairwise, lattice: Lattice, unary: Floats) -> tuple[Floats, Floats | None, Floats | None]:
    if not isinstance(pairwise, Potts | Costs | Difference):
        raise InputError(f"pairwise must be Potts, Costs or Difference, not {type(pairwise).__name__}")
    weights, classes = edge_weights(pairwise.weight, lattice), unary.shape[-1]
    if isinstance(pairwise, Costs):
        return weights, finite(pairwise.matrix, "the cost matrix", (classes, classes)), None
    if isinstance(pairwise, Difference):
        return weights, None, finite(pairwise.scores, "scores", unary.shape).reshape(-1, classes)
    return weights, None, None
