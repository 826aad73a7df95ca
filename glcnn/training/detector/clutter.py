"""Generated backgrounds with the things that cause false alarms in photos: edges, texture, shapes and lettering."""

import string

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont

CHARACTERS = list(string.ascii_letters + string.digits + "     ")


def clutter(rng: np.random.Generator, width: int, height: int) -> Image.Image:
    """Shapes of every size lying over one another, which has about the statistics of a natural picture."""
    palette = _palette(rng)
    picture = Image.fromarray(palette[rng.integers(len(palette), size=(3, 3))])
    picture = picture.resize((width, height), Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(picture)
    count = int(width * height / 10 ** rng.uniform(2.7, 4.2))
    radii = np.minimum(4 / rng.uniform(1e-4, 1, count) ** 0.8, max(width, height) / 2)
    for radius in np.sort(radii)[::-1]:
        fill, line = (tuple(colour) for colour in palette[rng.integers(len(palette), size=2)].tolist())
        _draw_something(draw, rng, rng.random(2) * (width, height), float(radius), fill, line)
    shading = sum(_noise(rng, width, height, cell) * rng.uniform(0, 0.09) for cell in (2, 6, 20, 70))
    softened = np.asarray(picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.2))))
    return Image.fromarray((softened * (1 + shading)).clip(0, 255).astype(np.uint8))


def _palette(rng: np.random.Generator) -> NDArray[np.uint8]:
    """Mostly dull colours round one tint, with a few vivid ones, black and white."""
    dull = rng.uniform(20, 235, (14, 1)) + rng.normal(0, 18, 3) + rng.normal(0, 16, (14, 3))
    return np.vstack([dull, rng.uniform(-60, 315, (6, 3)), [[8] * 3, [250] * 3]]).clip(0, 255).astype(np.uint8)


def _noise(rng: np.random.Generator, width: int, height: int, cell: int) -> NDArray[np.float32]:
    coarse = rng.standard_normal((height // cell + 2, width // cell + 2), np.float32)
    return np.asarray(Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR))[..., None]


def _draw_something(
    draw: ImageDraw.ImageDraw,
    rng: np.random.Generator,
    centre: NDArray[np.float64],
    radius: float,
    fill: tuple[int, ...],
    line: tuple[int, ...],
) -> None:
    half = radius * np.exp(rng.normal(0, 0.3, 2))
    box = [*(centre - half), *(centre + half)]
    outline = int(radius * rng.uniform(0.05, 0.3)) if rng.random() < 0.3 else 0
    points = (centre + rng.normal(0, radius, (rng.integers(3, 7), 2))).ravel().tolist()
    match rng.integers(7):
        case 0:
            draw.ellipse(box, fill, line, outline)
        case 1:
            draw.rounded_rectangle(
                [round(edge) for edge in box], int(half.min() * rng.random() ** 3), fill, line, outline
            )
        case 2:
            draw.polygon(points, fill)
        case 3:
            draw.line(points, fill, int(1 + radius * rng.uniform(0, 0.25)), "curve")
        case 4:
            draw.arc(box, rng.uniform(0, 360), rng.uniform(0, 360), fill, int(1 + radius * rng.uniform(0, 0.4)))
        case 5:
            gap, reach = rng.normal(0, radius / 3, 2), rng.normal(0, 2 * radius, 2)
            for start in centre + gap * np.arange(rng.integers(1, 9))[:, None]:
                draw.line([*start, *(start + reach)], fill, int(1 + radius / 10))
        case _:
            word = "".join(rng.choice(CHARACTERS, rng.integers(1, 9)))
            font = ImageFont.load_default(min(1.5 * radius + 4, 90))
            draw.text(tuple(centre), word, fill, font, "mm", stroke_width=int(min(radius, 60) * rng.uniform(0, 0.1)))
