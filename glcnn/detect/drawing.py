"""Pictures of results: boxes on the photo, and the class maps of each level."""

import colorsys
import zlib
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from glcnn.detect.results import Detection, Search

_PAPER = (24, 24, 28)
_GAP = 6
_CAPTION = 16


def colour_of(label: str) -> tuple[int, int, int]:
    """A bright colour that stays with a label from picture to picture."""
    code = zlib.crc32(label.encode(errors="replace"))
    red, green, blue = colorsys.hsv_to_rgb(code % 360 / 360, 0.55 + 0.2 * (code // 360 % 3), 1)
    return round(red * 255), round(green * 255), round(blue * 255)


def draw_boxes(pixels: np.ndarray, detections: Sequence[Detection]) -> Image.Image:
    picture = Image.fromarray(pixels)
    draw, line = ImageDraw.Draw(picture), max(2, round(max(picture.size) / 350))
    font = ImageFont.load_default(4 + 5 * line)
    for detection in reversed(detections):
        x1, y1, x2, y2 = detection.box
        colour, text = colour_of(detection.label), f"{' '.join(detection.label.split())} {detection.score:.2f}"
        draw.rectangle((x1 - line, y1 - line, x2 + line, y2 + line), outline=colour, width=line)
        width, height = draw.textlength(text, font) + 2 * line, 7 * line + 4
        x = max(0, min(x1 - line, picture.width - width))
        y = y1 - line - height if y1 - line >= height else min(y2 + line, picture.height - height)
        draw.rectangle((x, y, x + width, y + height), fill=colour)
        draw.text((x + line, y + height / 2), text, fill="black", font=font, anchor="lm")
    return picture


def draw_maps(picture: Image.Image, search: Search) -> Image.Image:
    """`picture` above a panel for each level: the best object class as scored, then the labels after inference."""
    palette = np.array([(0, 0, 0), *map(colour_of, search.classes[1:])], np.uint8)
    width = max(picture.width, 640)
    columns = min(len(search.scores), 5)
    across = (width - _GAP) // columns - _GAP
    down = min(2 * across, max(8, round(across * search.height / search.width)))
    band = _CAPTION + 2 * (down + _GAP)
    sheet = Image.new("RGB", (width, picture.height + _CAPTION + band * -(-len(search.scores) // columns)), _PAPER)
    sheet.paste(picture, ((width - picture.width) // 2, 0))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    draw.text((_GAP, picture.height + 2), f"each level: scores above, labels after {search.method} below", font=font)
    for index, (scores, labels) in enumerate(zip(search.scores, search.label_maps(), strict=True)):
        x, y = _GAP + index % columns * (across + _GAP), picture.height + _CAPTION + index // columns * band
        draw.text((x, y + 1), f"{search.window_sizes[index]:.0f} px", font=font)
        strength = scores[1:].max(0).clip(0, 1)[..., None]
        before = (palette[1 + scores[1:].argmax(0)] * strength).astype(np.uint8)
        for row, colours in enumerate((before, palette[labels])):
            panel = Image.fromarray(colours).resize((across, down), Image.Resampling.NEAREST)
            sheet.paste(panel, (x, y + _CAPTION + row * (down + _GAP)))
    return sheet
