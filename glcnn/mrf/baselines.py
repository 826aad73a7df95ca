"""The three rules that the paper sets against energy minimisation. Class 0 is the background."""

import numpy as np
from numpy.typing import ArrayLike

from glcnn.jit import jit
from glcnn.mrf.lattice import Indices, Lattice
from glcnn.mrf.potentials import Floats, class_scores
from glcnn.mrf.solver import edge_weights, lattice_for


def maximum(scores: ArrayLike, threshold: float | None = None) -> Indices:
    """Each node's highest class; with a threshold, its highest object class where that reaches the threshold."""
    array = class_scores(scores, "scores")
    if threshold is None or array.shape[-1] == 1:
        return array.argmax(-1).astype(np.int32)
    return _above(array.reshape(-1, array.shape[-1]), threshold).reshape(array.shape[:-1])


def weighted_average(scores: ArrayLike, weight: ArrayLike = 1.0, lattice: Lattice | None = None) -> Floats:
    """Each node's scores averaged with its neighbours', which count `weight` each against its own 1."""
    array = class_scores(scores, "scores")
    lattice = lattice_for(array, lattice)
    flat = array.reshape(lattice.nodes, array.shape[-1])
    return _averaged(flat, lattice.edges, edge_weights(weight, lattice)).reshape(array.shape)


def neighbour_boost(
    scores: ArrayLike, weight: ArrayLike = 0.2, lattice: Lattice | None = None, threshold: float | None = None
) -> Floats:
    """Each score, raised by `weight` for every neighbour to which `maximum` gives that class."""
    boosted = class_scores(scores, "scores").copy()
    lattice = lattice_for(boosted, lattice)
    votes = maximum(boosted, threshold).ravel()
    _boost(boosted.reshape(lattice.nodes, boosted.shape[-1]), votes, lattice.edges, edge_weights(weight, lattice))
    return boosted


@jit
def _above(scores: Floats, threshold: float) -> Indices:
    labels = np.zeros(len(scores), np.int32)
    for node in range(len(scores)):
        best = 1
        for label in range(2, scores.shape[1]):
            if scores[node, label] > scores[node, best]:
                best = label
        if scores[node, best] >= threshold:
            labels[node] = best
    return labels


@jit
def _averaged(scores: Floats, edges: Indices, weights: Floats) -> Floats:
    sums, totals = scores.copy(), np.ones(len(scores), np.float32)
    for edge in range(len(edges)):
        for end in range(2):
            node, other, weight = edges[edge, end], edges[edge, 1 - end], weights[edge]
            totals[node] += weight
            for label in range(scores.shape[1]):
                sums[node, label] += weight * scores[other, label]
    for node in range(len(scores)):
        for label in range(scores.shape[1]):
            sums[node, label] /= totals[node]
    return sums


@jit
def _boost(scores: Floats, votes: Indices, edges: Indices, weights: Floats) -> None:
    for edge in range(len(edges)):
        for end in range(2):
            scores[edges[edge, end], votes[edges[edge, 1 - end]]] += weights[edge]
