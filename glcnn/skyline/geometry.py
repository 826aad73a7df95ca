"""Pictures and rows at different sizes.

A row is the y of the boundary: n means that pixel row n is the first of terrain. NaN means no skyline.
"""

import cv2
import numpy as np

from glcnn.images import Size


def resized(picture: np.ndarray, size: Size) -> np.ndarray:
    height, width = picture.shape[:2]
    if (height, width) == size:
        return picture
    # Averaging costs several times more, and a picture that barely shrinks does not alias.
    shrinks = height > 1.25 * size[0] or width > 1.25 * size[1]
    return cv2.resize(picture, size[::-1], interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def nearest(values: np.ndarray, width: int) -> np.ndarray:
    """The last axis at another width, without blending."""
    return values[..., ((np.arange(width) + 0.5) * values.shape[-1] / width).astype(int)]


def stretched(values: np.ndarray, width: int) -> np.ndarray:
    """One value a column, at another width. A column is NaN where its nearest source is."""
    missing = np.isnan(values)
    if missing.all():
        return np.full(width, np.nan)
    centres = (np.arange(width) + 0.5) * len(values) / width
    line = smoothed(bridged(values), 0.3 * len(values) / width) if width < len(values) else bridged(values)
    return np.where(nearest(missing, width), np.nan, np.interp(centres - 0.5, np.arange(len(values)), line))


def rescaled(rows: np.ndarray, height: int, size: Size) -> np.ndarray:
    """The rows of a picture `height` tall, once it is resized to `size`."""
    return stretched(rows, size[1]) * (size[0] / height)


def bridged(rows: np.ndarray) -> np.ndarray:
    """Rows with straight lines across their gaps. At least one must be known."""
    known = np.flatnonzero(~np.isnan(rows))
    return np.interp(np.arange(len(rows)), known, rows[known])


def smoothed(rows: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(rows[None], (0, 0), sigma, sigmaY=0.01, borderType=cv2.BORDER_REPLICATE)[0]
