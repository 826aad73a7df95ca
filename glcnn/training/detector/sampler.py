"""Batches of labelled windows: objects, backgrounds, near misses, and the backgrounds that fool the network."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glcnn.detect.boxes import iou
from glcnn.training.detector.album import MAX_CLASSES, VIEW, Album, Views
from glcnn.training.detector.augment import random_views

Floats = NDArray[np.floating]

# Overlaps with the square around an object. Windows between the two are not trained on.
POSITIVE, NEGATIVE = 0.45, 0.25
OBJECTS, HARD, NEAR, PLAIN = 128, 80, 24, 24  # windows of each kind in a batch
PASTED, COVERED = 0.3, 0.2
MEMORY = 16_000  # hard negatives
SCAN_VIEWS, SCAN_WINDOWS, KEPT_A_VIEW = 16, 4, 4
RARE = 0.2


class Batch(NamedTuple):
    """The objects come first, and only they have offsets."""

    windows: NDArray[np.float32]  # count, height, width, RGB in 0..1
    classes: NDArray[np.int64]
    offsets: NDArray[np.float32]  # the box's centre from the window's, and the log of its size, in windows


class Sampler:
    """Draws windows of `window` pixels that cover between `sides[0]` and `sides[1]` pixels of a photo."""

    def __init__(self, album: Album, window: int, sides: tuple[float, float], rng: np.random.Generator) -> None:
        self._album, self._window, self._sides, self._rng = album, window, sides, rng
        self._centres = (album.boxes[:, :2] + album.boxes[:, 2:]) / 2
        self._extents = album.boxes[:, 2:] - album.boxes[:, :2]
        self._hard = np.zeros(0, VIEW)

        counts = np.zeros((len(album), MAX_CLASSES + 1))
        np.add.at(counts, (album.owners, album.classes), 1)
        # Copies of an object in one photo look alike, and rare classes need more than their share.
        weights = counts[album.owners, album.classes] ** -0.5
        weights *= np.bincount(album.classes, weights)[album.classes] ** -0.7
        self._cumulative = np.cumsum(weights / weights.sum())
        # A photo that shows a class may show it again with no box. Such a hit is forgiven, but only for a class that
        # most photos lack, since those supply its hard negatives.
        self._forgiven = (counts > 0) & ((counts > 0).mean(axis=0) < RARE)

    def batch(self) -> Batch:
        rng = self._rng
        objects, chosen, offsets = self._objects(OBJECTS)
        negatives = np.concatenate([self._remembered(HARD), self._near(2 * NEAR)[:NEAR]])
        views = np.concatenate([objects, negatives, self._plain(HARD + NEAR + PLAIN - len(negatives))])
        windows = np.zeros((len(views), self._window, self._window, 3), np.float32)

        # Negatives are cut out and pasted too, or the seam would give the objects away.
        boxes = self._box_in(views, 0.5, 1.1, 0.2)
        boxes[:OBJECTS] = self._album.boxes[chosen]
        margins = np.tile(boxes[:, 2:] - boxes[:, :2], 2) * rng.uniform(0, 0.2, boxes.shape) * (-1, -1, 1, 1)
        pasted = np.flatnonzero(rng.random(len(views)) < PASTED)
        views["clip"][pasted] = (boxes + margins)[pasted]
        self._album.paint(self._plain(len(pasted)), windows, pasted)
        self._album.paint(views, windows)

        covered = np.flatnonzero(rng.random(len(views)) < COVERED)
        covers = self._plain(len(covered))
        covers["clip"] = self._box_in(covers, 0.15, 0.45, 0.5)
        self._album.paint(covers, windows, covered)

        classes = np.zeros(len(views), np.int64)
        classes[:OBJECTS] = self._album.classes[chosen]
        return Batch(windows, classes, offsets.astype(np.float32))

    def mine(self, classify: Callable[[NDArray[np.float32]], Floats], stride: int) -> None:
        """Scans some views and remembers their worst false alarms.

        `classify` maps pictures to class probabilities of shape (count, classes, rows, columns).
        """
        size = self._window * SCAN_WINDOWS
        views = self._anywhere(SCAN_VIEWS, size)
        pictures = np.zeros((len(views), size, size, 3), np.float32)
        self._album.paint(views, pictures)
        probabilities = classify(pictures)[:, 1:]
        scores, classes = probabilities.max(axis=1).ravel(), probabilities.argmax(axis=1).ravel() + 1

        steps = np.arange(probabilities.shape[2]) * stride + (self._window - size) / 2
        places = np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
        windows = np.repeat(views, len(places))
        windows["centre"] += (places @ views["axes"].transpose(0, 2, 1)).reshape(-1, 2)
        inside = ((windows["centre"] > 0) & (windows["centre"] < self._album.sizes[windows["photo"]])).all(axis=1)
        candidates = np.flatnonzero(inside & (scores > 0.02))
        overlap = self._overlap(windows[candidates])
        unboxed = self._forgiven[windows["photo"], classes][candidates] & (scores[candidates] > 0.6) & (overlap == 0)
        usable = candidates[(overlap < NEGATIVE) & ~unboxed]

        hardness = np.zeros(len(windows))
        hardness[usable] = scores[usable]
        worst = np.argsort(-hardness.reshape(len(views), -1))[:, :KEPT_A_VIEW]
        worst = (worst + np.arange(len(views))[:, None] * len(places)).ravel()
        self._hard = np.concatenate([self._hard, windows[worst[hardness[worst] > 0]]])[-MEMORY:]

    def _choose(self, count: int) -> NDArray[np.int64]:
        return np.searchsorted(self._cumulative[:-1], self._rng.random(count))

    def _objects(self, count: int) -> tuple[Views, NDArray[np.int64], Floats]:
        chosen = self._choose(count)
        views = random_views(self._rng, self._album.owners[chosen], self._window, upright=True)
        # A turned object's box lies between those of an ellipse (power 2) and of a rectangle (power 1).
        spans = np.abs(np.linalg.inv(views["axes"])) * self._extents[chosen, None]
        extents = (spans**1.6).sum(axis=2) ** (1 / 1.6)
        centres, sides = self._placements(count)
        scale = extents.max(axis=1) / sides  # photo pixels a window
        views["axes"] *= (scale / self._window)[:, None, None]
        views["centre"] = self._centres[chosen] - np.einsum("nij,nj->ni", views["axes"], centres * self._window)
        return views, chosen, np.hstack([centres, np.log(extents / scale[:, None])])

    def _placements(self, count: int) -> tuple[Floats, Floats]:
        """Centres and sides, in windows, of squares that make a window positive."""
        centres = self._rng.normal(0, 0.17, (8 * count, 2))
        sides = np.exp(self._rng.normal(0, 0.25, 8 * count))
        kept = np.flatnonzero(_window_iou(centres, sides) >= POSITIVE)
        return centres[kept[:count]], sides[kept[:count]]

    def _anywhere(self, count: int, size: int) -> Views:
        """Views of `size` pixels, more of them at fine scales, where most of a pyramid's windows are."""
        views = random_views(self._rng, self._rng.integers(len(self._album), size=count), size, upright=False)
        sizes = self._album.sizes[views["photo"]]
        largest = np.minimum(self._sides[1], sizes.max(axis=1))
        step = self._sides[0] * (largest / self._sides[0]) ** (self._rng.random(count) ** 1.5) / self._window
        views["axes"] *= step[:, None, None]
        room = np.maximum(sizes - (step * (size - self._window))[:, None], 0)
        views["centre"] = sizes / 2 + room * self._rng.uniform(-0.5, 0.5, (count, 2))
        return views

    def _plain(self, count: int) -> Views:
        views = np.zeros(0, VIEW)
        while len(views) < count:
            more = self._anywhere(count + 8, self._window)
            views = np.concatenate([views, more[self._overlap(more) < NEGATIVE]])
        return views[:count]

    def _near(self, count: int) -> Views:
        """At most `count` windows on a part of an object, beside it, or far too large for it."""
        chosen = self._choose(count)
        views = random_views(self._rng, self._album.owners[chosen], self._window, upright=True)
        own = self._extents[chosen].max(axis=1)
        sides = np.maximum(own * np.exp(self._rng.uniform(-1.2, 1.1, count)), self._sides[0])
        views["axes"] *= (sides / self._window)[:, None, None]
        reach = np.maximum(own, sides)[:, None]
        views["centre"] = self._centres[chosen] + reach * self._rng.normal(0, 0.35, (count, 2))
        return views[self._overlap(views) < NEGATIVE]

    def _remembered(self, count: int) -> Views:
        """At most `count` hard negatives, nudged, half of them in new colours."""
        count = min(count, len(self._hard))
        views = self._hard[self._rng.integers(max(len(self._hard), 1), size=count)]
        views["centre"] += np.einsum("nij,nj->ni", views["axes"], self._rng.normal(0, 0.04 * self._window, (count, 2)))
        views["axes"] *= np.exp(self._rng.normal(0, 0.05, (count, 1, 1)))
        views["colour"][::2] = random_views(self._rng, views["photo"][::2], self._window, upright=True)["colour"]
        return views

    def _side(self, views: Views) -> Floats:
        return np.sqrt(np.abs(np.linalg.det(views["axes"]))) * self._window

    def _box_in(self, views: Views, smallest: float, largest: float, reach: float) -> Floats:
        """A random box of the photo under each window. Its size, and how far off centre it lies, are in windows."""
        sides = self._side(views)[:, None]
        centres = views["centre"] + sides * self._rng.uniform(-reach, reach, (len(views), 2))
        halves = sides * self._rng.uniform(smallest, largest, (len(views), 2)) / 2
        return np.hstack([centres - halves, centres + halves])

    def _overlap(self, views: Views) -> Floats:
        """Each window's largest overlap with the square around an object of its photo."""
        first, last = (np.searchsorted(self._album.owners, views["photo"] + beyond) for beyond in (0, 1))
        windows = np.repeat(np.arange(len(views)), last - first)
        objects = np.arange(len(windows)) + (last - np.cumsum(last - first))[windows]
        sides = self._side(views)[windows]
        centres = (self._centres[objects] - views["centre"][windows]) / sides[:, None]
        overlaps = np.zeros(len(views))
        np.maximum.at(overlaps, windows, _window_iou(centres, self._extents[objects].max(axis=1) / sides))
        return overlaps


def _window_iou(centres: Floats, sides: Floats) -> Floats:
    """A window's overlap with squares that are given in windows, from its centre."""
    squares = np.hstack([centres - sides[:, None] / 2, centres + sides[:, None] / 2], dtype=np.float32)
    return iou(squares, np.array([[-0.5, -0.5, 0.5, 0.5]], np.float32))[:, 0]
