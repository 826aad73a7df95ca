"""A skyline drawn on its photo."""

import cv2
import numpy as np

from glcnn.skyline.geometry import bridged
from glcnn.skyline.result import Skyline

SURE, UNSURE, GAP, RIM = (40, 255, 90), (255, 190, 0), (255, 50, 70), (0, 0, 0)
_FRACTION_BITS = 4


def draw_skyline(picture: np.ndarray, skyline: Skyline) -> np.ndarray:
    """A copy of the HxWx3 picture with the line in green, in amber under 0.5 confidence, and gaps dotted in red."""
    canvas = np.array(picture, order="C")
    missing = np.isnan(skyline.rows)
    if missing.all():
        return canvas
    thickness = max(1, round(max(canvas.shape[:2]) / 600))
    columns = np.arange(skyline.width)
    points = np.round(np.column_stack([columns, bridged(skyline.rows) - 0.5]) * 2**_FRACTION_BITS).astype(np.int32)
    dots = missing & (columns // (2 * thickness) % 4 == 0)
    strokes = [
        (RIM, ~missing | dots, thickness + 1),
        (UNSURE, ~missing, thickness),
        (SURE, ~missing & (skyline.confidence >= 0.5), thickness),
        (GAP, dots, thickness),
    ]
    for colour, drawn, weight in strokes:
        ends = np.flatnonzero(np.diff(drawn, prepend=False, append=False)).reshape(-1, 2)
        runs = [np.vstack([points[start], points[start:stop]]) for start, stop in ends]  # a lone point needs two ends
        cv2.polylines(canvas, runs, False, colour, weight, cv2.LINE_AA, _FRACTION_BITS)
    return canvas
