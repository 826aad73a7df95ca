"""The graph of a random field: which nodes are neighbours."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glcnn.errors import InputError
from glcnn.jit import jit

Indices = NDArray[np.int32]


class Lattice:
    """Any graph. `edges` has one row a pair of node numbers; `axes` says along which axis each edge runs."""

    def __init__(self, nodes: int, edges: ArrayLike, axes: ArrayLike | None = None) -> None:
        pairs = np.asarray(edges) if np.size(edges) else np.empty((0, 2), np.int32)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
            raise InputError(f"edges must be whole numbers of shape (edges, 2), not {pairs.dtype} {pairs.shape}")
        if len(pairs) and (pairs.min() < 0 or pairs.max() >= nodes or (pairs[:, 0] == pairs[:, 1]).any()):
            raise InputError(f"each edge must join two different nodes, numbered from 0 to {nodes - 1}")
        self.nodes = nodes
        self.edges: Indices = np.array(pairs, np.int32, order="C")
        self.edges.flags.writeable = False
        self.axes = np.zeros(len(pairs), np.int8) if axes is None else np.asarray(axes, np.int8)

    @cached_property
    def adjacency(self) -> tuple[Indices, Indices]:
        """`ends[starts[i]:starts[i + 1]]` are the places in `edges.ravel()` that hold node `i`."""
        return _adjacency(self.nodes, self.edges.ravel())

    def grown(self, chosen: NDArray[np.bool_], links: int) -> NDArray[np.bool_]:
        """The nodes within so many links of a chosen one."""
        for _ in range(links):
            chosen = _grown(chosen, self.edges)
        return chosen

    def part(self, chosen: NDArray[np.bool_]) -> "Lattice":
        """The chosen nodes, numbered afresh, and the edges between them."""
        kept = np.flatnonzero(chosen.take(self.edges[:, 0]) & chosen.take(self.edges[:, 1]))
        numbers = np.cumsum(chosen, dtype=np.int32) - 1
        return Lattice(int(np.count_nonzero(chosen)), numbers.take(self.edges.take(kept, 0)), self.axes.take(kept))


@lru_cache(maxsize=4)
def grid(*shape: int) -> Lattice:
    """A chain for one length, a 4-connected grid for two, a 6-connected one for three. Nodes are in C order."""
    numbers = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
    return _joined(numbers.size, [(axis, *_along(numbers, axis)) for axis in range(len(shape))])


def stack(levels: Sequence[tuple[ArrayLike, ArrayLike]]) -> Lattice:
    """4-connected grids of any sizes, finest first, each given as the rising positions of its rows and columns.

    Each node is also linked, along axis 0, to the nearest one on the next level. Rows are axis 1, columns axis 2.
    """
    links: list[tuple[int, Indices, Indices]] = []
    nodes, below = 0, None
    for index, (rows, columns) in enumerate(levels):
        numbers = nodes + np.arange(np.size(rows) * np.size(columns), dtype=np.int32).reshape(np.size(rows), -1)
        links += [(1, *_along(numbers, 0)), (2, *_along(numbers, 1))]
        if below is not None:
            down, across = map(_nearest, levels[index - 1], (rows, columns))
            links.append((0, below, numbers[down[:, None], across]))
        nodes, below = nodes + numbers.size, numbers
    return _joined(nodes, links)


def _nearest(points: ArrayLike, positions: ArrayLike) -> NDArray[np.intp]:
    rising = np.asarray(positions, np.float64)
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, np.asarray(points, np.float64))


def _along(numbers: Indices, axis: int) -> tuple[Indices, Indices]:
    before = (slice(None),) * axis
    return numbers[*before, :-1], numbers[*before, 1:]


def _joined(nodes: int, links: Sequence[tuple[int, Indices, Indices]]) -> Lattice:
    if not links:
        return Lattice(nodes, [])
    axes, firsts, seconds = zip(*links, strict=True)
    edges = np.stack([np.concatenate(ends, axis=None) for ends in (firsts, seconds)], 1)
    return Lattice(nodes, edges, np.repeat(np.array(axes, np.int8), [first.size for first in firsts]))


@jit
def _adjacency(nodes: int, flat: Indices) -> tuple[Indices, Indices]:
    starts = np.zeros(nodes + 2, np.int32)
    for node in flat:
        starts[node + 2] += 1
    for node in range(nodes):
        starts[node + 2] += starts[node + 1]
    ends = np.empty(len(flat), np.int32)
    for place in range(len(flat)):
        ends[starts[flat[place] + 1]] = place
        starts[flat[place] + 1] += 1
    return starts[:-1], ends


@jit
def _grown(chosen: NDArray[np.bool_], edges: Indices) -> NDArray[np.bool_]:
    grown = chosen.copy()
    for edge in range(len(edges)):
        if chosen[edges[edge, 0]] != chosen[edges[edge, 1]]:
            grown[edges[edge, 0]] = grown[edges[edge, 1]] = True
    return grown
