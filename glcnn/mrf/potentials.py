"""What labels cost: at one node, and across an edge. Classes are always the last axis."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glcnn.errors import InputError

Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Potts:
    """An edge costs `weight` where its two labels differ. Any `weight` is one number, or one an edge."""

    weight: ArrayLike = 1.0


@dataclass(frozen=True, eq=False)
class Costs:
    """An edge costs `weight * matrix[a, b]`, where `a` labels its first node and `b` its second."""

    matrix: ArrayLike
    weight: ArrayLike = 1.0


@dataclass(frozen=True, eq=False)
class Difference:
    """The paper's equation 9: an edge from node `i` to `j` costs `weight * abs(scores[i, a] - scores[j, b])`."""

    scores: ArrayLike
    weight: ArrayLike = 1.0


Pairwise = Potts | Costs | Difference


def log_unary(probabilities: ArrayLike, floor: float = 1e-6) -> Floats:
    """`-log(p + floor)`. The floor bounds how firmly a node can hold out against its neighbours."""
    shifted = class_scores(probabilities, "probabilities") + np.float32(floor)
    if shifted.size and not shifted.min() > 0:
        raise InputError("probabilities must be numbers from 0 to 1, and above 0 where the floor is 0")
    return np.negative(np.log(shifted, out=shifted), out=shifted)


def paper_unary(scores: ArrayLike) -> Floats:
    """The paper's equation 7: one minus the label's squared score, plus the other squared scores."""
    squares = np.square(class_scores(scores, "scores"))
    return 1 + squares.sum(-1, keepdims=True) - 2 * squares


def floats(values: ArrayLike, name: str) -> Floats:
    try:
        return np.asarray(values, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error


def class_scores(values: ArrayLike, name: str) -> Floats:
    array = floats(values, name)
    if array.ndim < 2 or not array.shape[-1]:
        raise InputError(f"{name} must have the shape (nodes..., classes), not {array.shape}")
    return array


def finite(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    array = floats(values, name)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers of shape {shape}; its shape is {array.shape}")
    return array
