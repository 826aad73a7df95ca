"""From the default network's maps to rows.

The network gives two maps of logits. `edges`, one a pixel, is each column's choice of where the skyline
crosses it, against a logit of zero for "nowhere". `regions`, at a quarter of the size, is terrain against sky,
and near object against none.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from glcnn.images import ImageLike, Size, load_reduced
from glcnn.skyline import paper
from glcnn.skyline.geometry import nearest, rescaled, resized, smoothed, stretched
from glcnn.skyline.path import cheapest_path
from glcnn.skyline.result import Job, Maps, Run, Skyline

REGION_STRIDE = 4
GRID = 16  # the network's coarsest stride
LEAST_AREA, MOST_AREA = 192 * 144, 512 * 384
OVERVIEW_AREA = 320 * 240
ENLARGEMENT, ENLARGED_AREA = 1.2, 384 * 288  # a small photo's rows and gaps come out better when it grows a little
SHORTEST_SIDE, LONGEST_SIDE = 96, 1024

BAND_HEIGHT = 32
BAND_WIDTH, BAND_MARGIN = 512, 16
MOST_ZOOM = 3.2  # between one look at the band and the next
LEAST_ZOOM = 1.2
FINEST_AREA = 2_500_000  # decoding keeps at least four times as many pixels; few photos are sharper than that

# Costs, in nats. Chosen on validation photos.
STEP, JUMP = 0.8, 20.0  # for each pixel that the path rises or falls, and the most for one cliff
REGION_WEIGHT, REGION_LIMIT = 0.04, 3.0
EDGE_FLOOR = -6.0
BAND_STEP, BAND_PULL = 0.3, 0.02
GAP_BIAS, GAP_CONFIDENCE, GAP_SWITCH = 2.0, 4.0, 4.0
LEAST_SUPPORT = 0.12  # the share of columns that must be sure, in a picture and in each stretch between gaps


@dataclass(frozen=True)
class CompactMethod:
    postprocessing: paper.PostProcessing | None = None  # the paper's choice of pixels, in place of the path
    fast: bool = False  # one run of the network, at the overview's size

    def start(self, image: ImageLike, run: Run) -> Job:
        area = OVERVIEW_AREA if self.fast else FINEST_AREA
        pixels, size = load_reduced(image, lambda height, width: math.sqrt(area / (height * width)))
        levels = [resized(pixels, working_size(size, OVERVIEW_AREA))] if self.fast else _pyramid(pixels)

        def finish(maps: Maps) -> Skyline:
            edges, regions = maps[0][0, 0], maps[1][0]
            if edges.size > 1.5 * OVERVIEW_AREA and not self.fast:
                edges, regions = _with_overview(edges, regions, levels[0], run)
            if self.postprocessing is None:
                return _traced(edges, regions, levels, size, run)
            probability = resized(_at_tops(_shares(edges)), paper.working_size(size))
            return self.postprocessing.skyline(probability, resized(pixels, probability.shape), size)

        return levels[0][None], finish


def working_size(size: Size, most_area: int = MOST_AREA) -> Size:
    """The size at which the network sees a whole picture: near its own, unless that is large or tiny."""
    area = size[0] * size[1]
    wanted = max(area, min(area * ENLARGEMENT**2, ENLARGED_AREA), LEAST_AREA)
    scale = math.sqrt(min(wanted, most_area) / area)
    height, width = (round(min(max(side * scale, SHORTEST_SIDE), LONGEST_SIDE) / GRID) * GRID for side in size)
    return height, width


def _with_overview(
    edges: np.ndarray, regions: np.ndarray, picture: np.ndarray, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the maps and those of a smaller, mirrored copy, which shows more context and errs elsewhere."""
    overview = run(cv2.flip(resized(picture, working_size(edges.shape, OVERVIEW_AREA)), 1)[None])
    own, others = [edges, *regions], [*overview[0][0], *overview[1][0]]
    means = [(mine + resized(cv2.flip(other, 1), mine.shape)) / 2 for mine, other in zip(own, others, strict=True)]
    return means[0], np.stack(means[1:])


def _pyramid(pixels: np.ndarray) -> list[np.ndarray]:
    """The picture at its working size, then at sizes that rise to its own for the closer looks."""
    height, width = pixels.shape[:2]
    working = working_size((height, width))
    zoom = max(height / working[0], width / working[1])
    looks = math.ceil(math.log(zoom, MOST_ZOOM)) if zoom > LEAST_ZOOM and height >= BAND_HEIGHT else 0
    levels = [pixels] if looks else []
    for look in range(looks - 1, 0, -1):
        rows, columns = (
            round(small * (side / small) ** (look / looks))
            for small, side in zip(working, (height, width), strict=True)
        )
        levels.append(resized(levels[-1], (rows, columns)))
    return [resized(levels[-1] if levels else pixels, working), *levels[::-1]]


