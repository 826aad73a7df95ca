"""Fitting the default skyline network."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from glcnn.skyline.compact import BAND_HEIGHT, REGION_STRIDE
from glcnn.training.optimiser import Optimiser, fast_arithmetic
from glcnn.training.schedule import Schedule
from glcnn.training.skyline import paint
from glcnn.training.skyline.networks import CompactNetwork
from glcnn.training.skyline.scenes import Photo, random_scene

FRAMES = (224, 224), (192, 256), (288, 176), (160, 304)  # several shapes, so that no position gives the row away
FRAMES_A_STEP = 6
BAND_EVERY, FIRST_BAND = 7, 500  # steps
BANDS_A_STEP, BAND_WIDTH = 16, 256
REGION_WEIGHT = 8


def palette_of(photos: list[Photo], extras: dict[str, list[np.ndarray]], seed: int) -> paint.Palette:
    """The photos' own skies and terrain, and the extra pictures. Clear skies are common and teach little."""
    skies, grounds = [], []
    for photo in photos:
        picture = photo.levels[1]
        scale = len(picture) / len(photo.levels[0])
        top, bottom = int(photo.rows.min() * scale) - 4, int(photo.rows.max() * scale) + 4
        if top >= 48 and not photo.hidden.any():
            skies.append(picture[:top])
        grounds.append(picture[max(0, min(bottom, len(picture) - 32)) :])
    cloudy = sorted(skies, key=_cloudiness)[-len(skies) // 6 :]
    rng = np.random.default_rng(seed)
    clouds = [paint.cloud_field(rng) for _ in range(96)]
    real = [
        paint.photographed_field(sky, paint.pick(rng, clouds)[..., 2]) for sky in cloudy[-32:] + extras["skies"] * 3
    ]
    skies, grounds = _evened(_evened(skies, cloudy), extras["skies"]), _evened(grounds, extras["grounds"], 3)
    return paint.Palette(clouds + real[-96:], skies, grounds, extras["objects"])


def _cloudiness(sky: np.ndarray) -> float:
    return float(np.median(cv2.absdiff(cv2.blur(sky, (5, 5)), cv2.blur(sky, (25, 25))).mean(2)))


def _evened(many: list[np.ndarray], few: list[np.ndarray], ratio: int = 2) -> list[np.ndarray]:
    """Both, with `few` repeated until there is about one for every `ratio` of `many`."""
    return many + few * max(1, len(many) // max(1, ratio * len(few)))


@dataclass
class Batches:
    """The batch of each step, which depends on the seed and the step alone."""

    photos: list[Photo]
    palette: paint.Palette
    seed: int

    def batch(self, step: int) -> tuple[np.ndarray, ...]:
        rng = np.random.default_rng([self.seed, step])
        band = step % BAND_EVERY == 1 and step > FIRST_BAND
        size = (BAND_HEIGHT, BAND_WIDTH) if band else FRAMES[step % len(FRAMES)]
        count = BANDS_A_STEP if band else FRAMES_A_STEP
        scenes = [random_scene(rng, self.photos, self.palette, size, band) for _ in range(count)]
        rows = np.stack([scene.rows for scene in scenes]).astype(np.float32)
        regions, seen = [], (rows >= 1) & (rows <= size[0] - 1)
        for scene, columns in zip(scenes, seen, strict=True):
            columns &= scene.cover[np.clip(scene.rows.astype(int), 0, size[0] - 1), np.arange(size[1])] < 0.5
            maps = paint.below(scene.rows, size[0]), scene.cover
            shrink = 1 / REGION_STRIDE
            regions.append([cv2.resize(m, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA) for m in maps])
        return np.stack([scene.picture for scene in scenes]), rows, seen, np.array(regions)


def edge_loss(edges: Tensor, rows: Tensor, seen: Tensor) -> Tensor:
    """Cross-entropy of each column's choice among its pixels and "none", whose logit is zero.

    The true row is shared between the two nearest pixel centres, which teaches fractions of a pixel.
    """
    position = (rows - 0.5).clamp(0, edges.shape[1] - 1.001)[:, None]
    upper = position.long()
    chosen = torch.lerp(edges.gather(1, upper), edges.gather(1, upper + 1), position - upper)[:, 0]
    return (functional.softplus(edges.logsumexp(1)) - chosen * seen).mean()


def region_loss(regions: Tensor, wanted: Tensor) -> Tensor:
    terrain, cover = functional.binary_cross_entropy_with_logits(regions, wanted, reduction="none").unbind(1)
    return (terrain * (1 - 0.8 * wanted[:, 1])).mean() + cover.mean()


def fit(batches: Batches, schedule: Schedule) -> Iterator[tuple[CompactNetwork, float]]:
    """Yields the network and its loss after each step."""
    network = CompactNetwork().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    kernels: list[Tensor] = [m.weight for m in network.modules() if isinstance(m, nn.Conv2d) and m.out_channels >= 8]
    optimiser = Optimiser(network, kernels, rate=0.004, decay=0.06)
    with ThreadPoolExecutor(1) as painter:
        coming = painter.submit(batches.batch, 0)
        for step, done in enumerate(schedule):
            pictures, rows, seen, wanted = map(torch.from_numpy, coming.result())
            coming = painter.submit(batches.batch, step + 1)
            band = pictures.shape[1] == BAND_HEIGHT
            network.train(not band)  # bands use the frames' batch statistics, as they will in the finished model
            with fast_arithmetic():
                edges, regions = network(pictures.permute(0, 3, 1, 2) / 255)
            loss = edge_loss(edges[:, 0].float(), rows, seen)
            loss = loss + (0 if band else REGION_WEIGHT) * region_loss(regions.float(), wanted)
            optimiser.step(loss, done)
            yield network, loss.item()
