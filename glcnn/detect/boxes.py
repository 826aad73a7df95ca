"""Boxes as rows of x1, y1, x2, y2: their overlap, and how labelled windows become one box an object."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glcnn.detect.candidates import Candidates
from glcnn.graph.ops import Floats, Pair
from glcnn.jit import jit
from glcnn.mrf.lattice import Indices

MAX_BOXES = 1000

_SAME_OBJECT = 0.4  # the IoU at which two windows' boxes show one object
_PART_OF = 0.6  # the share of the smaller box that lies in the larger, where one is a part of the other


class Boxes(NamedTuple):
    boxes: Floats  # (objects, 4), best first
    classes: Indices
    scores: Floats

    def where(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> "Boxes":
        return Boxes(self.boxes[chosen], self.classes[chosen], self.scores[chosen])


def areas(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def intersections(first: Floats, second: Floats) -> Floats:
    """The area that each of `first` shares with each of `second`."""
    width, height = (
        np.minimum.outer(first[:, axis + 2], second[:, axis + 2]) - np.maximum.outer(first[:, axis], second[:, axis])
        for axis in range(2)
    )
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(first: Floats, second: Floats) -> Floats:
    shared = intersections(first, second)
    return np.divide(shared, np.maximum(np.add.outer(areas(first), areas(second)) - shared, 1e-9))


def windows_around(boxes: Floats, window: Pair = (1, 1)) -> Floats:
    """The smallest box of the window's proportions around each box: a square, for a square window."""
    centre, shape = (boxes[:, :2] + boxes[:, 2:]) / 2, np.array(window[::-1], np.float32)
    half = ((boxes[:, 2:] - boxes[:, :2]) / shape).max(1, keepdims=True) * shape / 2
    return np.hstack([centre - half, centre + half])


def group(found: Candidates, labels: Indices, support: float) -> Boxes:
    """Windows of one class whose boxes agree vote for one box.

    Its score is that of its best window, times `votes / (votes + support)`: a lone window counts for little.
    """
    chosen = np.flatnonzero((labels > 0) & (found.boxes[:, 2:] > found.boxes[:, :2]).all(1))
    scores = found.scores[chosen, labels[chosen]]
    order = np.argsort(-scores, kind="stable")
    chosen, scores = chosen[order], scores[order]
    boxes, seeds, votes = _vote(found.boxes[chosen], labels[chosen], scores)
    votes /= found.density**2
    voted = Boxes(boxes, labels[chosen][seeds], scores[seeds] * votes / (votes + np.float32(support + 1e-9)))
    return _distinct(voted.where(np.argsort(-voted.scores, kind="stable")))


def _distinct(found: Boxes) -> Boxes:
    """Drops a box that a better one explains: the same place under any class, or a part under the same class."""
    area = areas(found.boxes)
    part = intersections(found.boxes, found.boxes) > _PART_OF * np.minimum.outer(area, area)
    clash = (iou(found.boxes, found.boxes) > _SAME_OBJECT) | (part & np.equal.outer(found.classes, found.classes))
    kept = np.ones(len(area), bool)
    for index in np.flatnonzero(np.triu(clash, 1).any(1)):
        if kept[index]:
            kept[index + 1 :] &= ~clash[index, index + 1 :]
    return found.where(kept)


@jit
def _vote(boxes: Floats, classes: Indices, scores: Floats) -> tuple[Floats, Indices, Floats]:
    """Each window, best first, joins the group of its class whose mean box it overlaps most, or starts one."""
    means, seeds = np.zeros((MAX_BOXES, 4), np.float32), np.zeros(MAX_BOXES, np.int32)
    votes, weights = np.zeros(MAX_BOXES, np.float32), np.zeros(MAX_BOXES, np.float32)
    count = 0
    for window in range(len(boxes)):
        x1, y1, x2, y2 = boxes[window, 0], boxes[window, 1], boxes[window, 2], boxes[window, 3]
        home, most = count, _SAME_OBJECT
        for other in range(count):
            width = min(x2, means[other, 2]) - max(x1, means[other, 0])
            height = min(y2, means[other, 3]) - max(y1, means[other, 1])
            if width > 0 and height > 0 and classes[seeds[other]] == classes[window]:
                area = (means[other, 2] - means[other, 0]) * (means[other, 3] - means[other, 1])
                overlap = width * height / ((x2 - x1) * (y2 - y1) + area - width * height)
                if overlap > most:
                    home, most = other, overlap
        if home == MAX_BOXES:
            continue
        if home == count:
            seeds[home] = window
            count += 1
        # Sure windows are the well centred ones, so they say most about the box.
        weight = scores[window] ** 2 + 1e-9
        votes[home] += scores[window]
        weights[home] += weight
        for side in range(4):
            means[home, side] += (boxes[window, side] - means[home, side]) * weight / weights[home]
    return means[:count], seeds[:count], votes[:count]
