"""Four invented marks that the shipped detectors know, and a scene that shows them, so a demo needs no photo."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps

CANVAS = 400  # marks are drawn this large and shrunk, which smooths their edges
NAVY, TEAL, AMBER, PLUM, CREAM, LIME = "#14284b", "#0f9b8e", "#ffae1a", "#7b2d8b", "#fff6e0", "#9bd530"


def _kite(draw: ImageDraw.ImageDraw) -> None:
    corners = [(200, 0), (400, 170), (200, 400), (0, 170)]
    draw.polygon(corners, NAVY)
    inner = [(200, 36), (360, 172), (200, 356), (40, 172)]
    for index, colour in enumerate((AMBER, TEAL, AMBER, TEAL)):
        draw.polygon([(200, 172), inner[index], inner[(index + 1) % 4]], colour)
    draw.circle((200, 172), 52, CREAM, NAVY, 16)


def _tide(draw: ImageDraw.ImageDraw) -> None:
    draw.rounded_rectangle((0, 0, 399, 399), 80, TEAL)
    for y, colour in ((110, CREAM), (205, NAVY), (300, CREAM)):
        for x in range(60, 341):
            draw.circle((x, y + 28 * np.sin((x - 60) * np.pi / 70)), 22, colour)


def _prism(draw: ImageDraw.ImageDraw) -> None:
    draw.polygon([(200, 20), (400, 380), (0, 380)], PLUM)
    draw.polygon([(115, 205), (285, 205), (200, 360)], LIME)
    for centre in ((200, 140), (100, 322), (300, 322)):
        draw.circle(centre, 30, CREAM)


def _hive(draw: ImageDraw.ImageDraw) -> None:
    draw.regular_polygon((200, 200, 200), 6, fill=NAVY)
    draw.regular_polygon((200, 200, 172), 6, fill=AMBER)
    for angle, colour in ((90, PLUM), (210, NAVY), (330, NAVY)):
        x, y = 200 + 76 * np.cos(np.radians(angle)), 200 - 76 * np.sin(np.radians(angle))
        draw.regular_polygon((x, y, 62), 6, rotation=30, fill=colour)


_PAINTERS: dict[str, Callable[[ImageDraw.ImageDraw], None]] = {
    "mark-hive": _hive,
    "mark-kite": _kite,
    "mark-prism": _prism,
    "mark-tide": _tide,
}
MARKS = tuple(_PAINTERS)


def draw_mark(name: str) -> Image.Image:
    """One of `MARKS` on a transparent ground, trimmed to its outline."""
    picture = Image.new("RGBA", (CANVAS, CANVAS))
    _PAINTERS[name](ImageDraw.Draw(picture))
    return picture.crop(picture.getbbox())


def demo_scene(
    backdrop: NDArray[np.uint8] | None = None,
) -> tuple[NDArray[np.uint8], dict[str, tuple[int, int, int, int]]]:
    """The marks, at several sizes and tilts, on the lower half of `backdrop` or of a brick wall, and their boxes."""
    scene = _wall(640, 400) if backdrop is None else Image.fromarray(backdrop)
    places = ((0.14, 0.70, 0.17, 6), (0.39, 0.76, 0.11, -8), (0.62, 0.68, 0.20, 0), (0.87, 0.78, 0.13, 10))
    boxes = {}
    for name, (x, y, share, tilt) in zip(MARKS, places, strict=True):
        mark = draw_mark(name).rotate(tilt, Image.Resampling.BICUBIC, expand=True)
        side = round(share * scene.width)
        mark = ImageOps.contain(mark.crop(mark.getbbox()), (side, side), Image.Resampling.LANCZOS)
        left, top = round(x * scene.width - mark.width / 2), round(y * scene.height - mark.height / 2)
        scene.paste(mark, (left, top), mark)
        boxes[name] = (left, top, left + mark.width, top + mark.height)
    return np.array(scene), boxes


def _wall(width: int, height: int) -> Image.Image:
    rng = np.random.default_rng(0)
    wall = Image.new("RGB", (width, height), "#cfc6b8")
    draw = ImageDraw.Draw(wall)
    for row, top in enumerate(range(0, height, 25)):
        for left in range(-30 * (row % 2), width, 60):
            shade = np.array([178, 112, 88]) * rng.uniform(0.8, 1.15) + rng.normal(0, 4, 3)
            draw.rectangle((left, top, left + 56, top + 21), tuple(int(value) for value in shade))
    grain = rng.normal(0, 5, (height, width, 1))
    return Image.fromarray(
        (grain + np.asarray(wall.filter(ImageFilter.GaussianBlur(0.8)))).clip(0, 255).astype(np.uint8)
    )
