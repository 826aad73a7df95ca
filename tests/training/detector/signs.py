"""Generated scenes of road signs, drawn with OpenCV so that they share no code with training's own compositing."""

import json

import cv2
import numpy as np
from PIL import Image

NAMES = ("left", "limit 30", "limit 80", "right", "stop", "warning")  # two differ by a mirror, two by one digit
RED, BLUE, WHITE, BLACK = (205, 25, 35, 255), (20, 70, 190, 255), (250, 250, 250, 255), (15, 15, 15, 255)


def sign(name):
    picture = np.zeros((200, 200, 4), np.uint8)
    if name in ("left", "right"):
        cv2.circle(picture, (100, 100), 99, BLUE, -1)
        cv2.arrowedLine(picture, (45, 100), (160, 100), WHITE, 24, tipLength=0.5)
        return picture if name == "right" else picture[:, ::-1].copy()
    if name == "warning":
        corners = np.array([[100, 0], [199, 199], [0, 199]])
        cv2.fillPoly(picture, [corners], RED)
        cv2.fillPoly(picture, [np.int32((corners - (100, 135)) * 0.62 + (100, 135))], WHITE)
        cv2.line(picture, (100, 100), (100, 160), BLACK, 14)
        return picture
    cv2.circle(picture, (100, 100), 99, RED, -1)
    if name == "stop":
        cv2.rectangle(picture, (25, 80), (175, 120), WHITE, -1)
    else:
        cv2.circle(picture, (100, 100), 76, WHITE, -1)
        cv2.putText(picture, name[-2:], (42, 130), cv2.FONT_HERSHEY_SIMPLEX, 2.9, BLACK, 11)
    return picture


def scene(rng, width, height):
    """A picture and its (label, box) pairs. Its four signs are from 16 to 96 px long, the first exactly 16."""
    ground = cv2.resize(rng.uniform(30, 220, (4, 5, 3)), (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(width * height // 2500):
        x, y, size = int(rng.integers(width)), int(rng.integers(height)), int(rng.integers(4, 40))
        colour = rng.uniform(0, 255, 3).tolist()
        if rng.random() < 0.3:
            cv2.circle(ground, (x, y), size // 2, colour, -1)
        else:
            cv2.line(ground, (x, y), (x + int(rng.normal(0, 30)), y + int(rng.normal(0, 30))), colour, size // 3)
    objects = []
    for index, quarter in enumerate(rng.permutation(4)):
        name, side = NAMES[rng.integers(len(NAMES))], int(16 * 6 ** rng.random()) if index else 16
        x = int(quarter % 2 * (width // 2) + rng.integers(width // 2 - side))
        y = int(quarter // 2 * (height // 2) + rng.integers(height // 2 - side))
        small = cv2.resize(sign(name).astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
        patch = ground[y : y + side, x : x + side]
        patch[:] = patch * (1 - small[..., 3:] / 255) + small[..., :3] * rng.uniform(0.6, 1)
        objects.append((name, (x, y, x + side, y + side)))
    return (ground + rng.normal(0, 4, ground.shape)).clip(0, 255).astype(np.uint8), objects


def write(folder, form, count, seed, width=288, height=208):
    """A data set in `form`: csv, coco, yolo or pictures."""
    if form == "pictures":
        folder.mkdir(parents=True)
        for name in NAMES:
            Image.fromarray(sign(name)).save(folder / f"{name}.png")
        return folder
    (folder / "images").mkdir(parents=True)
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        pixels, objects = scene(rng, width, height)
        Image.fromarray(pixels).save(folder / "images" / f"{number}.jpg", quality=92)
        rows += [(number, name, *box) for name, box in objects]
    if form == "csv":
        lines = [",".join(map(str, (f"{number}.jpg", *rest))) for number, *rest in rows]
        (folder / "boxes.csv").write_text("\n".join(["image,label,x1,y1,x2,y2", *lines]))
    elif form == "coco":
        document = {
            "images": [{"id": number, "file_name": f"{number}.jpg"} for number in range(count)],
            "categories": [{"id": number, "name": name} for number, name in enumerate(NAMES)],
            "annotations": [
                {"image_id": number, "category_id": NAMES.index(name), "bbox": [x1, y1, x2 - x1, y2 - y1]}
                for number, name, x1, y1, x2, y2 in rows
            ],
        }
        (folder / "instances.json").write_text(json.dumps(document))
    else:
        (folder / "classes.txt").write_text("\n".join(NAMES))
        (folder / "labels").mkdir()
        for number, name, x1, y1, x2, y2 in rows:
            box = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]) / (width, height, width, height)
            with (folder / "labels" / f"{number}.txt").open("a") as file:
                print(NAMES.index(name), *box, file=file)
    return folder
