"""Runs a network in training over a whole scene, as `Detector` will."""

import math

import numpy as np
from PIL import Image

from glcnn.detect.candidates import Candidates
from glcnn.detect.metrics import Example
from glcnn.detect.pyramid import Pyramid
from glcnn.detect.settings import Settings
from glcnn.training.detector.album import Scene
from glcnn.training.detector.networks import WindowNetwork


def scan(network: WindowNetwork, scene: Scene, settings: Settings) -> Example:
    height, width = scene.pixels.shape[:2]
    pyramid = Pyramid.of((height, width), (network.window,) * 2, (network.stride,) * 2, settings)
    left, top = (max(math.ceil(-level.box[axis]) + 1 for level in pyramid.levels) for axis in range(2))
    left, top = max(left, 0), max(top, 0)
    padded = Image.fromarray(np.pad(scene.pixels, ((top, top), (left, left), (0, 0)), "edge"))
    outputs = []
    for level in pyramid.levels:
        x1, y1, x2, y2 = level.box
        resized = padded.resize(level.size[::-1], Image.Resampling.BILINEAR, (x1 + left, y1 + top, x2 + left, y2 + top))
        outputs.append([output[0] for output in network.maps(np.asarray(resized)[None] / np.float32(255))])
    scores, *offsets = zip(*outputs, strict=True)
    found = Candidates.of(pyramid, scores, offsets[0] if offsets else None)
    return Example.of(pyramid, found, scene.boxes, scene.classes)
