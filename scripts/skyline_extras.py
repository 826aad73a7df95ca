"""Cuts the `--extras` of the shipped skyline model from Cloudinary's CID22 pictures.

    python scripts/skyline_extras.py CID22_FOLDER extras

The choice of pictures and boxes is model-labelled.
"""

import sys
from pathlib import Path

from PIL import Image

Boxes = dict[str, tuple[float, float, float, float]]

WHOLE = 0, 0, 1, 1  # left, top, right, bottom, as shares of the picture
SKIES: Boxes = {
    "2232979": (0, 0, 1, 0.85),
    "3316926_opo25u": WHOLE,
    "3584430": WHOLE,
    "5212582": WHOLE,
    "3330118": (0, 0, 1, 0.55),
    "670530": (0.45, 0, 1, 0.9),
    "1583244": (0, 0, 0.45, 0.7),
    "459728": (0, 0, 0.45, 0.33),
}
GROUNDS: Boxes = {
    "1029604": WHOLE,
    "1147124": WHOLE,
    "1459534": (0, 0.2, 1, 1),
    "2738653": (0, 0.2, 1, 1),
    "2866385": (0, 0.68, 1, 1),
    "53435": (0, 0.62, 1, 1),
    "7280783": (0, 0.2, 1, 1),
    "2581922": (0, 0.68, 1, 1),
    "1292115": (0, 0.6, 1, 1),
    "225284": (0, 0.3, 1, 1),
    "631292": (0, 0.3, 1, 1),
    "1130683": (0, 0.45, 0.8, 1),
    "2127969": (0, 0.3, 1, 1),
    "169647": (0, 0.62, 1, 1),
    "1370704": (0, 0.65, 1, 1),
}
OBJECTS = """
1028637 1082342 1089930 1200348 1248582 1428647 1454804 1484678 1570264 1599791 160577 162511 164338 2062426 209864
21169144185_3f7977cb5a_o 2290070 2291004 239581 258947 26103251787_d8635e260d_o 261045 2693208 2693212 3214023
3396657 3493730 35875869841_0b10e41e57_o 3705529 3779187 3836671 3952034 45258 4934193 5617414 5739122 67216 7062177
7195294 7218572 7394483
"""


def main(source: Path, destination: Path) -> None:
    objects: Boxes = dict.fromkeys(OBJECTS.split(), WHOLE)
    for kind, boxes in ("skies", SKIES), ("grounds", GROUNDS), ("objects", objects):
        (destination / kind).mkdir(parents=True, exist_ok=True)
        for name, (left, top, right, bottom) in boxes.items():
            with Image.open(source / f"{name}.jpg") as image:
                box = left * image.width, top * image.height, right * image.width, bottom * image.height
                image.crop(box).save(destination / kind / f"{name}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
