import numpy as np
import pytest

from glcnn.detect.boxes import iou, windows_around
from glcnn.training.detector import augment, sampler
from glcnn.training.detector.album import Album, Scene

WINDOW = 40


@pytest.fixture
def plain(monkeypatch):
    """Leaves geometry as the only augmentation, so that pixels say where the object is."""
    monkeypatch.setattr(augment, "_colours", lambda rng, count, boldness: np.eye(3, 4))
    monkeypatch.setattr(sampler, "PASTED", 0)
    monkeypatch.setattr(sampler, "COVERED", 0)


def scene(boxed, unboxed=(), label=1):
    """White ellipses on black."""
    y, x = np.mgrid[:200, :260] + 0.5
    pixels = np.zeros((200, 260, 3), np.uint8)
    for x1, y1, x2, y2 in (*boxed, *unboxed):
        pixels[((2 * x - x1 - x2) / (x2 - x1)) ** 2 + ((2 * y - y1 - y2) / (y2 - y1)) ** 2 < 1] = 255
    return Scene(pixels, np.array(boxed, np.float32).reshape(-1, 4), np.full(len(boxed), label))


def sampler_of(*scenes):
    return sampler.Sampler(Album(scenes), WINDOW, (30, 120), np.random.default_rng(0))


def test_offsets_give_the_box_of_the_object_as_it_appears(plain):
    batch = sampler_of(scene([(90, 80, 160, 120)], label=3)).batch()
    assert batch.classes.tolist() == [3] * len(batch.offsets) + [0] * (len(batch.windows) - len(batch.offsets))
    centres, halves = (batch.offsets[:, :2] + 0.5) * WINDOW, np.exp(batch.offsets[:, 2:]) * WINDOW / 2
    boxes = np.hstack([centres - halves, centres + halves])
    assert iou(windows_around(boxes), np.array([[0, 0, WINDOW, WINDOW]])).min() >= sampler.POSITIVE - 1e-4
    whole = np.flatnonzero(((boxes > 0) & (boxes < WINDOW)).all(axis=1))
    assert len(whole) > 10
    for index in whole:
        rows, columns = np.nonzero(batch.windows[index, ..., 0] > 0.4)
        np.testing.assert_allclose(
            boxes[index], (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), atol=2.5
        )


def whiteness(pictures):
    """A classifier at stride 8 that calls a window class 1 if its centre is white."""
    score = 0.9 * (pictures[:, WINDOW // 2 : -WINDOW // 2 + 1 : 8, WINDOW // 2 : -WINDOW // 2 + 1 : 8, 0] > 0.6)
    return np.stack([1 - score, score], axis=1)


def fooling_share(*scenes):
    """The share of a batch's negatives with a white centre, after mining."""
    source = sampler_of(*scenes)
    for _ in range(20):
        source.mine(whiteness, 8)
    batch = source.batch()
    return (batch.windows[batch.classes == 0, WINDOW // 2, WINDOW // 2, 0] > 0.5).mean()


def test_mining_brings_back_the_windows_that_fool_the_network(plain):
    assert fooling_share(scene([(2, 2, 6, 6)], [(190, 130, 230, 170)])) > 0.45


def test_mining_spares_an_unboxed_copy_of_a_rare_class(plain):
    # The box is on a black part, so that nothing but the unboxed copy fools the classifier.
    copy = scene([], [(190, 130, 230, 170)])._replace(boxes=np.float32([(2, 2, 6, 6)]), classes=np.array([1]))
    assert fooling_share(copy, *[scene([])] * 5) < 0.1


def test_photos_that_an_object_fills_still_give_batches():
    pixels = np.zeros((32, 32, 3), np.uint8)
    filled = Scene(pixels, np.float32([(0, 0, 32, 32)]), np.array([1]))
    batch = sampler_of(filled).batch()
    assert len(batch.windows) == len(batch.classes) >= len(batch.offsets) > 0


def test_overlap_equals_that_of_the_window_metric():
    scenes = [scene([]), scene([(10, 10, 90, 40), (60, 50, 120, 170)]), scene([]), scene([(100, 20, 200, 150)])]
    source = sampler_of(*scenes)
    views = source._anywhere(200, WINDOW)
    halves = source._side(views)[:, None] / 2
    windows = np.hstack([views["centre"] - halves, views["centre"] + halves])
    expected = [
        iou(window[None], windows_around(scenes[photo].boxes)).max(initial=0)
        for window, photo in zip(windows, views["photo"], strict=True)
    ]
    assert max(expected) > 0.3
    np.testing.assert_allclose(source._overlap(views), expected, atol=1e-5)
