"""Labelling by energy minimisation on a graph, and three simpler rules to compare it with. Arrays in and out."""

from glcnn.mrf.baselines import maximum, neighbour_boost, weighted_average
from glcnn.mrf.lattice import Lattice, grid, stack
from glcnn.mrf.potentials import Costs, Difference, Potts, log_unary, paper_unary
from glcnn.mrf.solver import energy, minimise

__all__ = [
    "Costs",
    "Difference",
    "Lattice",
    "Potts",
    "energy",
    "grid",
    "log_unary",
    "maximum",
    "minimise",
    "neighbour_boost",
    "paper_unary",
    "stack",
    "weighted_average",
]
