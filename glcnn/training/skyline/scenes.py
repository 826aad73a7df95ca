"""Training scenes: labelled photos reframed, given other skies and ground, and partly hidden."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from glcnn.images import Size
from glcnn.skyline.geometry import bridged, resized, smoothed
from glcnn.training.skyline import occluders, paint
from glcnn.training.skyline.paint import Palette

PHOTO_WIDTH = 1024  # photos are brought to this width; the scales below are relative to it


@dataclass(frozen=True)
class Photo:
    levels: list[np.ndarray]  # the picture, and smaller copies that can be sampled without aliasing
    rows: np.ndarray  # with the gaps bridged
    hidden: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, rows: np.ndarray) -> "Photo":
        levels = [resized(image, (round(len(image) * s), round(len(rows) * s))) for s in (1, 0.7, 0.45, 0.32)]
        return cls(levels, bridged(rows), np.isnan(rows))


@dataclass
class Scene:
    picture: np.ndarray
    rows: np.ndarray  # where the terrain starts, seen or not; may lie outside the frame
    cover: np.ndarray  # the opacity of near objects


def reframed(rng: Generator, photo: Photo, size: Size, band: bool, cut: bool) -> Scene:
    """A part of the photo, stretched and sheared. With `cut`, the rows lie just inside the terrain."""
    height, width = size
    full_height, full_width = photo.levels[0].shape[:2]
    scale = paint.log_uniform(rng, 0.7, 1.15) if band else paint.log_uniform(rng, 0.25, 0.7)
    stretch = scale * (paint.log_uniform(rng, 0.85, 1.2) if band else paint.log_uniform(rng, 0.65, 1.4))
    slack = full_width - width / scale
    xs = np.abs(rng.uniform(min(slack, 0), max(slack, 0)) + (np.arange(width) + 0.5) / scale)
    xs = np.abs((xs + full_width) % (2 * full_width) - full_width)[:: rng.choice([1, -1])]
    # Labels are loose by a pixel or two, and a rim of the old sky would give a new sky's edge away.
    source_rows = cv2.dilate(photo.rows[None], np.ones((1, 5)))[0] + 2 + 1 / scale if cut else photo.rows
    rows = np.interp(xs - 0.5, np.arange(full_width), smoothed(source_rows, 0.3 / scale)) * stretch
    if band:
        shift = smoothed(rows, rng.uniform(2, 6)) - height / 2 + paint.wave(rng, width, 24) * rng.uniform(0, 2.5)
    else:
        shift = np.linspace(-1, 1, width) * rng.normal(0, 0.04 * width)
        if rng.random() < 0.2:
            shift += smoothed(rows - rows.mean(), 12) * rng.uniform(0.4, 1)
        lowest = min(0.92 * height, max(rows.mean() * 1.4, 0.5 * height))
        shift += rows.mean() - rng.uniform(0.06 * height, lowest)
    ys = (np.arange(0.5, height, dtype=np.float32)[:, None] + shift.astype(np.float32)) / np.float32(stretch)
    ys = np.maximum(ys, np.minimum(-ys, (0.5 * rows / stretch).astype(np.float32)))  # mirrors only sky above the top
    level = next((level for level in photo.levels[::-1] if level.shape[1] >= scale * full_width), photo.levels[0])
    map_x = np.tile((xs * level.shape[1] / full_width - 0.5).astype(np.float32), (height, 1))
    map_y = ys * np.float32(level.shape[0] / full_height) - 0.5
    picture = cv2.remap(level, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT) * np.float32(1 / 255)
    rows = rows - shift
    cover = np.zeros(size, np.float32)
    if (hidden := photo.hidden[np.minimum(xs.astype(int), full_width - 1)]).any():
        cover = (paint.below(rows - 12, height) - paint.below(rows + 12, height)) * hidden
    return Scene(picture, rows, cover)


def _hazed(rng: Generator, ground: np.ndarray, sky: np.ndarray, rows: np.ndarray, haze: float) -> np.ndarray:
    """Ground as seen through air that takes the colour of the sky just above it, or in silhouette against it."""
    height, width = ground.shape[:2]
    above = sky[np.clip(rows.astype(int) - 3, 0, height - 1), np.arange(width)]
    air = cv2.blur(above[None], (91, 1)) * (
        np.array([0.86, 0.92, 1], np.float32) ** rng.uniform(0, 1.5) * rng.uniform(0.8, 0.97)
    )
    if rng.random() < 0.15:
        ground = ground * np.float32(rng.uniform(0.05, 0.5))
    reach = paint.log_uniform(rng, 30, 400)
    thickness = haze * (1 - paint.below(rows + reach / 2, height, reach) * np.float32(rng.uniform(0.3, 1)))
    return paint.mix(ground, cv2.resize(air.astype(np.float32), (width, height)), thickness)


def _composed(rng: Generator, palette: Palette, ground: np.ndarray, rows: np.ndarray, band: bool) -> np.ndarray:
    """A new sky over `ground`, and perhaps nearer and clearer ridges in front."""
    size = height, width = ground.shape[0], ground.shape[1]
    sky = paint.sky(rng, palette, size, float(np.quantile(rows, 0.8)))
    clear = sky
    if rng.random() < 0.3:
        sky = paint.banked(rng, palette, sky, rows, np.ones(1, np.float32))
    haze = rng.uniform(0.5, 0.92) if rng.random() < 0.35 else rng.uniform(0, 0.4)
    softness = rng.uniform(1, 2.8 if band else 1.7)
    picture = paint.mix(sky, _hazed(rng, ground, clear, rows, haze), paint.below(rows, height, softness))
    near = rows
    for _ in range(rng.choice(3, p=[0.5, 0.35, 0.15])):
        near = np.quantile(near, rng.uniform(0.3, 1)) + paint.log_uniform(rng, 3, 50) + paint.outline(rng, width)
        haze *= rng.uniform(0, 0.7)
        ridge = _hazed(rng, paint.ground(rng, palette, size), clear, near, haze)
        picture = paint.mix(picture, ridge, paint.below(near, height, softness))
        np.minimum(rows, near, out=rows)
    return picture


def _flood(rng: Generator, scene: Scene) -> None:
    """Puts a lake in the foreground, which mirrors the sky."""
    height = len(scene.picture)
    shore = int(scene.rows.max() + paint.log_uniform(rng, 4, 60))
    if 8 < shore < height - 8:
        sources = 2 * shore - np.arange(shore, height) + rng.normal(0, rng.uniform(0, 3), height - shore)
        water = cv2.blur(scene.picture[np.clip(sources.astype(int), 0, shore)], (3, int(rng.integers(1, 9))))
        scene.picture[shore:] = water * rng.uniform(0.55, 0.95)


def _occlude(rng: Generator, palette: Palette, scene: Scene) -> None:
    size = scene.cover.shape
    for _ in range(rng.integers(1, 3)):
        x = rng.integers(size[1])
        lower = rng.uniform(30, 120) if rng.random() < 0.2 else 0  # some objects stay under the skyline
        alpha, foliage = occluders.silhouette(rng, size, float(x), float(scene.rows[x] + lower))
        scene.picture = paint.mix(scene.picture, occluders.surface(rng, palette, size, foliage), alpha)
        scene.cover = np.maximum(scene.cover, alpha)


def _without_skyline(rng: Generator, palette: Palette, size: Size) -> Scene:
    if (kind := rng.random()) < 0.15:
        picture, row = paint.sky(rng, palette, size, size[0]), 2.0 * size[0]
    else:
        pictures = palette.objects if palette.objects and kind < 0.75 else palette.grounds
        picture, row = paint.window(rng, paint.pick(rng, pictures), size, 0.6), -size[0]
    return Scene(picture, np.full(size[1], row), np.zeros(size, np.float32))


def _landscape(rng: Generator, photo: Photo, palette: Palette, size: Size, band: bool) -> Scene:
    kind = rng.choice(["photo", "new sky", "invented"], p=[0.75, 0.15, 0.1] if band else [0.42, 0.3, 0.28])
    if kind == "invented":
        rows = paint.outline(rng, size[1])
        rows += size[0] / 2 - smoothed(rows, 4) if band else rng.uniform(0.12, 0.9) * size[0] - rows.mean()
        return Scene(_composed(rng, palette, paint.ground(rng, palette, size), rows, band), rows, np.zeros(size, "f4"))
    scene = reframed(rng, photo, size, band, cut=kind == "new sky")
    if kind == "new sky" and not scene.cover.any():
        ground = paint.retinted(rng, scene.picture) if rng.random() < 0.45 else scene.picture
        scene.picture = _composed(rng, palette, ground, scene.rows, band)
    elif (weather := rng.random()) < 0.25:
        where = 1 - paint.below(scene.rows + 0.4, size[0], 1.5)
        scene.picture = paint.banked(rng, palette, scene.picture, scene.rows, where)
    elif weather < 0.42:
        fade = paint.log_uniform(rng, 2, 40)
        where = 1 - paint.below(scene.rows - fade / 2 + 1, size[0], fade)
        scene.picture = paint.clouded(rng, palette, scene.picture, paint.sky_colours(rng), where)
    return scene


def random_scene(rng: Generator, photos: list[Photo], palette: Palette, size: Size, band: bool) -> Scene:
    """A scene whose picture is uint8. A `band` is a close-up strip, straightened as the extractor does it."""
    if not band and rng.random() < 0.08:
        scene = _without_skyline(rng, palette, size)
    else:
        scene = _landscape(rng, photos[rng.integers(len(photos))], palette, size, band)
        if band:
            return Scene(paint.photographed(rng, scene.picture), scene.rows, scene.cover)
        if rng.random() < 0.12:
            _flood(rng, scene)
        if rng.random() < 0.15:
            scene.picture = paint.glare(rng, scene.picture, float(scene.rows.mean()))
        if rng.random() < 0.12:
            occluders.add_clutter(rng, scene.picture)
        if rng.random() < 0.35:
            _occlude(rng, palette, scene)
    return Scene(paint.photographed(rng, scene.picture), scene.rows, scene.cover)