def _traced(edges: np.ndarray, regions: np.ndarray, levels: list[np.ndarray], size: Size, run: Run) -> Skyline:
    """The skyline of a picture of `size`, from its pyramid and the network's maps of the first level."""
    (height, width), (terrain, cover) = edges.shape, regions
    # What it costs to call everything above a row sky and everything below it terrain, less a constant.
    above = np.cumsum(np.clip(terrain, -REGION_LIMIT, REGION_LIMIT), 0) * np.float32(REGION_WEIGHT * REGION_STRIDE)
    shifted = (above + np.vstack([np.zeros_like(above[:1]), above[:-1]])) / 2
    path = cheapest_path(cv2.resize(shifted, (width, height)) - np.maximum(edges, EDGE_FLOOR), STEP, JUMP)

    shares = _shares(edges)
    confidence = np.take_along_axis(shares, _around(path, height, 2), 0).sum(0)
    hidden = _hidden(path, confidence, terrain, cover)

    rows = _centres(edges, path)
    for level in levels[1:] if not hidden.all() else ():
        rows = _refined(level, rescaled(rows, height, level.shape[:2]), run)
        height = len(level)
    rows = np.where(nearest(hidden, size[1]), np.nan, rescaled(rows, height, size).clip(0, size[0]))
    confidence = stretched(confidence, size[1]).clip(0, 1)
    return Skyline(size[1], size[0], rows, confidence, _at_tops(shares))


def _shares(edges: np.ndarray) -> np.ndarray:
    """The probability that the boundary passes through the centre of each pixel."""
    odds = np.exp(np.clip(edges, -30, 30))
    return odds / (1 + odds.sum(0))


def _at_tops(shares: np.ndarray) -> np.ndarray:
    """The probability that a pixel is the first of terrain: that the boundary is near its top edge."""
    return shares + np.vstack([np.zeros_like(shares[:1]), shares[:-1]])


def _around(path: np.ndarray, height: int, reach: int) -> np.ndarray:
    """The `2 * reach + 1` rows nearest to the path that lie inside the map."""
    return np.clip(path, reach, height - 1 - reach) + np.arange(-reach, reach + 1)[:, None]


def _centres(edges: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Rows to a fraction of a pixel: the mean of each column's choice near the path."""
    near = _around(path, len(edges), 2)
    logits = np.take_along_axis(edges, near, 0)
    weights = np.exp(logits - logits.max(0))
    return (weights * near).sum(0) / weights.sum(0) + 0.5


def _hidden(path: np.ndarray, confidence: np.ndarray, terrain: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Which columns have an object on the path, no sky above it, or no terrain below it."""
    y, x = path // REGION_STRIDE, np.arange(len(path)) // REGION_STRIDE
    no_sky = np.minimum.accumulate(terrain)[y, x]
    no_terrain = -np.maximum.accumulate(terrain[::-1])[::-1][y, x]
    evidence = np.maximum(cover[y, x], np.maximum(no_sky, no_terrain)) + GAP_BIAS - GAP_CONFIDENCE * confidence
    costs = np.stack([np.clip(evidence, -3, 3), np.zeros(len(path))]).astype(np.float32)
    hidden = cheapest_path(costs, GAP_SWITCH, GAP_SWITCH) == 1
    # The path crosses every picture. It stands for a skyline only in stretches where the network saw one.
    sure = ~hidden & (confidence >= 0.5)
    stretch = np.cumsum(hidden)
    supported = np.bincount(stretch, sure) >= LEAST_SUPPORT * np.bincount(stretch)
    return hidden | ~supported[stretch] | (sure.mean() < LEAST_SUPPORT)


def _refined(picture: np.ndarray, rows: np.ndarray, run: Run) -> np.ndarray:
    """Runs the network again on a strip that follows `rows`, sheared straight."""
    height, width = picture.shape[:2]
    top = smoothed(rows, 3) - BAND_HEIGHT / 2
    pieces = []
    for start in range(0, width, BAND_WIDTH):  # one shape whatever the photo, and one that fits any texture limit
        xs = np.clip(np.arange(start - BAND_MARGIN, start + BAND_WIDTH + BAND_MARGIN), 0, width - 1)
        ys = np.clip(top[xs] + np.arange(BAND_HEIGHT)[:, None], 0, height - 1)
        first = int(ys.min())
        part = picture[first : int(ys.max()) + 2, xs[0] : xs[-1] + 1]
        across = np.tile((xs - xs[0]).astype(np.float32), (BAND_HEIGHT, 1))
        band = cv2.remap(part, across, (ys - first).astype(np.float32), cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        pieces.append(run(band[None])[0][0, 0, :, BAND_MARGIN:-BAND_MARGIN])
    stray = np.arange(0.5, BAND_HEIGHT)[:, None] - (rows - top)
    edges = (np.hstack(pieces)[:, :width] - BAND_PULL * stray**2).astype(np.float32)
    return top + _centres(edges, cheapest_path(-edges, BAND_STEP, JUMP))
